"""pprof's profile.proto, gzipped. Names are included, so pprof needs no binary."""

import argparse
import gzip
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, TypeVar

from legoprof.exact import costs
from legoprof.exact.model import KERNEL_OBJECT, LINK, MACHINE, Function, busy, waiting
from legoprof.export import exact, samples
from legoprof.logs import INSTRUCTIONS
from legoprof.stacks import stream
from legoprof.stacks.profile import Frame
from legoprof.stacks.stream import TIMER, TRACE_ME

# The fields of the message Profile.
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_SAMPLE_TYPE = range(11, 15)
_KERNEL_MAPPING = 1
_COUNTED, _TIMED = ("instructions", "count"), ("cpu", "nanoseconds")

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


class _Sample(NamedTuple):
    thread: str
    frames: Sequence[Frame]  # outermost first; a program's number is in an address's upper bits
    values: Sequence[int]


@dataclass
class _Contents:
    types: list[tuple[str, str]]
    time: tuple[str, str]  # the type to show first, if it is there
    samples: list[_Sample]
    comments: list[str]
    period: int = 0
    build_id: str = ""
    text: tuple[int, int] = (0, 0)
    programs: Mapping[int, str] = field(default_factory=dict)
    symbols: Mapping[str, str] = field(default_factory=dict)  # by a function's name


def _encode(contents: _Contents) -> bytes:
    strings: dict[str, int] = {}
    locations: dict[Frame, int] = {}
    functions: dict[str, int] = {}
    programs: dict[int, int] = {}

    def string(text: str) -> int:
        return _number(strings, text) if text else 0

    def location(frame: Frame, number: int) -> bytes:
        mapping = _KERNEL_MAPPING
        if 0 < frame.address < stream.KERNEL_HALF:
            mapping += _number(programs, frame.address >> stream.PROGRAM_SHIFT)
        return _message(number, mapping, stream.plain_address(frame.address),
                        _message(_number(functions, frame.name)))

    fields: list[tuple[int, int | bytes]] = [
        (SAMPLE_TYPE, _message(*map(string, kind))) for kind in contents.types]
    fields += [(SAMPLE, _message(
        _packed(_number(locations, frame) for frame in reversed(frames or (Frame(thread),))),
        _packed(values), _message(string("thread"), string(thread))))
        for thread, frames, values in contents.samples]
    fields += [(LOCATION, location(*entry)) for entry in locations.items()]
    has_functions = 1
    fields.append((MAPPING, _message(_KERNEL_MAPPING, *contents.text, 0, string("vmImage"),
                                     string(contents.build_id), has_functions)))
    fields += [(MAPPING, _message(_KERNEL_MAPPING + number, 0, 1 << stream.PROGRAM_SHIFT, 0,
                                  string(contents.programs.get(program, "")), 0, has_functions))
               for program, number in programs.items()]
    # Given the same text as its system name, pprof would strip a C++ name of its arguments.
    fields += [(FUNCTION, _message(number, string(name), string(contents.symbols.get(name, ""))))
               for name, number in functions.items()]
    first = contents.time if contents.time in contents.types else contents.types[0]
    fields += [(PERIOD_TYPE, _message(*map(string, contents.time))), (PERIOD, contents.period),
               (DEFAULT_SAMPLE_TYPE, string(first[0]))]
    fields += [(COMMENT, string(text)) for text in contents.comments]
    fields += [(STRING, text.encode(errors="replace")) for text in ("", *strings)]
    return b"".join(_field(*each) for each in fields)


def _sampled(args: argparse.Namespace) -> _Contents:
    profile = samples.load(args)
    periods = {stack.period for stack in profile.stacks if stack.source == TIMER}
    time = _COUNTED if profile.counts_instructions else _TIMED
    types = [("samples", "count")] * bool(periods or not profile.kept(TRACE_ME))
    types += [time] * (bool(periods) and 0 not in periods)
    types += [("trace_me", "count")] * bool(profile.kept(TRACE_ME))
    contents = _Contents(types, time, [], [
        *(f"marker at {marker.time} ns: {marker.text}" for marker in profile.markers),
        *profile.notices, *profile.warnings], max(periods, default=0), profile.build_id)
    for stack, count in profile.stacks.items():
        values = {"trace_me": count} if stack.source == TRACE_ME else \
            {"samples": count, time[0]: count * stack.period}
        contents.samples.append(_Sample(stack.thread, stack.frames,
                                        [values.get(name, 0) for name, _ in types]))
    if file := profile.file:
        contents.text, contents.programs = file.text, file.programs
        contents.symbols = {frame.name: file.function_at(frame.address)
                            for stack in profile.stacks for frame in stack.frames if frame.address}
    return contents


def _frame(function: Function | None) -> Frame:
    if not function:
        return Frame(costs.CUT)
    return Frame(function.name, function.object << stream.PROGRAM_SHIFT | function.start)


def _exact(args: argparse.Namespace) -> _Contents:
    profile, notices = exact.load(args)
    time = _COUNTED if profile.unit == INSTRUCTIONS else _TIMED
    found = []
    for number, (_, asleep, _, *own) in exact.stacks_of(profile, args.node).stacks.items():
        waited = 0 if costs.is_idle(profile, number) else waiting(own)
        found.append(_Sample(
            profile.stacks[number].thread.name, list(map(_frame, costs.callers(profile, number))),
            [round(profile.time(ticks))
             for ticks in (busy(own), own[MACHINE], waited, own[LINK], asleep)]))
    return _Contents(
        [time, *((name, time[1]) for name in ("machine", "wait", "link", "asleep"))], time, found,
        notices, programs={number: each.path for number, each in profile.objects.items()
                           if number != KERNEL_OBJECT},
        symbols={each.name: each.symbol for each in profile.functions.values()})


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    contents = (_exact if exact.is_wanted(args) else _sampled)(args)
    out.write(gzip.compress(_encode(contents), mtime=0))
