"""An event loop whose deadlines count only the time in which the launcher was running."""

import asyncio
import selectors
import time

_BEAT_SECONDS = 0.25


class AwakeLoop(asyncio.SelectorEventLoop):
    """Its clock skips the time for which the launcher was stopped, and perhaps the nodes too."""

    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._awake = 0.0
        # poll, unlike epoll, accepts a regular file or /dev/null as standard input.
        super().__init__(selectors.PollSelector())
        self._beat()

    def _beat(self) -> None:
        self.call_later(_BEAT_SECONDS, self._beat)

    def time(self) -> float:
        now = time.monotonic()
        self._awake += min(now - self._read_at, 2 * _BEAT_SECONDS)
        self._read_at = now
        return self._awake
