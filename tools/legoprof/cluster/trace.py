"""Saves each node's trace in the run folder, as processor.trace, memory1.trace, ..."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof.cluster import ports
from legoprof.cluster.machine import Extension, Machine


class TraceFiles(Extension):
    def __init__(self, out: Path) -> None:
        self._out = out

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        for machine in machines:
            path = self._out / f"{machine.name}.trace"
            ports.save_port_if_used(machine, ports.Port.TRACE, path, resources)
