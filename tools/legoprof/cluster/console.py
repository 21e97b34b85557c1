"""Turns the bytes of a node's serial console into log lines, and keeps what explains a failure."""

import re

# The kernel's line editor sends this before it draws the prompt, and before each log line.
WIPE = b"\r\033[K"
PROMPT = b"lego> "

_MAX_LINE_BYTES = 1 << 20
_EVENT = re.compile(rb"\[ *\d+\.\d+\] "
                    rb"(error: |Kernel panic: |Cut short: |Power off: status |dmesg: )(.*)")


class Console:
    def __init__(self) -> None:
        self._tail = b""
        self._replaying = False
        self.bytes_seen = 0
        self.last_line = ""
        self.first_error: str | None = None
        self.error_count = 0
        self.panic: str | None = None
        self.cut_short: str | None = None  # why; errors after that are its effects
        self.power_off_status: str | None = None

    @property
    def prompt(self) -> bytes:
        """The prompt and the text being edited, as last drawn, or nothing."""
        drawn = self._tail.removeprefix(WIPE)
        return drawn if drawn.startswith(PROMPT) else b""

    @property
    def powered_off(self) -> bool:
        """Whether the node ended in good order, with or without a failure to report."""
        return self.power_off_status is not None and self.panic is None

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, without line ends or the line editor's drawing."""
        self.bytes_seen += len(data)
        *complete, tail = (self._tail + data).split(b"\n")
        self._tail = tail[max(tail.rfind(WIPE), 0):]
        if len(self._tail) > _MAX_LINE_BYTES:
            complete.append(self._tail)
            self._tail = b""
        lines = [line.rpartition(WIPE)[2].rstrip(b"\r") for line in complete]
        for line in lines:
            self._observe(line)
        if lines:
            self.last_line = lines[-1].decode(errors="replace")
        return lines

    def finish(self) -> list[bytes]:
        """The line that the node was in the middle of when it ended, if any."""
        if self.prompt:
            self._tail = b""
        return self.feed(b"\n") if self._tail.removeprefix(WIPE) else []

    def _observe(self, line: bytes) -> None:
        match = _EVENT.match(line)
        if not match:
            return
        kind, text = match[1], match[2].decode(errors="replace")
        if kind == b"dmesg: ":
            self._replaying = text.startswith("begin")
        elif kind == b"Kernel panic: ":
            self.panic = self.panic or text
        elif kind == b"Power off: status ":
            self.power_off_status = text
        elif kind == b"Cut short: ":
            self.cut_short = text
        elif not self._replaying and not self.cut_short:
            self.first_error = self.first_error or text
            self.error_count += 1
