"""Picks out the lines that every memory node prints unasked, much as the processor does."""

import re
from collections.abc import Sequence

from legoprof.cluster.options import RunOptions

_ROUTINE = re.compile(rb"legoprof: |x86: (Booted up|x2?APIC, ids|\d+ MiB of RAM)|Times in this log|"
                      rb"Power off: status 0")
_BOOT_TABLES = (b"Profile (#0) TLB Shootdown",)
_CLOSING_TABLES = (b"Kernel Profile Points", b"Kernel Heatmap")
# Other messages can come between two rows. A backtrace's lines start with " [<".
_TABLE_LINE = re.compile(rb" (?!\[<)|[#-]|[0-9a-f]{16} |Profile TLB |End of ")
_REACHES_OTHER_NODES = re.compile(r"\s*on\s")


class Repeats:
    def __init__(self, options: RunOptions) -> None:
        may_be_asked = options.interactive or any(map(_REACHES_OTHER_NODES.match, options.commands))
        self._openings = _BOOT_TABLES * options.bench + _CLOSING_TABLES * (not may_be_asked)
        self._in_table = self._replaying = False

    def _is_repeat(self, text: bytes) -> bool:
        if text.startswith(b"dmesg: "):
            self._replaying = text != b"dmesg: end"
        if self._replaying:
            return False
        if text.startswith(self._openings):
            self._in_table = True
            return True
        if self._in_table and _TABLE_LINE.match(text):
            self._in_table = not text.startswith(b"End of ")
            return True
        return bool(_ROUTINE.match(text))

    def remove(self, lines: Sequence[bytes]) -> list[bytes]:
        return [line for line in lines if not self._is_repeat(line.partition(b"] ")[2])]
