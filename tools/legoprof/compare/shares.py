"""How far each share moved, in percentage points, and whether the samples can tell."""

import math
from statistics import NormalDist

from legoprof.compare.model import Comparison, Line, Side
from legoprof.logs.model import PERCENT

# The tables whose shares are estimated from samples, and the fact that counts those.
_SAMPLED = {"heatmap": "samples", "stacks": "kept"}


def _sample_counts(side: Side) -> dict[tuple[str, str], float]:
    """By node and table, over all boots."""
    counts: dict[tuple[str, str], float] = {}
    for boot in side.boots:
        for node, table in boot.whole_tables():
            if table.name in _SAMPLED:
                key, total = (node.name, table.name), table.facts.get(_SAMPLED[table.name], "")
                counts[key] = counts.get(key, 0) + (int(total) if total.isdecimal() else 0)
    return counts


def _standard_error(line: Line, in_a: float, in_b: float) -> float:
    """Of the difference, in points, if both sides drew their samples from the same share."""
    if not in_a or not in_b:
        return math.inf
    share = (line.a.median * in_a + line.b.median * in_b) / (in_a + in_b)
    return math.sqrt(max(share * (100 - share), 0) * (1 / in_a + 1 / in_b))


def _boots_overlap(line: Line) -> bool:
    """Whether the boots of one side differ among themselves as much as the sides do."""
    if line.interval:
        return line.interval[0] <= 0 <= line.interval[1]
    return min(line.a.values) <= max(line.b.values) and min(line.b.values) <= max(line.a.values)


def measure(comparison: Comparison) -> None:
    """Fill in `points` and `within_noise`."""
    lines = [line for line in comparison.lines if line.unit == PERCENT]
    a, b = _sample_counts(comparison.a), _sample_counts(comparison.b)
    if comparison.exact:  # more boots only repeat the same samples
        a = {key: count / len(comparison.a.boots) for key, count in a.items()}
        b = {key: count / len(comparison.b.boots) for key, count in b.items()}
    sampled = sum(line.table in _SAMPLED for line in lines)
    errors = NormalDist().inv_cdf(1 - comparison.alpha / 2 / max(sampled, 1))
    for line in lines:
        line.points = round(line.b.median - line.a.median, 9)
        noise = 0.0
        if line.table in _SAMPLED:
            key = line.node, line.table
            noise = errors * _standard_error(line, a.get(key, 0), b.get(key, 0))
        noise += sum(side.interval[1] for side in (line.a, line.b)
                     if side.interval and not side.median)  # it may lie just below the top rows
        line.within_noise = bool(line.points) and (abs(line.points) <= noise
                                                   or _boots_overlap(line))
