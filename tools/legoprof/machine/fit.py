"""Finds the costs at which the simulated kernel gives the measured rows.

A boot is too slow to search with, so the search runs on a rough formula for each row. Each result
is then booted, and the formula corrected by what it got wrong, until the costs stay put. Only
booted rows are ever reported.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from legoprof.logs import Boot
from legoprof.machine.costs import BANDWIDTH, MEANINGS, limits_of
from legoprof.machine.rows import Case, Measurements

Costs = dict[str, float]
Vector = NDArray[np.float64]

# For a cost that the rows cannot tell. Where two cannot be told apart, the later one is assumed.
ASSUMED = {
    "instruction": (0.2, "two instructions a cycle at 2.5 GHz"),
    BANDWIDTH: (100.0, "a 100 Gb/s link"),
    "link_latency": (800.0, "about that of RDMA"),
    "ipi_deliver": (1200.0, "about LegoOS's"),
    "ipi_send": (220.0, "about LegoOS's"),
    "invlpg": (85.0, "about LegoOS's"),
    "full_flush": (100.0, "a reload of CR3"),
    "link_reply": (10.0, "too small to hold up any row"),
    "link_request": (10.0, "too small to hold up any row"),
    "fault": (400.0, "1000 cycles; a log with `bench floor` would tell"),
}
_FREE_MACHINE = dict.fromkeys(MEANINGS, 0.0) | {"instruction": 1.0}
_MOST_BOOTS = 6
_STARTS = 12
_SETTLED = 0.002  # of each cost
_ROUNDING_NS = 200  # added to a row in its error, so that the last digit of a short one is no law
_PULL = 1e-5  # towards the assumed costs, which only matters where the rows are silent
_NOTICEABLE = 0.01  # an error in one row


@dataclass(frozen=True)
class Fit:
    costs: Costs
    assumed: list[str]
    simulated: dict[Case, float]


class _Formula:
    """Rough times of the rows. The code's lengths are from a boot with no other costs."""

    def __init__(self, cases: Collection[Case], free: Boot) -> None:
        self._cases = cases
        self._code = {case: case.row_in(free).values[case.metric] for case in cases}
        # What a caller does between two calls.
        self._pause = {case: max(1e9 * case.call[2] / row.values["calls_per_s"]
                                 - row.values["avg"], 0.0)
                       for case in cases if case.table == "rpc" for row in [case.row_in(free)]}

    def _time(self, case: Case, cost: Costs) -> float:
        code = self._code[case] * cost["instruction"]
        if case.table == "floor":
            return code + cost["fault"]
        if case.table == "tlb_pages":
            return code + cost["ipi_send"] + cost["ipi_deliver"] + int(case.name) * cost["invlpg"]
        if case.table == "tlb_cpus":
            cpus = int(case.name)
            return code + cpus * cost["ipi_send"] + (
                cost["ipi_deliver"] + cost["full_flush"] if cpus else 0)
        send, reply, threads = case.call
        out = cost["link_request"] + send * 8 / cost[BANDWIDTH]
        back = cost["link_reply"] + reply * 8 / cost[BANDWIDTH]
        alone = self._code.get(Case("rpc", f"s{send}-r{reply}-t1", case.metric), self._code[case])
        return max(alone * cost["instruction"] + out + back + 2 * cost["link_latency"], code,
                   threads * max(out, back) - self._pause[case] * cost["instruction"])

    def times(self, costs: Costs) -> Vector:
        return np.array([self._time(case, costs) for case in self._cases])


def _search(errors: Callable[[Costs], Vector], free: list[str], start: Costs,
            tries: int) -> Costs:
    """The best of several starts: a row that a queue bounds has no slope until it is bounded."""
    if not free:
        return start
    sizes = np.array([ASSUMED[key][0] for key in free])
    low, high = np.array([limits_of(key) for key in free]).T
    random = np.random.default_rng(1)

    def costs_at(point: Vector) -> Costs:
        return start | dict(zip(free, map(float, point)))

    def residuals(point: Vector) -> Vector:
        return np.concatenate([errors(costs_at(point)), _PULL * np.arcsinh(point / sizes - 1)])

    first = np.array([start[key] for key in free])
    spread = np.array([3.0 if key in ("link_request", "link_reply") else 0.0 for key in free])
    starts = [first, *(first * 10 ** (spread * random.random(len(free))) for _ in range(tries - 1))]
    results = [least_squares(residuals, np.clip(point, low, high), bounds=(low, high),
                             x_scale="jac") for point in starts]
    return costs_at(min(results, key=lambda result: float(result.cost)).x)


def _told(errors: Callable[[Costs], Vector], candidates: list[str],
          costs: Costs) -> tuple[list[str], Costs]:
    """Assumes each cost that the others can make up for, at half its value and at the assumed."""
    told = list(candidates)
    for key in reversed(candidates):
        others = [other for other in told if other != key]
        bearable = np.sum(errors(costs) ** 2) + _NOTICEABLE ** 2
        for value in (max(costs[key] / 2, limits_of(key)[0]), ASSUMED[key][0]):
            without = _search(errors, others, costs | {key: value}, 1)
            if np.sum(errors(without) ** 2) > bearable:
                break
        else:
            told, costs = others, without
    return told, costs


def fit(measured: Measurements, used: Collection[Case],
        boot: Callable[[Mapping[str, float]], Boot]) -> Fit:
    """Fits to the `used` rows. The result has a simulated time for every measured one."""
    formula = _Formula(used, boot(_FREE_MACHINE | {BANDWIDTH: 0.0}))
    wanted = np.array([measured.times[case] for case in used])
    correction = np.zeros(len(used))

    def errors(costs: Costs) -> Vector:
        return np.asarray((formula.times(costs) + correction - wanted) / (wanted + _ROUNDING_NS))

    assumed = {key: value for key, (value, _) in ASSUMED.items()}
    candidates = [key for key in ASSUMED if measured.own_code or key != "instruction"]
    costs = _search(errors, candidates, assumed, _STARTS)
    results = []
    for _ in range(_MOST_BOOTS):
        told, costs = _told(errors, candidates, costs)
        costs = {key: round(costs[key], 3) for key in MEANINGS}
        booted = boot(costs)
        times = {case: case.row_in(booted).values[case.metric] for case in measured.times}
        correction = np.array([times[case] for case in used]) - formula.times(costs)
        results.append((float(np.sum(errors(costs) ** 2)),
                        Fit(costs, [key for key in MEANINGS if key not in told], times)))
        before, costs = costs, _search(errors, candidates, costs, 1)
        if all(abs(costs[key] - before[key]) <= _SETTLED * before[key] + (
                0 if key in ("instruction", BANDWIDTH) else 0.5) for key in told):
            break
    return min(results, key=lambda result: result[0])[1]
