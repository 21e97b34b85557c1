"""The progress of a long job on standard error: one line on a terminal, a line a step elsewhere."""

import shutil
import sys
import time

_BAR = 20


class Progress:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._started = 0.0

    def say(self, text: str) -> None:
        self.clear()
        print(f"legoprof: {text}", file=sys.stderr, flush=True)

    def step(self, done: int, total: int, what: str) -> None:
        """Call before each step, from done = 0."""
        text = f"{what}, {done + 1} of {total}"
        if done:
            left = round((time.monotonic() - self._started) / done * (total - done))
            text += f", about {left // 60}:{left % 60:02} left"
        else:
            self._started = time.monotonic()
        if not self._live:
            self.say(text)
            return
        line = f"[{'#' * (_BAR * done // total):{_BAR}}] {text}"
        print(f"\r\033[K{line[:shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr,
              flush=True)

    def clear(self) -> None:
        if self._live:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
