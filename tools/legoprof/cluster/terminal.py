"""What the user sees of a run.

A thread does the writing, so that a stalled reader (`| less`) cannot hold up the nodes, the logs or
a deadline. When the reader goes away (`| head`), the run carries on and its logs are whole.
"""

import os
import queue
import select
import threading
from collections.abc import Callable, Sequence

from legoprof.cluster.console import WIPE
from legoprof.names import demangle_all
from legoprof.text import printable

_STDOUT = 1
_STDERR = 2


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest):]
        except BlockingIOError:
            select.select([], [fd], [])


def _encode(lines: Sequence[str]) -> bytes:
    return "".join(f"{printable(line)}\n" for line in lines).encode()


class Terminal:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self.is_screen = os.isatty(_STDOUT)
        self._prompt = b""
        # The writer also makes the text, since demangling runs a program.
        self._queue: queue.SimpleQueue[tuple[int, Callable[[], bytes]] | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_queued, daemon=True)
        self._writer.start()
        self.lost_output: str | None = None  # why standard output failed, unless it was just closed

    def _write_queued(self) -> None:
        broken = set()
        for fd, text in iter(self._queue.get, None):
            try:
                if fd not in broken:
                    _write_all(fd, text())
            except OSError as error:
                broken.add(fd)
                if fd == _STDOUT and not isinstance(error, ConnectionError):
                    self.lost_output = error.strerror

    def _put(self, fd: int, text: Callable[[], bytes]) -> None:
        if not self._quiet:
            self._queue.put((fd, text))

    def show(self, prefix: bytes, lines: Sequence[bytes], prompt: bytes | None = None,
             from_kernel: bool = True) -> None:
        """Print lines above the prompt. `prompt`, if given, replaces the one on the screen."""
        wipe = WIPE if self._prompt else b""
        if prompt is not None and self.is_screen:
            self._prompt = prompt
        drawn = self._prompt
        text = [(prefix + line).decode(errors="surrogateescape") for line in lines]
        self._put(_STDOUT,
                  lambda: wipe + _encode(demangle_all(text) if from_kernel else text) + drawn)

    def notice(self, text: str) -> None:
        self.say([f"legoprof: {text}"])

    def say(self, lines: Sequence[str]) -> None:
        """Print lines of the launcher's own, on standard error."""
        prompt = self._prompt
        self.show(b"", [], b"")
        self._put(_STDERR, lambda: _encode(lines))
        self.show(b"", [], prompt)

    def close(self, seconds: float | None) -> None:
        """Wait until all is written, or for at most `seconds`."""
        self.show(b"", [], b"")
        self._queue.put(None)
        self._writer.join(seconds)
