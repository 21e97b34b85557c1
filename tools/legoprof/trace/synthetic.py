"""Writes traces whose content is known, for the merge's benchmark and its tests."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy

ABOUT, RECORDS, MARKS, TRIPS, END = range(1, 6)
GAP, GAP_END, FIRST_EVENT = range(1, 4)
RECORD = numpy.dtype([("ticks", "<u8"), ("event", "u1"), ("context", "u1"), ("third", "<u2"),
                      ("thread", "<u4"), ("first", "<u8"), ("second", "<u8")])
_MASK = 2**64 - 1


def _mix(value: int) -> int:
    value = (value + 0x9e3779b97f4a7c15) & _MASK
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 & _MASK
    value = (value ^ value >> 27) * 0x94d049bb133111eb & _MASK
    return value ^ value >> 31


def chunk(kind: int, payload: bytes, cpu: int = 0, position: int = 0, version: int = 1) -> bytes:
    header = struct.pack("<4sHHIIQ", b"LTRC", version, kind, len(payload), cpu, position)
    sums = numpy.frombuffer(header + payload, "<u8").cumsum()
    return header + struct.pack("<Q", _mix(int(sums[-1])) ^ int(sums.sum())) + payload


def _words(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


class Writer:
    """One node's file. `events` maps each name to its fields; they are numbered in that order."""

    def __init__(self, out: BinaryIO, events: Mapping[str, str], cpus: int, node: int = 0,
                 khz: int = 10**6, more_lines: Sequence[str] = ()) -> None:
        self._out = out
        self._positions = [0] * cpus
        self._kept = [0] * cpus
        self.ids = {name: number for number, name in enumerate(events, FIRST_EVENT)}
        text = "\n".join([f"node {node}", f"cpus {cpus}", f"khz {khz}", "boot_ticks 0", "unit ns",
                          *(f"event {self.ids[name]} {name} {events[name]}" for name in events),
                          *more_lines]).encode()
        out.write(chunk(ABOUT, text + b"\n" * (8 - len(text) % 8)))

    def records(self, cpu: int, records: Any) -> None:
        """An array of RECORD, or a list of such tuples."""
        array = numpy.asarray(records, RECORD)
        self._out.write(chunk(RECORDS, array.tobytes(), cpu, self._positions[cpu]))
        self._positions[cpu] += len(array)
        self._kept[cpu] += int((array["event"] >= FIRST_EVENT).sum())

    def marks(self, ticks: Sequence[int]) -> None:
        self._out.write(chunk(MARKS, _words(ticks)))

    def trips(self, trips: Sequence[tuple[int, int, int, int]]) -> None:
        self._out.write(chunk(TRIPS, _words([value for trip in trips for value in trip])))

    def end(self, lost: Sequence[int] = ()) -> None:
        counts = zip(self._kept, lost or [0] * len(self._kept))
        self._out.write(chunk(END, _words([n for kept, gone in counts
                                           for n in (kept + gone, gone, 0)])))
