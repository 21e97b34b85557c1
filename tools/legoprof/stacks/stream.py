"""Reads the stream of samples that a node sends. Documentation/sampling.md has the format.

A file that is cut short or damaged gives all that lies before the fault, and `problem` says where.
There can be millions of samples, so they come in runs, for loops that the interpreter does in C.
"""

import bisect
import functools
import re
import struct
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from legoprof.errors import UsageError

MAGIC = b"LEGOSMP1"
TIMER, TRACE_ME, KERNEL, FUNCTION, PROGRAM, MARKER, TOTALS, RESET, THREAD = range(9)
UNNAMED_CODE = 0x1000
PROGRAM_SHIFT = 48
KERNEL_HALF = 1 << 63

_HEAD = struct.Struct("<HHI")
_SAMPLE = struct.Struct("<H2xHxBIIQ24s")
_LONGEST_RECORD = 1 << 16
_LONGEST_RUN = 1024
_WORDS = {KERNEL: 2, FUNCTION: 2, PROGRAM: 0, MARKER: 1, TOTALS: 7, RESET: 0, THREAD: 1}


class Sample(NamedTuple):
    source: int  # TIMER or TRACE_ME
    cpu: int
    cut: bool
    thread: int
    period: int
    time: int
    thread_name: bytes  # padded with NULs
    frames: bytes  # 64-bit addresses, innermost first

    @staticmethod
    def of(record: bytes) -> "Sample":
        source, cpu, cut, *rest = _SAMPLE.unpack_from(record)
        return Sample._make((source, cpu, bool(cut), *rest, record[_SAMPLE.size:]))


# Parts of a sample's record. Two samples of one likeness differ only in their times.
TIME_OF = itemgetter(slice(16, 24))
LIKENESS_OF = itemgetter(slice(16), slice(24, None))


def sample_like(likeness: tuple[bytes, bytes]) -> Sample:
    return Sample.of(bytes(8).join(likeness))


class Samples(NamedTuple):
    """Samples that stand one after another."""

    records: list[bytes]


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
        self.pids: dict[int, int] = {}  # of programs' threads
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
        # A library's name, for its code that has no symbol, stands at a fixed address.
        size, name = self.functions.get(address - plain_address(address) + UNNAMED_CODE, (1, ""))
        return name if not size else "[unknown]" if address >= KERNEL_HALF else "[user]"

    def events(self, start: int = len(MAGIC),
               end: int | None = None) -> Iterator[Samples | Marker | Reset]:
        try:
            with open(self.path, "rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise UsageError(f"{self.path} is not a file of samples in format 1; "
                                     "use the legoprof of the build that wrote it")
                file.seek(start)
                yield from self._events(file, start, end)
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None

    def _events(self, file: BinaryIO, offset: int,
                end: int | None) -> Iterator[Samples | Marker | Reset]:
        one_sample, run_of_samples = _sample_patterns()
        data, at = b"", 0
        while True:
            if len(data) - at < _LONGEST_RECORD:
                wanted = 8 * _LONGEST_RECORD
                more = file.read(wanted if end is None else min(wanted, end - file.tell()))
                data, at = (data[at:] + more, 0) if more else (data, at)
            if at == len(data):
                break
            self.totals = None
            if run := run_of_samples.match(data, at):
                size = run.end() - at
                yield Samples(one_sample.findall(data, at, run.end()))
            else:
                kind, size, small = _HEAD.unpack(data[at:at + _HEAD.size].ljust(_HEAD.size))
                if kind not in _WORDS or size % 8 or not \
                        _HEAD.size + 8 * _WORDS[kind] <= size <= len(data) - at:
                    self.problem = f"{self.path} is cut short or damaged at byte {offset}"
                    break
                if event := self._take(kind, small, data[at + _HEAD.size:at + size], offset):
                    yield event
            at, offset = at + size, offset + size
        self.bytes_read = offset

    def _take(self, kind: int, small: int, body: bytes, offset: int) -> Marker | Reset | None:
        words = struct.unpack_from(f"<{_WORDS[kind]}Q", body)
        text = text_of(body[8 * len(words):])
        if kind == KERNEL:
            self.counts_instructions, self.text = bool(small), (words[0], words[1])
        elif kind == FUNCTION:
            self.functions[words[0]] = words[1], text
        elif kind == PROGRAM:
            self.programs[small] = text
        elif kind == THREAD:
            self.pids[small] = words[0] % (1 << 29)
        elif kind == TOTALS:
            self.totals = Totals(*words)
        else:
            return Marker(words[0], small, text) if kind == MARKER else Reset(offset)
        return None


@functools.cache
def _sample_patterns() -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """For one sample, and for a run. Each depth is an alternative, with the size that fits it."""
    sizes = (_SAMPLE.size + 8 * depth for depth in range(256))
    sample = b"[\0\1]\0(?:%s)" % b"|".join(
        b"%s..%s.{%d}" % (re.escape(struct.pack("<H", size)), re.escape(bytes([depth])), size - 7)
        for depth, size in enumerate(sizes))
    return re.compile(sample, re.S), re.compile(b"(?:%s){1,%d}" % (sample, _LONGEST_RUN), re.S)
