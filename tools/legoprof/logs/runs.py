"""Finds the boots in a log, a run folder or a folder of runs."""

import io
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import IO

from legoprof.errors import UsageError
from legoprof.logs import limits, messages, source
from legoprof.logs.budget import Budget
from legoprof.logs.left_out import require_option
from legoprof.logs.model import Boot, NodeLog
from legoprof.logs.node_reader import FORMAT_VERSION, HINTS, NodeReader
from legoprof.nodes import PROCESSOR

_LOG_FILE = re.compile(r"(?!\.)(?:[^.]+|.*\.(?:log|txt|out|dmesg|gz|xz|bz2|[0-9]+))", re.I)


def _natural(name: str) -> list[str | int]:
    """A sort key that puts boot2 before boot10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]


def _boot(label: str, logs: list[NodeLog]) -> Boot:
    logs = sorted(logs, key=lambda log: (log.name != PROCESSOR, _natural(log.name)))
    return Boot(label, {log.name: log for log in logs})


def _read_stream(stream: IO[bytes], label: str, node: str, budget: Budget) -> list[Boot]:
    readers = messages.deal(source.blocks(stream, label), node,
                            lambda name: NodeReader(name, label, budget), HINTS)
    groups: list[list[NodeLog]] = []
    for log in sorted((log for reader in readers.values() for log in reader.finish()),
                      key=lambda log: log.line):
        if not groups or any(other.name == log.name for other in groups[-1]):
            groups.append([])
        groups[-1].append(log)
    return [_boot(label, group) for group in groups]


def _read_file(path: Path, budget: Budget) -> list[Boot]:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limits.MAX_LOG_BYTES:
                raise source.too_large(str(path))
            return _read_stream(stream, str(path), messages.node_of(path) or PROCESSOR, budget)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}; give a log file, or a folder "
                         "made by `legoprof run --out DIR`") from None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=lambda path: _natural(path.name))
    except OSError as error:
        raise UsageError(f"cannot list {folder}: {error.strerror}") from None


def _read_run_folder(folder: Path, budget: Budget) -> list[Boot] | None:
    """None if the folder has no node's log."""
    files: dict[str, Path] = {}
    for path in _entries(folder):
        if (node := messages.node_of(path)) and path.is_file():
            files.setdefault(node, path)
    if not files:
        return None
    return [_boot(str(folder), [log for part in parts if part for log in part.nodes.values()])
            for parts in zip_longest(*(_read_file(path, budget) for path in files.values()))]


def _never_booted(folder: Path) -> Boot:
    """A run folder whose logs hold nothing."""
    log = NodeLog(PROCESSOR, str(folder), 1, {"log format": FORMAT_VERSION})
    return _boot(str(folder), [log])


def _read_folder(folder: Path, budget: Budget, skipped: list[str],
                 wanted: Callable[[Boot], bool]) -> list[Boot]:
    boots = _read_run_folder(folder, budget)
    if boots is not None:
        return boots
    boots = []
    for path in _entries(folder):
        found = None
        if path.is_dir() and not path.name.startswith("."):
            found = _read_run_folder(path, budget)
            found = [_never_booted(path)] if found == [] else found
        elif path.is_file() and _LOG_FILE.fullmatch(path.name):
            found = _read_file(path, budget)
        if found is not None and not any(map(wanted, found)):
            skipped.append(str(path))
        boots += found or []
        if len(boots) > limits.MAX_BOOTS:
            raise UsageError(f"{folder} has more than {limits.MAX_BOOTS} boots, the limit for "
                             "one input; give a folder with fewer")
    return boots


def _has_tables(boot: Boot) -> bool:
    return any(log.printings or log.problems for log in boot.nodes.values())


def _has_tables_or_failed(boot: Boot) -> bool:
    return _has_tables(boot) or any(log.failure for log in boot.nodes.values())


def _with_tables(boots: list[Boot], label: str, skipped: list[str],
                 wanted: Callable[[Boot], bool] = _has_tables) -> list[Boot]:
    kept = list(filter(wanted, boots))
    if any(map(_has_tables, kept)):
        skipped += [f"the boot at {boot.node().source}:{boot.node().line}" for boot in boots
                    if not wanted(boot) and boot.source not in skipped]
        return kept
    errors = [text for boot in boots for log in boot.nodes.values() for text in log.errors]
    if errors:
        raise UsageError(f"no table found in {label}; its kernel said {errors[0]!r}")
    require_option(boots, "PROFILING")
    raise UsageError(f"no table found in {label}; give a log with a TLB, RPC, points, heatmap or "
                     "`Report` table, or a folder made by `legoprof run --out DIR`")


def read_boots(path: str | Path, skipped: list[str] | None = None,
               keep_failed: bool = False) -> list[Boot]:
    """Every boot that has a table, in order; at least one. `skipped` gets what had none.

    With `keep_failed`, also those that failed before their first table.
    """
    wanted = _has_tables_or_failed if keep_failed else _has_tables
    skipped = [] if skipped is None else skipped
    label = str(path)
    if label == "-":
        label = "<stdin>"
        boots = _read_stream(sys.stdin.buffer, label, PROCESSOR, Budget())
    elif label and os.path.isdir(path):
        boots = _read_folder(Path(path), Budget(), skipped, wanted)
    else:
        boots = _read_file(Path(path), Budget())
    return _with_tables(boots, label, skipped, wanted)


def require_run_option(path: str, option: str) -> None:
    """Raises UsageError if the logs at `path` say that their kernel lacked the option."""
    boots: list[Boot] = []
    with suppress(UsageError):  # the caller has an error of its own to give
        if os.path.isdir(path):
            boots = _read_folder(Path(path), Budget(), [], _has_tables)
        elif path != "-" and os.path.isfile(path):
            boots = _read_file(Path(path), Budget())
    require_option(boots, option)


def read_run(path: str | Path) -> Boot:
    """The boot in a run folder or a log; the last, if there are several."""
    return read_boots(path)[-1]


def parse_text(text: str | bytes, label: str = "<text>") -> list[Boot]:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return _with_tables(_read_stream(io.BytesIO(data), label, PROCESSOR, Budget()), label, [])
