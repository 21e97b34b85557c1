"""What the user sees of a run.

A thread does the writing, so that a stalled reader (`| less`) cannot hold up the nodes, the logs or
a deadline. When the reader goes away (`| head`), the run carries on and its logs are whole.
"""

import os
import queue
import select
import threading
from collections.abc import Sequence

from legoprof.cluster.console import WIPE

_STDOUT = 1
_STDERR = 2


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest):]
        except BlockingIOError:
            select.select([], [fd], [])


class Terminal:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._draws_prompt = os.isatty(_STDOUT)
        self._prompt = b""
        self._queue: queue.SimpleQueue[tuple[int, bytes] | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_queued, daemon=True)
        self._writer.start()
        self.lost_output: str | None = None  # why standard output failed, unless it was just closed

    def _write_queued(self) -> None:
        broken = set()
        for fd, data in iter(self._queue.get, None):
            try:
                if fd not in broken:
                    _write_all(fd, data)
            except OSError as error:
                broken.add(fd)
                if fd == _STDOUT and not isinstance(error, ConnectionError):
                    self.lost_output = error.strerror

    def _put(self, fd: int, data: bytes) -> None:
        if data and not self._quiet:
            self._queue.put((fd, data))

    def show(self, prefix: bytes, lines: Sequence[bytes], prompt: bytes | None = None) -> None:
        """Print lines above the prompt. `prompt`, if given, replaces the one on the screen."""
        wipe = WIPE if self._prompt else b""
        if prompt is not None and self._draws_prompt:
            self._prompt = prompt
        self._put(_STDOUT, wipe + b"".join(prefix + line + b"\n" for line in lines) + self._prompt)

    def notice(self, text: str) -> None:
        """Print a line of the launcher's own, on standard error."""
        prompt = self._prompt
        self.show(b"", [], b"")
        self._put(_STDERR, os.fsencode(f"legoprof: {text}\n"))
        self.show(b"", [], prompt)

    def close(self, seconds: float | None) -> None:
        """Wait until all is written, or for at most `seconds`."""
        self.show(b"", [], b"")
        self._queue.put(None)
        self._writer.join(seconds)
