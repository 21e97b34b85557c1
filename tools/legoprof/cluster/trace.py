"""Saves each node's trace in the run folder, as processor.trace, memory1.trace, ..."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from legoprof.cluster import ports
from legoprof.cluster.machine import Extension, Machine


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


class TraceFiles(Extension):
    """A node that traced nothing leaves no file."""

    def __init__(self, out: Path) -> None:
        self._out = out

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        for machine in machines:
            path = self._out / f"{machine.name}.trace"
            resources.callback(_remove_if_empty, path)
            ports.save_port(machine, ports.Port.TRACE, path, resources)
