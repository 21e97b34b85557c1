"""The statistics of timed comparisons. A boot is one observation, however many calls it timed.

The test is Wilcoxon and Mann-Whitney's rank sum, corrected for the number of rows by Westfall and
Young's step-down method, which deals the boots out to the two sides in every other way. A boot
keeps all its rows as it is dealt, so noise that rows share costs no more than one row's would.
Boots that ran in pairs are set against their partner, and change sides only within their pair.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, product
from math import comb, floor, nan, sqrt
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from legoprof.compare.model import Sample

Floats = NDArray[np.float64]
Change = tuple[float | None, tuple[float, float] | None]  # a fraction, and its 95% interval
DEALS = 20_000  # if there are more ways to deal the boots, this many are drawn
_ROWS_AT_ONCE = 128
_Z95 = float(stats.norm.ppf(0.975))
_ROUNDING = 1e-9


@lru_cache(maxsize=None)
def _median_depth(count: int) -> int:
    return int(stats.binom.ppf(0.025, count, 0.5))


def sample(values: Sequence[float]) -> Sample:
    """The median, and from six values on its interval from order statistics."""
    ordered = sorted(values)
    depth = _median_depth(len(ordered))
    return Sample(values, median(ordered), (ordered[depth - 1], ordered[-depth]) if depth else None)


def _spread(count_a: int, count_b: int) -> float:
    return sqrt(count_a * count_b * (count_a + count_b + 1) / 12)


def _paired_spread(pairs: int) -> float:
    return sqrt(pairs * (pairs + 1) * (2 * pairs + 1) / 24)


def _middle(changes: Floats, spread: float) -> Change:
    ordered = np.sort(changes, axis=None)
    depth = floor(len(ordered) / 2 - _Z95 * spread + 0.5)
    interval = (float(ordered[depth - 1]), float(ordered[-depth])) if depth > 0 else None
    return float(np.median(ordered)), interval


def change(a: Sequence[float], b: Sequence[float]) -> Change:
    """Hodges and Lehmann's estimate, the median change over all pairs, and its 95% interval."""
    if min(*a, *b) > 0:
        pairs = np.array(b)[:, None] / np.array(a) - 1.0
    elif base := abs(median(a)):
        pairs = (np.array(b)[:, None] - np.array(a)) / base
    else:
        return (None if median(b) else 0.0), (None if any(a) or any(b) else (0.0, 0.0))
    return _middle(pairs, _spread(len(a), len(b)))


def paired_change(a: Sequence[float], b: Sequence[float]) -> Change:
    """The same for boots in pairs: the median over the means of any two pairs' changes."""
    if min(*a, *b) <= 0:
        return change(a, b)
    ratios = np.array(b) / np.array(a)
    means = np.sqrt(np.outer(ratios, ratios))[np.triu_indices(len(a))]
    return _middle(means - 1.0, _paired_spread(len(a)))


@lru_cache(maxsize=4)
def _deals(count_a: int, count_b: int) -> Floats:
    """A column for each deal, with 1 for the boots that side B gets. The true deal is in it."""
    count = count_a + count_b
    if comb(count, count_b) <= DEALS:
        chosen = np.array(list(combinations(range(count), count_b)))
    else:
        # A fixed seed: the same logs always get the same verdicts.
        chosen = np.random.default_rng(0).random((DEALS, count)).argsort(axis=1)[:, :count_b]
        chosen[0] = range(count_a, count)
    deals = np.zeros((len(chosen), count))
    np.put_along_axis(deals, chosen, 1.0, axis=1)
    return deals.T


@lru_cache(maxsize=4)
def _swaps(pairs: int) -> Floats:
    """A column for each deal, with -1 for the pairs whose boots change sides, and 1 elsewhere."""
    if 2 ** pairs <= DEALS:
        return np.array(list(product((1.0, -1.0), repeat=pairs))).T
    swaps: Floats = np.random.default_rng(0).choice((1.0, -1.0), (pairs, DEALS))
    swaps[:, 0] = 1
    return swaps


def _step_down(scores: Floats, deals: Floats, observed: Floats, best: Floats,
               alone: Sequence[float]) -> list[tuple[float, float]]:
    """`best` is the score of a row whose sides are wholly apart, and `alone` its uncorrected p."""
    # From the weakest row up, set each against the strongest among itself and the weaker ones.
    order = np.argsort(observed, kind="stable")
    strongest = np.zeros(deals.shape[1])
    p = np.ones(len(scores))
    for start in range(0, len(order), _ROWS_AT_ONCE):
        part = order[start:start + _ROWS_AT_ONCE]
        for row, dealt in zip(part, np.abs(scores[part] @ deals)):
            np.maximum(strongest, dealt, out=strongest)
            p[row] = np.count_nonzero(strongest >= observed[row] - _ROUNDING) / len(strongest)
    p[order[::-1]] = np.maximum.accumulate(p[order[::-1]])
    least = 1 - np.searchsorted(np.sort(strongest), best - _ROUNDING) / len(strongest)
    return [(min(max(float(found), bound), 1.0), min(max(float(lowest), bound), 1.0))
            for found, lowest, bound in zip(p, least, alone)]


def _rank_sum(values: Floats, count_a: int) -> list[tuple[float, float]]:
    present = ~np.isnan(values)
    in_a, in_b = present[:, :count_a].sum(axis=1), present[:, count_a:].sum(axis=1)
    spread = np.array([_spread(*counts) for counts in zip(in_a, in_b)])
    ranks = stats.rankdata(np.where(present, values, np.inf), axis=1)
    scores = np.where(present, ranks - ((in_a + in_b + 1) / 2)[:, None], 0) / spread[:, None]
    return _step_down(scores, _deals(count_a, values.shape[1] - count_a),
                      np.abs(scores[:, count_a:].sum(axis=1)), in_a * in_b / 2 / spread,
                      [2 / comb(int(a + b), int(a)) for a, b in zip(in_a, in_b)])


def _paired_ranks(values: Floats, pairs: int) -> list[tuple[float, float]]:
    """Conover and Iman's paired test on ranks.

    Wilcoxon's signed ranks would give most weight to the pairs in which one boot met a busy host.
    """
    ranks = stats.rankdata(np.where(np.isnan(values), np.inf, values), axis=1)
    present = ~np.isnan(values[:, :pairs] + values[:, pairs:])
    steps = np.where(present, ranks[:, pairs:] - ranks[:, :pairs], 0)
    scores = steps / np.maximum(np.linalg.norm(steps, axis=1), _ROUNDING)[:, None]
    count = present.sum(axis=1)
    # With the sides wholly apart, n steps have a mean of n and a variance of n * n / 6.
    return _step_down(scores, _swaps(pairs), np.abs(scores.sum(axis=1)), np.sqrt(count * 6 / 7),
                      [2 / 2 ** int(n) for n in count])


def corrected_p(rows: Sequence[Sequence[float | None]], count_a: int,
                paired: bool = False) -> list[tuple[float, float]]:
    """For each row, its corrected two-sided p, and the least p that it could have had by itself.

    A row has a value, or None, for each boot: first side A's, then side B's.
    """
    values = np.array([[nan if value is None else value for value in row] for row in rows])
    return (_paired_ranks if paired else _rank_sum)(values, count_a)


def boots_needed(rows: int, alpha: float, paired: bool = False) -> int:
    """The boots a side from which one row among `rows` can get a verdict, whatever the others."""
    count = 2
    while 2 * max(rows, 1) / (2 ** count if paired else comb(2 * count, count)) > alpha:
        count += 1
    return count
