"""Gives each row that two sets of boots share its change and its verdict."""

import math
from collections.abc import Sequence
from statistics import median

from legoprof.compare import context, findings, lineup, parts, schedules, shares
from legoprof.compare.model import (DEFAULT_THRESHOLD, Comparison, Line, Sample, Settings, Side,
                                    Verdict)
from legoprof.errors import UsageError
from legoprof.exact import tables as exact_tables
from legoprof.logs.left_out import require_table
from legoprof.logs.model import INSTRUCTIONS, RATE_UNITS, Boot, Table

TICK_ALLOWANCE = 0.01
_ROUNDING = 1e-12


def _kind(boot: Boot) -> str:
    if boot.unit == INSTRUCTIONS:
        return "a deterministic run, in instructions"
    return "a simulated run, in ns" if boot.exact else "a timed run"


def _check_kinds(boots: Sequence[Boot]) -> None:
    for boot in boots:
        if _kind(boot) != _kind(boots[0]):
            raise UsageError(f"{boots[0].source} is {_kind(boots[0])}, and {boot.source} is "
                             f"{_kind(boot)}; they cannot be compared, so run both with "
                             "--deterministic, both with --machine, or both with neither")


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


def _up_to(sample: Sample, unlisted: float) -> Sample:
    """A function that was not among a table's top rows is known only to lie below them."""
    return Sample(sample.values, 0, (0, unlisted)) if unlisted and not sample.median else sample


def _real_change(line: Line, threshold: float) -> Verdict:
    if not line.worsening or abs(line.worsening) < threshold - _ROUNDING:
        return Verdict.SAME
    return Verdict.REGRESSION if line.worsening > 0 else Verdict.IMPROVEMENT


def _judge_counted(line: Line, threshold: float) -> Verdict:
    a, b = line.a.values, line.b.values
    if len({*a, *b}) > 1 and min(a) <= max(b) and min(b) <= max(a):
        return Verdict.UNCLEAR
    verdict = _real_change(line, threshold)
    return Verdict.UNCLEAR if line.within_spread and verdict is not Verdict.SAME else verdict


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


def _rank(line: Line) -> tuple[int, int, float]:
    """Among the rows with no verdict: shares that moved, then counts, then the other shares."""
    place = list(Verdict).index(line.verdict)
    if line.points is not None and line.verdict is Verdict.NOT_JUDGED:
        return place, 2 if line.within_noise or not line.points else 0, -abs(line.points)
    by_size = line.verdict in (Verdict.IMPROVEMENT, Verdict.NOT_JUDGED)
    return place, 1, -(abs(line.worsening) if by_size else line.worsening)


def _vanished(comparison: Comparison,
              found: dict[lineup.Key, lineup.Series]) -> list[tuple[str, str, str]]:
    """The rows that every boot of A would have had judged, and that B lacks.

    A row that B still lists, such as a point that no longer runs, is a count that fell to zero.
    """
    nr_a = len(comparison.a.boots)
    in_b: dict[tuple[str, str], list[Table]] = {}
    for boot in comparison.b.boots:
        for log, table in boot.whole_tables():
            in_b.setdefault((log.name, table.name), []).append(table)
    shared = {(line.node, line.table, line.case) for line in comparison.lines}
    judged = {key[:3] for key, series in found.items() if series.judged
              and any(value is not None for value in series.values[nr_a:])}
    gone = {}
    for (node, name, case, metric, _), series in found.items():
        row = node, name, case
        if series.judged and None not in series.values[:nr_a] and row not in judged:
            still_listed = any(metric in table.units and (row in shared or case in table.rows)
                               for table in in_b.get((node, name), ()))
            if not still_listed:
                gone[row] = True
    return list(gone)


def _check_choice(settings: Settings, found: dict[lineup.Key, lineup.Series],
                  boots: Sequence[Boot]) -> None:
    """A misspelt --table or --metric must not pass for a clean result."""
    tables = [table for boot in boots for _, table in boot.whole_tables()]
    for pattern in settings.tables:
        if not any(lineup.is_chosen(table.name, [pattern]) for table in tables):
            require_table(boots, pattern)
            raise UsageError(f"no table matches {pattern!r}; choose from "
                             + ", ".join(dict.fromkeys(table.name for table in tables)))
    for metric in settings.metrics:
        if not any(key[3] == metric for key in found):
            known = (name for table in tables for name in table.units
                     if lineup.is_chosen(table.name, settings.tables))
            raise UsageError(f"no row has the metric {metric!r}; choose from "
                             + ", ".join(dict.fromkeys(known)))


def _prepared(side: Side, settings: Settings) -> Side:
    if any(lineup.is_chosen(name, [pattern]) for pattern in settings.tables if pattern != "*"
           for name in exact_tables.NAMES):
        for boot in side.boots:
            exact_tables.attach(boot)
    boots, others = ([parts.with_all_programs(boot) for boot in each]
                     for each in (side.boots, schedules.of(side.boots)))
    return Side(side.label, boots, schedules=others)


def compare(a: Side, b: Side, settings: Settings = Settings()) -> Comparison:
    a, b = _prepared(a, settings), _prepared(b, settings)
    boots = [*a.boots, *b.boots]
    # A boot that failed early may not even have said what kind it is.
    telling = [boot for boot in boots if any(boot.whole_tables())] or boots
    _check_kinds(telling)
    if settings.paired and len(a.boots) != len(b.boots):
        raise UsageError(f"--paired needs as many boots in A as in B, and they have {len(a.boots)} "
                         f"and {len(b.boots)}; take out the boot with no partner, or drop --paired")
    counted = telling[0].exact
    threshold = settings.threshold
    if threshold is None:
        threshold = 0.0 if counted else DEFAULT_THRESHOLD
    comparison = Comparison(a, b, telling[0].unit, settings.alpha, threshold, settings.paired,
                            counted)
    context.describe(comparison)
    found = lineup.line_up(boots, settings)
    _check_choice(settings, found, boots)

    judged = []
    lonely: dict[tuple[str, str, str], Side] = {}
    for key, series in found.items():
        halves = series.values[:len(a.boots)], series.values[len(a.boots):]
        in_a, in_b = ([value for value in part if value is not None] for part in halves)
        if not in_a or not in_b:
            lonely[key[:3]] = comparison.a if in_a else comparison.b
            continue
        pairs = [(x, y) for x, y in zip(*halves)
                 if settings.paired and x is not None and y is not None]
        line = _counted_line(key, in_a, in_b) if counted else _timed_line(key, in_a, in_b, pairs)
        line.oversubscribed = series.oversubscribed
        line.a, line.b = (_up_to(sample, series.unlisted) for sample in (line.a, line.b))
        line.worsening = (math.copysign(math.inf, line.b.median) if line.change is None
                          else line.change) * (-1 if line.unit in RATE_UNITS else 1)
        comparison.lines.append(line)
        if series.judged:
            judged.append((line, series))
    shared = {(line.node, line.table, line.case) for line in comparison.lines}
    for row, side in lonely.items():
        if row not in shared:
            side.only.append(row)
    comparison.vanished = _vanished(comparison, found)
    shares.measure(comparison)

    if comparison.failures:
        for line, _ in judged:
            line.verdict = Verdict.TOO_FEW
    elif counted:
        schedules.mark_rows(comparison, settings)
        for line, _ in judged:
            line.verdict = _judge_counted(line, threshold)
        if settings.threshold is None:
            _excuse_ticks(comparison.lines)
    elif judged:
        _judge_timed(comparison, judged)
    comparison.lines.sort(key=_rank)
    findings.explain(comparison, settings)
    return comparison
