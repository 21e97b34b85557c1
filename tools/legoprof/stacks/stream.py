"""Reads the file of samples that a node sends, as a stream. Documentation/export.md has the format.

A file that is cut short or damaged gives all that lies before the fault, and `problem` says where.
"""

import bisect
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from legoprof.errors import UsageError

MAGIC = b"LEGOSMP1"
TIMER, TRACE_ME, KERNEL, FUNCTION, PROGRAM, MARKER, TOTALS, RESET = range(8)
PROGRAM_SHIFT = 48
KERNEL_HALF = 1 << 63

_HEAD = struct.Struct("<HHI")
_SAMPLE = struct.Struct("<4xHBBIIQ24s")
_WORDS = {KERNEL: 2, FUNCTION: 2, PROGRAM: 0, MARKER: 1, TOTALS: 7, RESET: 0}


class Sample(NamedTuple):
    source: int  # TIMER or TRACE_ME
    cpu: int
    cut: bool
    thread: int
    period: int
    time: int
    thread_name: bytes  # padded with NULs
    frames: bytes  # 64-bit addresses, innermost first


class Marker(NamedTuple):
    time: int
    cpu: int
    text: str


class Totals(NamedTuple):
    taken: int
    lost: int
    trace_me_taken: int
    trace_me_lost: int
    idle: int
    missed: int
    blind_cpus: int  # a mask


class Reset(NamedTuple):
    """What came before was cleared."""

    offset: int


def text_of(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode(errors="replace")


def addresses(frames: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(frames) // 8}Q", frames)


def plain_address(address: int) -> int:
    """Without the program's number, which a user address has in its upper bits."""
    return address if address >= KERNEL_HALF else address % (1 << PROGRAM_SHIFT)


class SampleFile:
    """The attributes are complete once `events` has been read to its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts_instructions = False
        self.text = (0, 0)  # the bounds of the kernel's code
        self.functions: dict[int, tuple[int, str]] = {}  # size and name, by address
        self.programs: dict[int, str] = {}
        self.totals: Totals | None = None  # None unless the file ends with them
        self.problem: str | None = None
        self.bytes_read = 0
        self._starts: list[int] = []

    def function_at(self, address: int) -> str:
        if len(self._starts) != len(self.functions):
            self._starts = sorted(self.functions)
        if index := bisect.bisect(self._starts, address):
            size, name = self.functions[self._starts[index - 1]]
            if address < self._starts[index - 1] + size:
                return name
        return "[unknown]" if address >= KERNEL_HALF else "[user]"

    def events(self, start: int = len(MAGIC),
               end: int | None = None) -> Iterator[Sample | Marker | Reset]:
        for kind, small, record, offset in self._records(start, end):
            self.totals = None
            if kind <= TRACE_ME:
                cpu, _, cut, *rest = _SAMPLE.unpack_from(record)
                yield Sample._make((kind, cpu, bool(cut), *rest, record[_SAMPLE.size:]))
                continue
            words = struct.unpack_from(f"<{_WORDS[kind]}Q", record, _HEAD.size)
            text = text_of(record[_HEAD.size + 8 * len(words):])
            if kind == KERNEL:
                self.counts_instructions, self.text = bool(small), (words[0], words[1])
            elif kind == FUNCTION:
                self.functions[words[0]] = words[1], text
            elif kind == PROGRAM:
                self.programs[small] = text
            elif kind == MARKER:
                yield Marker(words[0], small, text)
            elif kind == TOTALS:
                self.totals = Totals(*words)
            else:
                yield Reset(offset)

    def _records(self, offset: int, end: int | None) -> Iterator[tuple[int, int, bytes, int]]:
        try:
            with open(self.path, "rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise UsageError(f"{self.path} is not a file of samples in format 1; "
                                     "use the legoprof of the build that wrote it")
                file.seek(offset)
                while (end is None or offset < end) and (head := file.read(_HEAD.size)):
                    kind, size, small = _HEAD.unpack(head.ljust(_HEAD.size, b"\xff"))
                    record = head + file.read(max(size - _HEAD.size, 0))
                    if len(record) != size or not _is_well_formed(kind, record):
                        self.totals = None
                        self.problem = f"{self.path} is cut short or damaged at byte {offset}"
                        break
                    yield kind, small, record, offset
                    offset += size
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None
        self.bytes_read = offset


def _is_well_formed(kind: int, record: bytes) -> bool:
    if kind <= TRACE_ME:
        return len(record) >= _SAMPLE.size and len(record) == _SAMPLE.size + 8 * record[6]
    return kind in _WORDS and len(record) % 8 == 0 and len(record) >= 8 + 8 * _WORDS[kind]
