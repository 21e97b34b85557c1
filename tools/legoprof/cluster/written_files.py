"""Receives the files that programs have written, and saves them when the nodes are gone."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from legoprof.cluster import folder, ports
from legoprof.cluster.machine import Extension, Machine
from legoprof.guest import saved_files


class WrittenFiles(Extension):
    def __init__(self, out: Path, notice: Callable[[str], None]) -> None:
        self._out, self._notice = out, notice

    def _save(self, stream: IO[bytes]) -> None:
        if (start := saved_files.last_snapshot(stream)) is not None:
            place = folder.make_files_folder(self._out)
            saved_files.unpack(stream, start, place)
            self._notice(f"the files that were written are in {place}")

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        stream = resources.enter_context(tempfile.TemporaryFile(dir=self._out))
        resources.callback(self._save, stream)
        ports.send_port_to(machines[0], ports.Port.FILES, stream.fileno())
