"""Gives each row that two sets of boots share its change and its verdict."""

import math
from collections.abc import Sequence
from statistics import median

from legoprof.compare import context, lineup
from legoprof.compare.model import (DEFAULT_THRESHOLD, Comparison, Line, Sample, Settings, Side,
                                    Verdict)
from legoprof.errors import UsageError
from legoprof.logs.model import INSTRUCTIONS, RATE_UNITS, Boot

TICK_ALLOWANCE = 0.01
_ROUNDING = 1e-12


def _unit(a: Side, b: Side) -> str:
    kinds = {boot.unit: boot.source for boot in (*a.boots, *b.boots)}
    if len(kinds) > 1:
        counted = kinds.pop(INSTRUCTIONS)
        raise UsageError(f"{counted} is a deterministic run, in instructions, and "
                         f"{kinds.popitem()[1]} is a timed one; they cannot be compared, so run "
                         "both with --deterministic or both without")
    return kinds.popitem()[0]


def _counted_line(key: lineup.Key, a: Sequence[float], b: Sequence[float]) -> Line:
    before, after = median(a), median(b)
    change = (after - before) / abs(before) if before else None if after else 0.0
    return Line(*key, Sample(a, before, None), Sample(b, after, None), change, None)


def _timed_line(key: lineup.Key, a: Sequence[float], b: Sequence[float],
                pairs: Sequence[tuple[float, float]]) -> Line:
    from legoprof.compare import stats

    change = (stats.paired_change([x for x, _ in pairs], [y for _, y in pairs]) if pairs
              else stats.change(a, b))
    return Line(*key, stats.sample(a), stats.sample(b), *change)


def _real_change(line: Line, threshold: float) -> Verdict:
    if not line.worsening or abs(line.worsening) < threshold - _ROUNDING:
        return Verdict.SAME
    return Verdict.REGRESSION if line.worsening > 0 else Verdict.IMPROVEMENT


def _judge_counted(line: Line, threshold: float) -> Verdict:
    a, b = line.a.values, line.b.values
    if len({*a, *b}) > 1 and min(a) <= max(b) and min(b) <= max(a):
        return Verdict.UNCLEAR
    return _real_change(line, threshold)


def _excuse_ticks(lines: Sequence[Line]) -> None:
    """A mean includes the timer ticks that fall into its case, and any earlier change moves those.

    So a small change of a mean counts only if the row's median, where it has one, moved too.
    """
    medians = {(line.node, line.table, line.case): line for line in lines if line.metric == "p50"}
    for line in lines:
        middle = medians.get((line.node, line.table, line.case))
        if line.metric == "avg" and middle and middle.verdict is not line.verdict \
                and abs(line.worsening) < TICK_ALLOWANCE:
            line.verdict = Verdict.SAME


def _judge_timed(comparison: Comparison, judged: list[tuple[Line, lineup.Series]]) -> None:
    from legoprof.compare import stats

    comparison.boots_needed = stats.boots_needed(len(judged), comparison.alpha, comparison.paired)
    results = stats.corrected_p([series.values for _, series in judged], len(comparison.a.boots),
                                comparison.paired)
    for (line, _), (p, least) in zip(judged, results):
        if p <= comparison.alpha:
            line.verdict = _real_change(line, comparison.threshold)
        elif least > comparison.alpha:
            line.verdict = Verdict.TOO_FEW
            continue
        elif line.interval and max(-line.interval[0], line.interval[1]) <= comparison.threshold:
            line.verdict = Verdict.SAME
        else:
            line.verdict = Verdict.UNCLEAR
        line.p = p


def _rank(line: Line) -> tuple[int, float]:
    by_size = line.verdict in (Verdict.IMPROVEMENT, Verdict.NOT_JUDGED)
    return list(Verdict).index(line.verdict), -(abs(line.worsening) if by_size else line.worsening)


def _check_choice(settings: Settings, found: dict[lineup.Key, lineup.Series],
                  boots: Sequence[Boot]) -> None:
    """A misspelt --table or --metric must not pass for a clean result."""
    tables = [table for boot in boots for _, table in boot.whole_tables()]
    for pattern in settings.tables:
        if not any(lineup.is_chosen(table.name, [pattern]) for table in tables):
            raise UsageError(f"no table matches {pattern!r}; choose from "
                             + ", ".join(dict.fromkeys(table.name for table in tables)))
    for metric in settings.metrics:
        if not any(key[3] == metric for key in found):
            known = (name for table in tables for name in table.units
                     if lineup.is_chosen(table.name, settings.tables))
            raise UsageError(f"no row has the metric {metric!r}; choose from "
                             + ", ".join(dict.fromkeys(known)))


def compare(a: Side, b: Side, settings: Settings = Settings()) -> Comparison:
    unit = _unit(a, b)
    if settings.paired and len(a.boots) != len(b.boots):
        raise UsageError(f"--paired needs as many boots in A as in B, and they have {len(a.boots)} "
                         f"and {len(b.boots)}; take out the boot with no partner, or drop --paired")
    counted = unit == INSTRUCTIONS
    threshold = settings.threshold
    if threshold is None:
        threshold = 0.0 if counted else DEFAULT_THRESHOLD
    comparison = Comparison(Side(a.label, a.boots), Side(b.label, b.boots), unit, settings.alpha,
                            threshold, settings.paired)
    context.describe(comparison)
    boots = [*a.boots, *b.boots]
    found = lineup.line_up(boots, settings)
    _check_choice(settings, found, boots)

    judged = []
    lonely: dict[tuple[str, str, str], Side] = {}
    for key, series in found.items():
        parts = series.values[:len(a.boots)], series.values[len(a.boots):]
        in_a, in_b = ([value for value in part if value is not None] for part in parts)
        if not in_a or not in_b:
            lonely[key[:3]] = comparison.a if in_a else comparison.b
            continue
        pairs = [(x, y) for x, y in zip(*parts)
                 if settings.paired and x is not None and y is not None]
        line = _counted_line(key, in_a, in_b) if counted else _timed_line(key, in_a, in_b, pairs)
        line.oversubscribed = series.oversubscribed
        line.worsening = (math.copysign(math.inf, line.b.median) if line.change is None
                          else line.change) * (-1 if line.unit in RATE_UNITS else 1)
        comparison.lines.append(line)
        if series.judged:
            judged.append((line, series))
    shared = {(line.node, line.table, line.case) for line in comparison.lines}
    for row, side in lonely.items():
        if row not in shared:
            side.only.append(row)

    if counted:
        for line, _ in judged:
            line.verdict = _judge_counted(line, threshold)
        if settings.threshold is None:
            _excuse_ticks(comparison.lines)
    elif judged:
        _judge_timed(comparison, judged)
    comparison.lines.sort(key=_rank)
    return comparison
