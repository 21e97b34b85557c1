"""perf.data, with every sample's time, CPU, thread and call chain.

Timer samples, TRACE_ME samples and markers are an event each. perf takes the kernel's names from
`--vmlinux vmImage`, and a program's from a file that is written to the folder FILE.programs.
"""

import argparse
import functools
import re
import struct
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

from legoprof import names
from legoprof.errors import UsageError
from legoprof.export import samples, symbol_file
from legoprof.stacks import stream
from legoprof.stacks.profile import CUT, Profile
from legoprof.stacks.stream import (KERNEL_HALF, MARKER, TIMER, TRACE_ME, Marker, Sample,
                                    SampleFile, Samples)

_HEADER = struct.Struct("<8s8Q4Q")
_ATTRIBUTE = struct.Struct("<IIQQQQQ80x")
_BEFORE_TIME, _AFTER_TIME = struct.Struct("<IHHQQII"), struct.Struct("<I4xQ")
_RECORD_MMAP, _RECORD_COMM, _RECORD_SAMPLE = 1, 3, 9
_IN_KERNEL, _IN_USER = 1, 2
_CONTEXT_KERNEL, _CONTEXT_USER = 2**64 - 128, 2**64 - 512
_FEATURE_BUILD_ID, _FEATURE_ARCH, _FEATURE_EVENTS = 2, 6, 12
_SAMPLE_FIELDS = 0x101a7  # identifier, ip, tid, time, callchain, cpu, period
_FLAGS = 1 << 8 | 1 << 9 | 1 << 18  # mmap, comm, sample_id_all
_SOFTWARE_EVENT = 1
# perf has no numbers for the last two; it shows the names that we give them.
_EVENT_NUMBERS = {TIMER: 0, TRACE_ME: 7, MARKER: 8}
_KERNEL_NAME = "[kernel.kallsyms]"
_FIRST_MARKER_THREAD = 1 << 30
_PERF_MAX_STACK = 127  # it shows no more frames
_USUAL_BASE, _USER_END = 0x400000, 1 << 47
_WINDOW = 1 << 32  # all libraries have the same addresses in a profile, so each gets its own here
_CUT_ADDRESS = _USER_END - 4096  # of a made-up outermost caller; no program has this page


def _padded(text: str, multiple: int = 8) -> bytes:
    data = text.encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % multiple)


def _string(text: str) -> bytes:
    return struct.pack("<I", len(_padded(text, 64))) + _padded(text, 64)


def _attribute(event: int) -> bytes:
    return _ATTRIBUTE.pack(_SOFTWARE_EVENT, _ATTRIBUTE.size, _EVENT_NUMBERS[event], 1,
                           _SAMPLE_FIELDS, 0, _FLAGS)


def _chain(frames: bytes, cut: bool,
           place: Callable[[int], int]) -> tuple[int, bytes, set[int]]:
    """The sampled address, perf's call chain, and the numbers of the programs in it."""
    addresses = stream.addresses(frames)[:_PERF_MAX_STACK - cut]
    kernel = [address for address in addresses if address >= KERNEL_HALF]
    user = [address for address in addresses if address < KERNEL_HALF]
    chain = [*[_CONTEXT_KERNEL] * bool(kernel), *kernel,
             *[_CONTEXT_USER] * bool(user or cut), *map(place, user),
             *[_CUT_ADDRESS] * cut]
    return (chain[1] if chain else 0, struct.pack(f"<{1 + len(chain)}Q", len(chain), *chain),
            {address >> stream.PROGRAM_SHIFT for address in user})


class _Records:
    """Writes the data section. Each of the kernel's threads is a process of its own."""

    def __init__(self, out: BinaryIO, file: SampleFile, events: list[int], output: Path) -> None:
        self._out, self._file, self._events, self._output = out, file, events, output
        self._threads: set[int] = set()
        self._mapped: set[tuple[int, int]] = set()
        self._programs: dict[int, tuple[int, str]] = {}
        self._with_cut: set[int] = set()
        self._markers = 0
        self._pids = set(file.pids.values())
        self._around_time = functools.lru_cache(maxsize=1 << 17)(
            lambda likeness: self._prepare(stream.sample_like(likeness)))
        # Where a static program is linked as usual, the program itself can replace our file.
        usual = {start >> stream.PROGRAM_SHIFT for start in file.functions
                 if _USUAL_BASE <= stream.plain_address(start) < 1 << 31}
        self._unmoved = min((each for each in usual if file.programs.get(each, "").count("/") == 1),
                            default=None)
        start, end = file.text
        self._map(-1, start, max(end - start, 0), start, f"{_KERNEL_NAME}_text")

    def _ids(self, thread: int) -> tuple[int, int]:
        """perf takes the thread that has a process's number for its leader."""
        own = thread + (thread in self._pids) * (_FIRST_MARKER_THREAD // 2)
        return self._file.pids.get(thread, own), own

    def _side_record(self, kind: int, where: int, thread: int, body: bytes, time: int = 0) -> None:
        body = (struct.pack("<ii", *self._ids(thread)) + body
                + struct.pack("<iiQQQ", *self._ids(thread), time, 0, self._events[0] + 1))
        self._out.write(struct.pack("<IHH", kind, where, 8 + len(body)) + body)

    def _map(self, thread: int, start: int, size: int, offset: int, name: str) -> None:
        self._side_record(_RECORD_MMAP, _IN_KERNEL if thread < 0 else _IN_USER, thread,
                          struct.pack("<QQQ", start, size, offset) + _padded(name))

    def _name_thread(self, thread: int, name: bytes, time: int = 0) -> None:
        self._threads.add(thread)
        self._side_record(_RECORD_COMM, 0, thread, _padded(" ".join(stream.text_of(name).split())),
                          time)

    def follow_renamings(self, profile: Profile) -> None:
        """Samples come CPU by CPU, so only sorting them shows when a name changed."""
        seen: list[tuple[int, int, bytes]] = []
        for found in self._file.events(profile.first_offset, self._file.bytes_read):
            if isinstance(found, Samples):
                seen += [(sample.thread, sample.time, sample.thread_name)
                         for sample in map(Sample.of, found.records)
                         if sample.thread in profile.renamed]
        for (thread, name), span in groupby(sorted(seen), key=itemgetter(0, 2)):
            self._name_thread(thread % (1 << 31), name, max(next(span)[1] - 1, 0))

    def _save_symbols(self, place: str, name: str, base: int,
                      functions: list[tuple[int, int, str]]) -> str:
        """Returns the path for perf."""
        if str(self._output) == "-" or not functions:
            return f"[{name}]"
        path = Path(f"{self._output}.programs", place, name or "program").absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(symbol_file.build(base, _WINDOW - base % _WINDOW, functions))
        return str(path)

    @functools.cached_property
    def _cut_path(self) -> str:
        return self._save_symbols("", "cut", _CUT_ADDRESS, [(_CUT_ADDRESS, 1, CUT)])

    def _place(self, address: int) -> int:
        program = address >> stream.PROGRAM_SHIFT
        # Code that has no symbol takes its library's name, which stands at a fixed address.
        unnamed = (program << stream.PROGRAM_SHIFT) + stream.UNNAMED_CODE
        if self._file.function_at(address) == self._file.functions.get(unnamed, (0, None))[1]:
            address = unnamed
        return address % _WINDOW + (program != self._unmoved) * (program + 1) * _WINDOW

    def _save_names(self, program: int) -> tuple[int, str]:
        """Returns the address that the file is mapped at, and its path."""
        functions = sorted((self._place(start), size or 1, names.demangle(name))
                           for start, (size, name) in self._file.functions.items()
                           if start >> stream.PROGRAM_SHIFT == program)
        base = _USUAL_BASE if program == self._unmoved else (program + 1) * _WINDOW
        name = re.sub(r"[^\w+-]", "_", self._file.programs.get(program, "").lstrip("/"))[:100]
        return base, self._save_symbols(str(program), name, base, functions)

    def _prepare(self, sample: Sample) -> tuple[bytes, bytes]:
        """Writes what perf must know first. Returns the record before its time, and after it."""
        address, chain, programs = _chain(sample.frames, sample.cut, self._place)
        thread = sample.thread % (1 << 31)
        if thread not in self._threads:
            self._name_thread(thread, sample.thread_name)
        if sample.cut and thread not in self._with_cut:
            self._with_cut.add(thread)
            self._map(thread, _CUT_ADDRESS, _USER_END - _CUT_ADDRESS, 0, self._cut_path)
        for program in sorted(each for each in programs if (thread, each) not in self._mapped):
            self._mapped.add((thread, program))
            if program not in self._programs:
                self._programs[program] = self._save_names(program)
            base, path = self._programs[program]
            self._map(thread, base, _WINDOW - base % _WINDOW, 0, path)
        after = _AFTER_TIME.pack(sample.cpu, sample.period or 1) + chain
        return _BEFORE_TIME.pack(
            _RECORD_SAMPLE, _IN_KERNEL if address >= KERNEL_HALF else _IN_USER,
            _BEFORE_TIME.size + 8 + len(after), sample.source + 1, address,
            *self._ids(thread)), after

    def add(self, run: Samples) -> None:
        around = map(self._around_time, map(stream.LIKENESS_OF, run.records))
        self._out.write(b"".join(map(bytes.join, map(stream.TIME_OF, run.records), around)))

    def add_marker(self, marker: Marker) -> None:
        """perf has no text events, so the text becomes the name of a thread."""
        self._markers += 1
        around = self._prepare(Sample(MARKER, marker.cpu, False,
                                      _FIRST_MARKER_THREAD + self._markers, 0, marker.time,
                                      marker.text[:1000].encode(), b""))
        self._out.write(struct.pack("<Q", marker.time).join(around))


def _features(profile: Profile, events: list[int]) -> dict[int, bytes]:
    labels = {TIMER: "instructions" if profile.counts_instructions else "cpu-clock",
              TRACE_ME: "trace_me", MARKER: "marker"}
    features = {}
    if re.fullmatch("[0-9a-f]{40}", profile.build_id):
        body = struct.pack("<i24s", -1, bytes.fromhex(profile.build_id)) + _padded(_KERNEL_NAME, 64)
        features[_FEATURE_BUILD_ID] = struct.pack("<IHH", 0, _IN_KERNEL, 8 + len(body)) + body
    features[_FEATURE_ARCH] = _string("x86_64")
    features[_FEATURE_EVENTS] = struct.pack("<II", len(events), _ATTRIBUTE.size) + b"".join(
        _attribute(event) + struct.pack("<I", 1) + _string(labels[event])
        + struct.pack("<Q", event + 1) for event in events)
    return features


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    profile = samples.load(args)
    if not (file := profile.file):
        raise UsageError(f"perf needs each sample, and a log has only merged stacks; give the run "
                         f"folder with {profile.node}.samples in it, or use --format pprof")
    events = [source for source in (TIMER, TRACE_ME) if profile.kept(source)]
    events += [MARKER] * bool(profile.markers)

    out.write(bytes(_HEADER.size) + b"".join(struct.pack("<Q", event + 1) for event in events))
    attributes_at = out.tell()
    for index, event in enumerate(events):
        out.write(_attribute(event) + struct.pack("<QQ", _HEADER.size + 8 * index, 8))

    data_at = out.tell()
    records = _Records(out, file, events, args.output)
    if profile.renamed:
        records.follow_renamings(profile)
    for found in file.events(profile.first_offset, file.bytes_read):
        if isinstance(found, Samples):
            records.add(found)
        elif isinstance(found, Marker):
            records.add_marker(found)

    data_end = out.tell()
    features = _features(profile, events)
    offset = data_end + 16 * len(features)
    for body in features.values():
        out.write(struct.pack("<QQ", offset, len(body)))
        offset += len(body)
    out.writelines(features.values())
    out.seek(0)
    out.write(_HEADER.pack(b"PERFILE2", _HEADER.size, _ATTRIBUTE.size + 16, attributes_at,
                           data_at - attributes_at, data_at, data_end - data_at, 0, 0,
                           sum(1 << bit for bit in features), 0, 0, 0))
