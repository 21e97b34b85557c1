"""Gives a function, a stack or a lock one name in every boot, however it was compiled or ranked."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from legoprof import names
from legoprof.logs.model import PERCENT, NodeLog, Row, Table

_LOCK_TABLES = ("lockstat", "lock_owners", "contention")
# For each table that lists only what occurred: finds the symbols in a case.
_SYMBOLS = {name: re.compile(pattern) for tables, pattern in (
    (("heatmap", "heatmap_percpu", "pcache_functions", "pcache_mappings", "pcache_sets"), ".+"),
    (("pcache_phase_counts", "pcache_phase_functions", "pcache_phase_mappings",
      "pcache_phase_sets"), "(?<=: ).+"),
    (("heatmap_addresses",), r"^.+(?=\+0x)"),
    (("stacks", "trace_me", "process_heatmap", "process_misses", "process_syscalls"),
     "(?<=;)[^;]+"),
    (_LOCK_TABLES, r"(?<=^\[in ).+(?=\] \S+$)|^(?!\[in ).+(?= \S+$)"),
) for name in tables}
# A mapping's address, the size of a part of the program, and a hot instruction's address.
_PLACE = re.compile(r"(?<=\])@0x[0-9a-f]+\+[0-9]+K$|^[0-9a-f]{16} ")
_PROGRAM = re.compile(r"('?)/?(.+?)\1(?: |$)")
_THREAD_NAME_LENGTH = 23
_NOT_SHOWN = re.compile(r"Not shown: ([0-9]{1,20}) ")


def lists_what_occurred(table: str) -> bool:
    """If so, a row that it lacks is a row of zeros."""
    return table in _SYMBOLS


def adds_up(metric: str) -> bool:
    return not metric.endswith(("_avg", "_max"))


def common_names(boots: Iterable[Iterable[str]]) -> dict[str, str]:
    """For each symbol of each boot, the name to compare it under.

    Only a function with a namesake has its file in its name. Where one build has namesakes and
    another has none, nothing tells which is which, so they count together.
    """
    common: dict[str, str] = {}
    bare, with_namesake = set(), set()
    for symbols in boots:
        own = {symbol: names.identity(symbol) for symbol in symbols}
        known = set(own.values())
        filed = {names.without_file(name) for name in known if names.without_file(name) != name}
        bare |= known
        with_namesake |= filed & known
        common |= own
    bare -= with_namesake
    return {symbol: stem if (stem := names.without_file(name)) in bare else name
            for symbol, name in common.items()}


def program_threads(logs: Sequence[NodeLog]) -> dict[str, str]:
    """Two builds of a program often have two file names, and a thread starts with its file's."""
    ran = [{match[2][:_THREAD_NAME_LENGTH] for command in log.work.get("program", ())
            if (match := _PROGRAM.match(command))} for log in logs]
    everywhere = set.intersection(*ran) if ran else set()
    if any(len(own - everywhere) != 1 for own in ran):
        return {}
    return {(own - everywhere).pop(): "[program]" for own in ran}


def common_stack(stack: Sequence[str], common: dict[str, str],
                 threads: dict[str, str]) -> tuple[str, ...]:
    """It starts with its thread. A part that was split off a function is no callee of that."""
    return (threads.get(stack[0], stack[0]),
            *(common[frame] for caller, frame in zip(stack, stack[1:])
              if ".part." not in frame or ".part." in caller
              or common.get(caller) != common[frame]))


def _merge(case: str, rows: Sequence[Row]) -> Row:
    values = {}
    for metric in dict.fromkeys(metric for row in rows for metric in row.values):
        parts = [row.values for row in rows if metric in row.values]
        if len(parts) == 1 or metric.endswith("_max"):
            values[metric] = max(part[metric] for part in parts)
        elif adds_up(metric):
            values[metric] = sum(part[metric] for part in parts)
        else:
            totals = [(part[metric.replace("_avg", "_total")], part[metric]) for part in parts]
            number = sum(round(total / mean) for total, mean in totals if mean)
            values[metric] = round(sum(total for total, _ in totals) / (number or 1))
    return Row(case, values)


def _regroup(table: Table, case_of: Callable[[Row], str]) -> Table:
    groups: dict[str, list[Row]] = {}
    for row in table.rows.values():
        groups.setdefault(case_of(row), []).append(row)
    return replace(table, rows={case: _merge(case, rows) for case, rows in groups.items()})


def align(tables: Sequence[Table], logs: Sequence[NodeLog] = ()) -> Sequence[Table]:
    """Takes one node's table of one name from each boot. Rows of one function are added up."""
    if not tables or not lists_what_occurred(tables[0].name):
        return tables
    symbols = _SYMBOLS[tables[0].name]

    def text(row: Row) -> str:
        return _PLACE.sub("", names.without_rank(row.case)).removesuffix(names.IN_KERNEL)

    common = common_names([symbol for row in table.rows.values()
                           for symbol in symbols.findall(text(row))] for table in tables)

    threads = program_threads(logs)

    def plain(row: Row) -> str:
        if tables[0].name in ("stacks", "trace_me"):
            return ";".join(common_stack(re.split(";+", text(row).rstrip(";")), common, threads))
        return symbols.sub(lambda match: common[match[0]], text(row))

    in_programs = {plain(row) for table in tables for row in table.rows.values()
                   if not row.in_kernel}
    return [_regroup(table, lambda row: plain(row) + names.IN_KERNEL * (
        row.in_kernel and plain(row) in in_programs)) for table in tables]


def most_unlisted(table: Table, metric: str) -> float:
    """The most that a row can have which the table left out, as it shows only its top."""
    counts = [row for row in table.rows.values() if row.values.get("nr")]
    if not counts:
        return 0
    last = min(counts, key=lambda row: row.values["nr"]).values
    hidden = [int(match[1]) for note in table.notes if (match := _NOT_SHOWN.match(note))]
    most = min(last["nr"], sum(hidden))
    return most * last[metric] / last["nr"] if table.units[metric] == PERCENT else most
