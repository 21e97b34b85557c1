"""What stack sampling at 1 kHz costs a CPU-bound workload, in time and in instructions."""

from collections.abc import Iterator

from legoprof.bench.frame import Bench, Figure, kpctl, paired_ratio, series
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError


def _rounds(bench: Bench, options: RunOptions, work: int, rounds: int) -> list[list[float]]:
    """The workload's times with every profiler paused, with sampling off, and with it on."""
    load = f"load work {work}"
    one_round = [kpctl("pause"), load, kpctl("resume"), load,
                 kpctl("opstart"), load, kpctl("opstop")]
    boot = bench.boot([kpctl("stop"), kpctl("optimer all on"), load, *one_round * rounds],
                      options)
    times = series(boot, "work", "work", "time")[-3 * rounds:]
    taken = int(boot.table("stacks").facts["taken"])
    if taken < sum(times[2::3]) / 1e6 / 2:
        raise RunError(f"only {taken} samples were taken, under half of 1 kHz; the host is too "
                       "busy to measure on")
    return [times[kind::3] for kind in range(3)]


def measure(bench: Bench) -> Iterator[Figure]:
    boots = [_rounds(bench, RunOptions(cpus=1, memory_nodes=0), 3500, bench.repeats(16))
             for _ in range(1 if bench.quick else 2)]
    paused, off, on = ([time for boot in boots for time in boot[kind]] for kind in range(3))
    yield paired_ratio("sampling at 1 kHz / off, in time", zip(on, off), at_most=1.03)
    yield paired_ratio("sampling off / all paused, in time", zip(off, paused))
    paused, off, on = _rounds(bench, RunOptions(cpus=1, deterministic=True), 8000, 2)
    yield paired_ratio("sampling at 1 kHz / off, in instructions", zip(on, off), "instructions",
                       at_most=1.01)
    yield paired_ratio("sampling off / all paused, in instructions", zip(off, paused),
                       "instructions", at_most=1.0001)
