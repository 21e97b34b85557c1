"""The statistics, against scipy where it has the same, and by seeded simulation elsewhere."""

import numpy as np
import pytest
import scipy.stats

from legoprof.compare import stats
from legoprof.compare.experiment import boot_order
from legoprof.compare.model import DEFAULT_ALPHA
from legoprof.compare.options import DEFAULT_BOOTS

ROWS = 100


def p_values(values, count_a=DEFAULT_BOOTS, paired=False):
    return np.array([p for p, _ in stats.corrected_p(values.tolist(), count_a, paired)])


@pytest.mark.parametrize("count_a, count_b", [(1, 1), (3, 7), (6, 6), (8, 5), (12, 12)])
def test_one_row_is_the_mann_whitney_test(count_a, count_b):
    dice = np.random.default_rng(count_a)
    for shift in (0, 0.5, 1, 3):
        a, b = dice.normal(0, 1, count_a), dice.normal(shift, 1, count_b)
        exact = scipy.stats.mannwhitneyu(a, b, method="exact").pvalue
        assert p_values(np.array([[*a, *b]]), count_a)[0] \
            == pytest.approx(exact, abs=0.01 if count_a == 12 else 1e-9)


def test_one_paired_row_is_a_permutation_test_of_the_ranks():
    values = np.random.default_rng(4).normal(np.repeat([0, 0.8], 9))
    ranks = scipy.stats.rankdata(values)
    exact = scipy.stats.permutation_test((ranks[:9], ranks[9:]), lambda a, b: sum(b - a),
                                         permutation_type="samples", vectorized=False).pvalue
    assert p_values(values[None, :], 9, paired=True)[0] == pytest.approx(exact)


@pytest.mark.parametrize("paired", [False, True])
def test_the_boots_that_are_said_to_be_needed_are_enough(paired):
    dice = np.random.default_rng(5)
    count = stats.boots_needed(160, DEFAULT_ALPHA, paired)
    assert count <= DEFAULT_BOOTS
    for _ in range(5):
        values = dice.random((160, 2 * count))
        values[0, count:] += 1
        assert p_values(values, count, paired)[0] <= DEFAULT_ALPHA


def test_rows_that_move_together_cost_one_test_and_others_cost_more():
    dice = np.random.default_rng(0)
    row = np.arange(12.0)
    assert p_values(np.tile(row, (ROWS, 1)), 6) == pytest.approx(2 / 924)
    assert 0.1 < p_values(np.vstack([row, dice.random((ROWS, 12))]), 6)[0] <= 101 * 2 / 924


def test_a_row_that_few_boots_have_cannot_be_sure():
    rare = [1.0, *[None] * 11, 2.0, 3.0, *[None] * 10]
    (p, least), (full, _) = stats.corrected_p([rare, list(range(24))], 12)
    assert p >= 2 / 3 and least >= 2 / 3 and full < 0.001


def test_boots_needed():
    # 2 of the 252 ways to split ten boots are as far apart as can be: 0.008.
    assert [stats.boots_needed(rows, 0.02) for rows in (1, 3, 100, 1000)] == [5, 6, 8, 10]


def independent(dice, order):
    return dice.lognormal(0, 0.1, (ROWS, len(order)))


def shared(dice, order):
    return dice.lognormal(0, 0.03, (ROWS, len(order))) * dice.lognormal(0, 0.2, len(order))


def loaded_half_the_time(dice, order):
    loaded = np.roll(np.arange(len(order)) < len(order) // 2, dice.integers(len(order)))
    return shared(dice, order) * np.where(loaded, dice.pareto(2, (ROWS, len(order))) + 1.5, 1)


def drifting_in_coarse_steps(dice, order):
    return np.round(10 * independent(dice, order) * np.linspace(1, 2, len(order)))


@pytest.mark.parametrize("noise, paired", [
    (independent, False), (independent, True), (shared, False), (loaded_half_the_time, False),
    (loaded_half_the_time, True), (drifting_in_coarse_steps, True)])
def test_false_alarms(noise, paired, monkeypatch):
    """With no correction, nearly every one of these comparisons would raise an alarm."""
    monkeypatch.setattr(stats, "DEALS", 2000)
    for name in ("_deals", "_swaps"):
        monkeypatch.setattr(stats, name, stats.lru_cache(getattr(stats, name).__wrapped__))
    dice = np.random.default_rng(1)
    trials, alarms = 200, 0
    for seed in range(trials):
        order = boot_order(DEFAULT_BOOTS, seed)
        by_side = sorted(range(len(order)), key=order.__getitem__)
        alarms += p_values(noise(dice, order)[:, by_side], paired=paired).min() <= DEFAULT_ALPHA
    assert alarms <= scipy.stats.binom.ppf(0.99, trials, DEFAULT_ALPHA)


@pytest.mark.parametrize("paired, drift", [(False, 1), (True, 1), (True, 1.5)])
def test_the_default_boots_find_ten_percent_under_four_percent_of_noise(paired, drift):
    dice = np.random.default_rng(2)
    found, strays = [], 0
    for _ in range(20):
        values = dice.lognormal(0, 0.025, (ROWS, 2 * DEFAULT_BOOTS))
        values *= dice.lognormal(0, 0.03, 2 * DEFAULT_BOOTS)
        values[:14, DEFAULT_BOOTS:] *= 1.1
        values *= np.tile(np.linspace(1, drift, DEFAULT_BOOTS), 2)
        sure = p_values(values, paired=paired) <= DEFAULT_ALPHA
        found.append(sure[:14].mean())
        strays += sure[14:].any()
    assert np.mean(found) > 0.8 and strays <= 2


def test_intervals_hold_the_truth_19_times_in_20():
    dice = np.random.default_rng(3)
    changes = medians = paired = 0
    for _ in range(1000):
        a, b = dice.lognormal(0, 0.3, (2, DEFAULT_BOOTS))
        low, high = stats.change(a, 1.1 * b)[1]
        changes += low <= 0.1 <= high
        low, high = stats.paired_change(a, 1.1 * b)[1]
        paired += low <= 0.1 <= high
        low, high = stats.sample(a).interval
        medians += low <= 1 <= high
    assert 935 <= changes <= 975 and 935 <= paired <= 975 and 935 <= medians <= 990


def test_changes_at_the_edges():
    assert stats.change([100], [110]) == (pytest.approx(0.1), None)
    assert stats.change([0, 0], [0, 0]) == (0, (0, 0))
    assert stats.change([0, 0], [5, 5]) == (None, None)
    assert stats.change([4, 4], [0, 0])[0] == -1


def test_the_order_of_boots_is_interleaved_and_random():
    order = boot_order(12, seed=5)
    assert order == boot_order(12, seed=5) != boot_order(12, seed=6)
    assert all({order[2 * i], order[2 * i + 1]} == {("a", i + 1), ("b", i + 1)} for i in range(12))
