"""pprof's profile.proto, gzipped. Names are included, so pprof needs no binary."""

import argparse
import gzip
from collections.abc import Hashable, Iterable
from typing import BinaryIO, TypeVar

from legoprof.export import samples
from legoprof.stacks import stream
from legoprof.stacks.profile import Frame, Profile, Stack
from legoprof.stacks.stream import TIMER, TRACE_ME

# The fields of the message Profile.
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_SAMPLE_TYPE = range(11, 15)
_KERNEL_MAPPING = 1

Key = TypeVar("Key", bound=Hashable)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _message(*values: int | bytes) -> bytes:
    """The values, as fields 1, 2, ..."""
    return b"".join(_field(number, value) for number, value in enumerate(values, 1))


def _packed(values: Iterable[int]) -> bytes:
    return b"".join(map(_varint, values))


def _number(table: dict[Key, int], key: Key) -> int:
    return table.setdefault(key, len(table) + 1)


class _Encoder:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._strings: dict[str, int] = {}
        self._locations: dict[Frame, int] = {}
        self._functions: dict[str, int] = {}
        self._programs: dict[int, int] = {}
        self._periods = {stack.period for stack in profile.stacks if stack.source == TIMER}
        self._time = ("instructions", "count") if profile.counts_instructions else \
            ("cpu", "nanoseconds")
        self._types = [("samples", "count")] * bool(self._periods or not profile.kept(TRACE_ME))
        self._types += [self._time] * (bool(self._periods) and 0 not in self._periods)
        self._types += [("trace_me", "count")] * bool(profile.kept(TRACE_ME))

    def _string(self, text: str) -> int:
        return _number(self._strings, text) if text else 0

    def _sample(self, stack: Stack, count: int) -> bytes:
        values = {"trace_me": count} if stack.source == TRACE_ME else \
            {"samples": count, self._time[0]: count * stack.period}
        frames = reversed(stack.frames or (Frame(stack.thread),))
        return _message(_packed(_number(self._locations, frame) for frame in frames),
                        _packed(values.get(name, 0) for name, _ in self._types),
                        _message(self._string("thread"), self._string(stack.thread)))

    def _location(self, frame: Frame, number: int) -> bytes:
        mapping = _KERNEL_MAPPING
        if 0 < frame.address < stream.KERNEL_HALF:
            mapping += _number(self._programs, frame.address >> stream.PROGRAM_SHIFT)
        return _message(number, mapping, stream.plain_address(frame.address),
                        _message(_number(self._functions, frame.name)))

    def _mappings(self) -> list[bytes]:
        file, has_functions = self._profile.file, 1
        start, end = file.text if file else (0, 0)
        return [_message(_KERNEL_MAPPING, start, end, 0, self._string("vmImage"),
                         self._string(self._profile.build_id), has_functions),
                *(_message(_KERNEL_MAPPING + number, 0, 1 << stream.PROGRAM_SHIFT, 0,
                           self._string(file.programs.get(program, "") if file else ""), 0,
                           has_functions) for program, number in self._programs.items())]

    def encode(self) -> bytes:
        profile, string = self._profile, self._string
        fields: list[tuple[int, int | bytes]] = [
            (SAMPLE_TYPE, _message(*map(string, kind))) for kind in self._types]
        fields += [(SAMPLE, self._sample(*entry)) for entry in profile.stacks.items()]
        fields += [(LOCATION, self._location(*entry)) for entry in self._locations.items()]
        fields += [(MAPPING, mapping) for mapping in self._mappings()]
        # Given the same text as its system name, pprof would strip a C++ name of its arguments.
        symbols = {frame.name: profile.file.function_at(frame.address)
                   for frame in self._locations if profile.file and frame.address}
        fields += [(FUNCTION, _message(number, string(name), string(symbols.get(name, ""))))
                   for name, number in self._functions.items()]
        fields += [(PERIOD_TYPE, _message(*map(string, self._time))),
                   (PERIOD, max(self._periods, default=0)),
                   (DEFAULT_SAMPLE_TYPE, string((self._time if self._time in self._types
                                                 else self._types[0])[0]))]
        comments = [*(f"marker at {marker.time} ns: {marker.text}" for marker in profile.markers),
                    *profile.notices, *profile.warnings]
        fields += [(COMMENT, string(text)) for text in comments]
        fields += [(STRING, text.encode(errors="replace")) for text in ("", *self._strings)]
        return b"".join(_field(*field) for field in fields)


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    out.write(gzip.compress(_Encoder(samples.load(args)).encode(), mtime=0))
