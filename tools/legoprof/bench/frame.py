"""What a group of speed targets works with: boots, their tables, and figures."""

import itertools
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from legoprof.cluster.launch import RunResult, run_cluster
from legoprof.cluster.options import RunOptions
from legoprof.logs import Boot, read_run


@dataclass(frozen=True)
class Figure:
    """A measured value beside its target. With no limit it is shown, but not judged."""

    name: str
    value: float
    unit: str = "x"
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""  # the numbers behind the value

    @property
    def met(self) -> bool | None:
        if self.at_most is None and self.at_least is None:
            return None
        return ((self.at_most is None or self.value <= self.at_most)
                and (self.at_least is None or self.value >= self.at_least))


def paired_ratio(name: str, pairs: Iterable[tuple[float, float]], unit: str = "ns",
                 at_most: float | None = None, at_least: float | None = None) -> Figure:
    """The median of measured / floor, over pairs that were each taken close together in time."""
    measured, floors = zip(*pairs)
    ratios = sorted(top / bottom for top, bottom in zip(measured, floors))
    detail = (f"{statistics.median(measured):.5g} / {statistics.median(floors):.5g} {unit}; "
              f"{len(ratios)} pairs, {ratios[0]:.2f} to {ratios[-1]:.2f}")
    return Figure(name, statistics.median(ratios), "x", at_most, at_least, detail)


def kpctl(words: str) -> str:
    return f"echo {words} > /prof/kpctl"


def series(boot: Boot, table: str, case: str, metric: str, node: str | None = None) -> list[float]:
    """One value from each time that a boot printed the table, oldest first."""
    boot.value(table, case, metric, node)  # raises if it is missing
    return [each.rows[case].values[metric] for each in boot.node(node).printings[table]
            if each.whole]


@dataclass
class Bench:
    kernel: Path
    accel: str
    scratch: Path  # removed afterwards
    quick: bool  # fewer repeats: enough to see that a group runs, not to quote
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def repeats(self, full: int) -> int:
        return max(2, full // 5) if self.quick else full

    def run(self, options: RunOptions) -> RunResult:
        """Boot quietly, with this run's kernel unless the options name one. It must succeed."""
        return run_cluster(replace(
            options, kernel=options.kernel or self.kernel, quiet=True,
            out=self.scratch / f"run{next(self._numbers)}",
            accel="tcg" if options.simulation else self.accel)).check()

    def boot(self, commands: Sequence[str], options: RunOptions = RunOptions()) -> Boot:
        """The tables of a boot that skips the boot benchmarks and runs these commands."""
        return read_run(str(self.run(replace(options, bench=False, commands=commands)).out))
