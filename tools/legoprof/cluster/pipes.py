"""Reads a UART's byte-by-byte output in batches, to keep the launcher off the host's cores."""

import asyncio
import os
from collections.abc import Callable

_CHUNK = 1 << 20


class BatchReader:
    """Hands what arrives on `fd` to `deliver`, then rests for `pause` seconds. Silence is free."""

    def __init__(self, fd: int, pause: float, deliver: Callable[[bytes], None]) -> None:
        self._fd = fd
        self._pause = pause
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._rest: asyncio.TimerHandle | None = None
        os.set_blocking(fd, False)
        self._listen()

    def _listen(self) -> None:
        self._loop.add_reader(self._fd, self._on_readable)

    def _read(self) -> bytes | None:
        """None if nothing is waiting, and b"" at the end."""
        try:
            return os.read(self._fd, _CHUNK)
        except BlockingIOError:
            return None
        except ConnectionError:
            return b""

    def _on_readable(self) -> None:
        self._loop.remove_reader(self._fd)
        data = self._read()
        if data != b"":
            self._rest = self._loop.call_later(self._pause, self._listen)
        if data:
            self._deliver(data)

    def finish(self) -> None:
        """Deliver what is left, once the writer has ended, and stop."""
        self._loop.remove_reader(self._fd)
        if self._rest:
            self._rest.cancel()
        while data := self._read():
            self._deliver(data)
