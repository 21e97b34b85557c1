"""Deals a log's messages out to a reader for each node that speaks in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from legoprof.logs import limits, prefix, source

_NODE_FILE = re.compile(r"(processor|memory[0-9]{1,3})\.log(?:\.gz|\.xz|\.bz2)?")


class Reader(Protocol):
    @property
    def in_table(self) -> bool: ...

    def feed(self, text: str, stamp: str | None, line: int) -> None: ...


R = TypeVar("R", bound=Reader)


def node_of(path: Path) -> str | None:
    """The node whose log a run folder keeps under this name."""
    match = _NODE_FILE.fullmatch(path.name)
    return match[1] if match else None


def deal(blocks: Iterable[str], node: str, new_reader: Callable[[str], R], hints: Sequence[str],
         cut_long_lines: bool = False) -> dict[str, R]:
    """The readers, by node. A line that names no node is `node`'s.

    Between tables, a block without any of the `hints` is passed over. So is too long a line,
    unless it is to be cut.
    """
    readers = {node: new_reader(node)}
    feed = readers[node].feed

    def deal_line(line: str, number: int) -> None:
        for part in line.split("\r"):
            if len(part) > limits.MAX_LINE_CHARS and not cut_long_lines:
                continue
            name, stamp, text = prefix.split(part[:limits.MAX_LINE_CHARS])
            if name and name not in readers and len(readers) < limits.MAX_NODES:
                readers[name] = new_reader(name)
            if text and (reader := readers.get(name or node)):
                reader.feed(text, stamp, number)

    first = 1
    for block in blocks:
        if any(r.in_table for r in readers.values()) or any(hint in block for hint in hints):
            lines = prefix.split_plain_lines(source.without_controls(block))
            for number, (stamp, text, other) in enumerate(lines, first):
                if text:
                    feed(text.rstrip(), stamp, number)
                elif len(other) > 1:
                    deal_line(other, number)
        first += block.count("\n")
    return readers
