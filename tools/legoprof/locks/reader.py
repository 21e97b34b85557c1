"""Finds each node's last lock log in a file or a run folder, bare or among other messages.

The counts of a printing include those of the ones before it, so printings are never added up.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from legoprof import names
from legoprof.errors import UsageError
from legoprof.locks import rows
from legoprof.locks.model import LockLog
from legoprof.logs import limits, messages, source
from legoprof.logs.runs import require_run_option
from legoprof.nodes import PROCESSOR, number_of
from legoprof.report import output, words

MAX_ROWS = 100_000
_END = re.compile(r"End of lockstat: +(rows=[0-9]{1,20} +lost=[0-9]{1,20} +unit=\w+ +mode=\w+ +"
                  r"khz=[0-9]{1,12} +lost_by_lock=[0-9]{1,20} +lost_by_thread=[0-9]{1,20}.*)")
_HINTS = ("spin", "mutex", "SPIN", "MUTEX", "+0x", rows.TITLE, "End of lockstat", "dmesg: ")


@dataclass
class _Printing:
    titled: bool = False
    log: LockLog = field(default_factory=LockLog)
    problem: str = ""
    last_line: int = 0


class _NodeReader:
    def __init__(self, label: str) -> None:
        self._label = label
        self._closed: _Printing | None = None
        self._in_replay = False
        self.open: _Printing | None = None

    @property
    def in_table(self) -> bool:
        return self.open is not None

    def feed(self, text: str, stamp: str | None, line: int) -> None:
        if text.startswith("dmesg: "):
            self._in_replay = text.startswith("dmesg: begin") and self._closed is not None
        elif self._in_replay:
            return
        elif text == rows.TITLE:
            self.open = _Printing(titled=True, last_line=line)
        elif match := _END.fullmatch(text):
            self._close(dict(word.partition("=")[::2] for word in match[1].split()), line)
        elif text.startswith("# ") and self.open and self.open.titled:
            self.open.log.notes[limits.MAX_REMARKS - 1:] = [text[2:500]]
        else:
            self._row(text, line)

    def _row(self, text: str, line: int) -> None:
        printing = self.open or _Printing()
        try:
            if not rows.add_line(printing.log, text):
                return
        except ValueError:
            printing.problem = (printing.problem or
                                f"{self._label}:{line}: damaged row {text[:60]!r}...")
        self.open, printing.last_line = printing, line
        if printing.log.rows > MAX_ROWS:
            raise UsageError(f"{self._label}:{line}: more than {MAX_ROWS} rows, the limit for one "
                             "lock log; cut it")

    def _close(self, end: dict[str, str], line: int) -> None:
        printing, self.open = self.open or _Printing(), None
        log, self._closed = printing.log, printing
        log.end = end
        if log.rows != int(end["rows"]) or len(log.detailed) != len(log.backtraces):
            printing.problem = (printing.problem or f"{self._label}:{line}: the lock log has lost "
                                f"lines, or gained some: its end line counts {end['rows']} rows")

    def finish(self) -> _Printing | None:
        if self.open and self.open.titled and not self.open.problem:
            self.open.problem = (f"{self._label}:{self.open.last_line}: the lock log is cut short: "
                                 "it has no `End of lockstat` line")
        return self.open or self._closed


def _read_stream(stream: IO[bytes], label: str, node: str) -> dict[str, _Printing]:
    blank = True

    def blocks() -> Iterator[str]:
        nonlocal blank
        for block in source.blocks(stream, label):
            blank = blank and block.isspace()
            yield block

    readers = messages.deal(blocks(), node, lambda _: _NodeReader(label), _HINTS,
                            cut_long_lines=True)
    if blank:  # what /lockstat/log gives when no lock was contended
        return {node: _Printing()}
    return {name: found for name, reader in readers.items() if (found := reader.finish())}


def _files(path: Path) -> Iterator[tuple[Path, str]]:
    """Each log, and the node whose lines have no prefix in it."""
    is_folder = path.is_dir()
    for file in sorted(path.iterdir()) if is_folder else [path]:
        node = messages.node_of(file)
        if not is_folder or (node and file.stat().st_size):
            yield file, node or PROCESSOR


def _read_all(path: str) -> dict[str, _Printing]:
    if path == "-":
        return _read_stream(sys.stdin.buffer, "<stdin>", PROCESSOR)
    found = {}
    try:
        for file, node in _files(Path(path)):
            if file.stat().st_size > limits.MAX_LOG_BYTES:
                raise source.too_large(str(file))
            with file.open("rb") as stream:
                found.update(_read_stream(stream, str(file), node))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; give a lock log, a kernel log or "
                         "a folder made by `legoprof run --out DIR`") from None
    return found


def _drop_repeats(log: LockLog, path: str) -> None:
    """A bare log has one row for each backtrace, unless it was fetched twice into one file."""
    latest = {(trace.address, trace.kind, trace.frames or index): trace
              for index, trace in enumerate(log.backtraces)}
    if repeats := len(log.backtraces) - len(latest):
        output.warn(f"{path} repeats {words.plural(repeats, 'backtrace')}, as if it held several "
                    "logs; only the last row of each counts")
        log.backtraces = list(latest.values())


def _demangle(log: LockLog) -> None:
    frames = list({frame for trace in log.backtraces for frame in trace.frames})
    plain = {frame: frame._replace(name=name)
             for frame, name in zip(frames, names.demangle_all(frame.name for frame in frames))}
    for trace in log.backtraces:
        trace.frames = tuple(map(plain.__getitem__, trace.frames))
        if trace.detail:
            trace.detail.name = names.demangle(trace.detail.name)
    log.locks = [lock._replace(name=names.demangle(lock.name)) for lock in log.locks]
    log.notes = names.demangle_all(log.notes)


def read(path: str, node: int | None = None) -> LockLog:
    """That node's lock log, or by default the first node's. Warns of what was passed over."""
    found = {number_of(name): printing for name, printing in _read_all(path).items()}
    if not found:
        require_run_option(path, "PROFILING_LOCKS")
        raise UsageError(f"no lock log found in {path}; record one with "
                         "`legoprof run --append lockstat=on`, or fetch /prof/lockstat")
    listing = ", ".join(map(str, sorted(found)))
    if node is not None and node not in found:
        raise UsageError(f"{path} has no lock log of node {node}; choose from {listing}")
    printing = found[min(found) if node is None else node]
    if printing.problem:
        raise UsageError(f"{printing.problem}; save the log again")
    if node is None and len(found) > 1:
        output.warn(f"this is node {min(found)}; choose from {listing} with --node N")
    if not printing.log.end:
        _drop_repeats(printing.log, path)
    _demangle(printing.log)
    return printing.log
