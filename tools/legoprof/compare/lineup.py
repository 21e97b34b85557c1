"""Lines up the rows of all boots, and decides from names and units which metrics are judged.

Judged: a table's typical times. Shown without a verdict: counts and shares, where neither way is
better (shares sum to 100, so one falls when another rises). Left out unless asked for: extremes
and tails, which one stray interrupt moves, and what only restates a typical time.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from legoprof.compare import functions
from legoprof.compare.model import Settings
from legoprof.errors import UsageError
from legoprof.logs.model import RATE_UNITS, TIME_UNITS, Boot, Row, Table

MAX_ROWS = 10_000
Key = tuple[str, str, str, str, str]  # node, table, case, metric, unit
_DRAWN = ("stacks", "trace_me")  # too many rows to list; the flame graph compares them
_TAIL = re.compile(r"min|max|p(?!50$)[\d.]+")
_BOUNDS = ("from", "to")  # of a histogram's bucket: they name the row, and measure nothing


@dataclass
class Series:
    values: list[float | None]  # one for each boot
    judged: bool
    oversubscribed: bool = False
    unlisted: float = 0  # the most that a 0 can stand for, from a table that shows only its top


def _metrics(table: Table, asked: Sequence[str]) -> dict[str, bool]:
    """The metrics to compare, and whether each is judged."""
    if asked:
        return {metric: True for metric in table.units if metric in asked}
    times = [metric for metric, unit in table.units.items() if unit in TIME_UNITS
             and metric not in _BOUNDS]
    parts = {metric: re.split(r"[_-]", metric.lower()) for metric in times}
    central = [metric for metric in times if not any(map(_TAIL.fullmatch, parts[metric]))]
    typical = [metric for metric in central if "total" not in parts[metric]] or central
    chosen = dict.fromkeys(typical or times, bool(typical))
    for metric, unit in table.units.items():
        restates = (metric == "n" or unit in RATE_UNITS) and typical
        if unit not in TIME_UNITS and not restates:
            chosen[metric] = False
    if "percent" in chosen:
        chosen.pop("nr", None)
    return chosen


def _is_luck(row: Row, metric: str, boot: Boot) -> bool:
    """Whether a time slice ends inside a call or between two; one counted boot cannot tell."""
    return row.shares_cpu and metric == "avg" and boot.exact


def is_chosen(table: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(fnmatchcase(table, pattern) for pattern in patterns)


def _tables(boots: Sequence[Boot], patterns: Sequence[str]) -> dict[tuple[str, str],
                                                                    dict[int, Table]]:
    """By node and name, then by the number of the boot."""
    found: dict[tuple[str, str], dict[int, Table]] = {}
    for index, boot in enumerate(boots):
        for node, table in boot.whole_tables():
            if is_chosen(table.name, patterns) and (patterns or table.name not in _DRAWN):
                found.setdefault((node.name, table.name), {})[index] = table
    return found


def _fill_zeros(found: dict[Key, Series], tables: dict[int, Table]) -> None:
    """Nothing happened in a function that a boot's table lacks."""
    for index, table in tables.items():
        unlisted = {metric: functions.most_unlisted(table, metric) for metric in table.units
                    if functions.adds_up(metric)}
        for (_, _, _, metric, _), series in found.items():
            if series.values[index] is None and metric in unlisted:
                series.values[index] = 0.0
                series.unlisted = max(series.unlisted, unlisted[metric])


def line_up(boots: Sequence[Boot], settings: Settings) -> dict[Key, Series]:
    everything: dict[Key, Series] = {}
    for (node, name), tables in _tables(boots, settings.tables).items():
        found: dict[Key, Series] = {}
        logs = [boots[index].nodes[node] for index in tables]
        for index, table in zip(tables, functions.align(list(tables.values()), logs)):
            for metric, judged in _metrics(table, settings.metrics).items():
                unit = table.units[metric]
                for row in table.rows.values():
                    never_ran = unit in TIME_UNITS and row.values.get("nr") == 0
                    left_out = _is_luck(row, metric, boots[index]) and not settings.metrics
                    if metric not in row.values or never_ran or left_out:
                        continue
                    key = node, name, row.case, metric, unit
                    if key not in found:
                        if len(everything) + len(found) == MAX_ROWS:
                            raise UsageError(f"more than {MAX_ROWS} rows to compare, which is the "
                                             "limit; choose some with --table or --metric")
                        ours = (name, row.case) != ("summary", "host_steal")
                        found[key] = Series([None] * len(boots), judged and ours)
                    found[key].values[index] = row.values[metric]
                    found[key].oversubscribed |= row.oversubscribed
        if functions.lists_what_occurred(name):
            _fill_zeros(found, tables)
        everything |= found
    return everything
