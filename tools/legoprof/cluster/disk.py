"""Notices that the run folder's disk is full, and keeps room on it for the closing reports.

QEMU writes most of a run's files itself. It reports no failed write, but tries again for ever.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

RESERVE_BYTES = 1 << 20

_BLOCK = bytes(4096)


class Disk:
    def __init__(self, folder: Path, resources: ExitStack) -> None:
        self._folder, self._resources = folder, resources
        self._reserve, self._probe = (
            resources.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
            for _ in range(2))
        os.posix_fallocate(self._reserve.fileno(), 0, RESERVE_BYTES)
        self._unwritten: dict[int, bytearray] = {}
        self.failure: str | None = None

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or (f"cannot write to {self._folder}: {error.strerror}; "
                                        "free some space, or choose another --out")

    def _write(self, fd: int, data: bytes = b"") -> None:
        unwritten = self._unwritten[fd]
        unwritten += data
        try:
            while unwritten:
                del unwritten[:os.write(fd, unwritten)]
        except OSError as error:
            self._fail(error)

    def open_log(self, path: Path) -> Callable[[bytes], None]:
        """Returns what appends to it. Text that does not fit is held until finish()."""
        fd = self._resources.enter_context(open(path, "wb", buffering=0)).fileno()
        self._unwritten[fd] = bytearray()
        return lambda data: self._write(fd, data)

    def probe(self) -> None:
        """A write, unlike a count of free blocks, also finds the end of a quota."""
        try:
            os.pwrite(self._probe.fileno(), _BLOCK, 0)
            self._probe.truncate(0)
        except OSError as error:
            self._fail(error)

    def finish(self) -> None:
        """Call it once no QEMU is left to take the room."""
        self.probe()
        self._reserve.close()
        for fd in self._unwritten:
            self._write(fd)
