"""Finds each node's last lock log in a file or a run folder, bare or among other messages.

The counts of a printing include those of the ones before it, so printings are never added up.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from legoprof import names
from legoprof.errors import UsageError
from legoprof.locks.model import LockLog
from legoprof.logs import limits, messages, source
from legoprof.logs.budget import Budget
from legoprof.logs.node_reader import HINTS, NodeReader
from legoprof.logs.runs import require_run_option
from legoprof.logs.table_reader import TableReader
from legoprof.logs.tables.locks import LockstatReader
from legoprof.nodes import PROCESSOR, number_of
from legoprof.report import output, words

_HINTS = (*HINTS, "spin", "mutex", "SPIN", "MUTEX", "+0x")


class _LockLogFinder(NodeReader):
    """Keeps the last lock table. Rows outside any table are a bare log, as Nanos gives it."""

    def __init__(self, node: str, label: str) -> None:
        super().__init__(node, label, Budget())
        self._bare = LockstatReader(label, 0)
        self._printed: LockstatReader | None = None

    def feed(self, text: str, stamp: str | None, line: int) -> None:
        super().feed(text, stamp, line)
        if not isinstance(self._open, LockstatReader) and not self._printed:
            self._bare.line = line
            self._bare.feed(text)

    def table_kept(self, reader: TableReader) -> None:
        if isinstance(reader, LockstatReader):
            self._printed = reader

    def last(self) -> LockstatReader | None:
        headless = [problem for log in self.finish() for problem in log.problems
                    if problem.text.startswith("the lockstat table has lost its start")]
        last = self._printed or self._bare
        last.problems += [problem for problem in headless if problem.line > last.first_line]
        return last if self._printed or last.rows_read or last.problems else None


def _read_stream(stream: IO[bytes], label: str, node: str) -> dict[str, LockstatReader]:
    blank = True

    def blocks() -> Iterator[str]:
        nonlocal blank
        for block in source.blocks(stream, label):
            blank = blank and block.isspace()
            yield block

    finders = messages.deal(blocks(), node, lambda name: _LockLogFinder(name, label), _HINTS,
                            cut_long_lines=True)
    if blank:  # what /lockstat/log gives when no lock was contended
        return {node: LockstatReader(label, 0)}
    return {name: found for name, finder in finders.items() if (found := finder.last())}


def _files(path: Path) -> Iterator[tuple[Path, str]]:
    """Each log, and the node whose lines have no prefix in it."""
    is_folder = path.is_dir()
    for file in sorted(path.iterdir()) if is_folder else [path]:
        node = messages.node_of(file)
        if not is_folder or (node and file.stat().st_size):
            yield file, node or PROCESSOR


def _read_all(path: str) -> dict[str, LockstatReader]:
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
    if printing.problems:
        raise UsageError(f"{printing.problems[0]}; save the log again")
    if node is None and len(found) > 1:
        output.warn(f"this is node {min(found)}; choose from {listing} with --node N")
    if not printing.log.end:
        _drop_repeats(printing.log, path)
    _demangle(printing.log)
    return printing.log
