"""Profile points, TLB shootdown and RPC against the bare mechanisms, and the idle cluster."""

import resource
import statistics
from collections.abc import Iterator

from legoprof.bench.frame import Bench, Figure, paired_ratio, series
from legoprof.cluster.options import RunOptions
from legoprof.logs import Boot

# Each round takes a floor and what is held to it within a second, so both see the same host.
_SETTINGS = "set tlb.budget_ms=150 rpc.budget_ms=150 rpc.threads=1,4 rpc.send=32"
_ROUND = ["bench overhead", "bench tlb", "bench floor", "bench rpc"]
_ROUNDS_IN_A_BOOT = 3
_IDLE_SECONDS = 8

_Cell = tuple[str, str, str]


def _ratio(name: str, boots: list[Boot], measured: _Cell, floor: _Cell, unit: str = "ns",
           at_most: float | None = None, at_least: float | None = None) -> Figure:
    pairs = [pair for boot in boots for pair in zip(series(boot, *measured), series(boot, *floor))]
    return paired_ratio(name, pairs, unit, at_most, at_least)


def _spread_between_boots(bench: Bench) -> Figure:
    latencies = [bench.boot(["bench tlb"]).value("tlb_pages", "1", "latency")
                 for _ in range(bench.repeats(7))]
    middle = statistics.median(latencies)
    return Figure("one-page shootdown, boot to boot",
                  100 * max(abs(each - middle) for each in latencies) / middle, "%", at_most=15,
                  detail=f"the furthest of {len(latencies)} boots from their median; "
                         f"{min(latencies):.0f} to {max(latencies):.0f} ns")


def _cpu_seconds(bench: Bench, command: str) -> float:
    def so_far() -> float:
        return sum(usage.ru_utime + usage.ru_stime for usage in map(
            resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))

    before = so_far()
    bench.boot([command])
    return so_far() - before


def _idle(bench: Bench) -> Figure:
    seconds = bench.repeats(_IDLE_SECONDS)
    extra = _cpu_seconds(bench, f"sleep {1000 * seconds}") - _cpu_seconds(bench, "sleep 0")
    return Figure("idle cluster, share of one core", 100 * max(extra, 0) / seconds, "%", at_most=10,
                  detail=f"CPU time of QEMU and the launcher that {seconds} idle seconds add")


def measure(bench: Bench) -> Iterator[Figure]:
    boots = [bench.boot([_SETTINGS, *_ROUND * _ROUNDS_IN_A_BOOT]) for _ in range(bench.repeats(5))]
    yield _ratio("point on / two clock reads", boots, ("overhead", "point_on", "p50"),
                 ("overhead", "clock_pair", "p50"), at_most=2.2)
    # Equal code differs in time by noise alone, so the instructions are what is judged.
    point_off, flag_test = ("overhead", "point_off", "p50"), ("overhead", "flag_test", "p50")
    counted = bench.boot(["bench overhead"], RunOptions(deterministic=True))
    # Whole instructions: the rest is a 256th of the loop around the probes.
    yield paired_ratio("point off / one flag test, in instructions",
                       [(int(counted.value(*point_off)), int(counted.value(*flag_test)))],
                       "instructions", at_most=1)
    yield _ratio("point off / one flag test, in time", boots, point_off, flag_test)
    yield _ratio("one-page shootdown / IPI round trip", boots, ("tlb_pages", "1", "latency"),
                 ("floor", "ipi", "p50"), at_most=1.25)
    yield _ratio("one-page shootdown / IPI with one invlpg", boots, ("tlb_pages", "1", "latency"),
                 ("floor", "ipi_invlpg", "p50"), at_most=1.1)
    yield _ratio("a bare IPI with one invlpg / without", boots, ("floor", "ipi_invlpg", "p50"),
                 ("floor", "ipi", "p50"))
    yield _spread_between_boots(bench)
    yield _ratio("RPC 32/4 / flag round trip", boots, ("rpc", "s32-r4-t1", "p50"),
                 ("floor", "shm_small", "p50"), at_most=2.5)
    yield _ratio("RPC 32/4096 / round trip with a page", boots, ("rpc", "s32-r4096-t1", "p50"),
                 ("floor", "shm_page", "p50"), at_most=1.3)
    yield _ratio("RPC 32/4, 4 threads / 1 thread", boots, ("rpc", "s32-r4-t4", "calls_per_s"),
                 ("rpc", "s32-r4-t1", "calls_per_s"), "calls/s", at_least=0.5)
    yield _idle(bench)
