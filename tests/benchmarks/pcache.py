"""A pcache miss: against its floor, as the working set grows, and under the profilers."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from legoprof.bench.frame import Bench, Figure, kpctl, paired_ratio, series
from legoprof.cluster.options import MIB, RunOptions
from legoprof.logs import Boot, read_run

_SETTINGS = "set rpc.budget_ms=100 rpc.threads=1 rpc.send=32 rpc.reply=4096"
_PASS = re.compile(r"^pass (\d+): \d+ pages, (\d+) ns a page$", re.MULTILINE)
_MISS_HEAVY = "run scan 16M 8"


def _on_both(*verbs: str) -> list[str]:
    return [f"on {node} {kpctl(verb)}" for node in (0, 1) for verb in verbs]


def _switch(points: str, heatmap: str) -> list[str]:
    return _on_both(f"point all {points}", heatmap)


_OFF, _ON = _switch("off", "stop"), _switch("on", "start")


def _scans(bench: Bench, commands: Sequence[str],
           options: RunOptions = RunOptions()) -> tuple[Boot, list[float]]:
    """The boot's tables, and for each run of `scan` the median over its passes of ns a page."""
    out = bench.run(replace(options, bench=False, commands=commands,
                            files=[bench.kernel.parent / "usr/scan"])).out
    runs: list[list[int]] = []
    for number, ns in _PASS.findall((out / "stdout").read_text()):
        if number == "1":
            runs.append([])
        runs[-1].append(int(ns))
    return read_run(str(out)), [statistics.median(passes) for passes in runs]


def _against_floor(bench: Bench) -> Figure:
    rounds = ["bench floor", "bench rpc", "run scan 4M 15 cold"] * bench.repeats(10)
    boot, misses = _scans(bench, [_SETTINGS, *_OFF, *rounds])
    floors = [fault + call for fault, call in zip(series(boot, "floor", "page_fault", "p50"),
                                                  series(boot, "rpc", "s32-r4096-t1", "p50"))]
    return paired_ratio("miss, no eviction / (page fault + RPC 32/4096)", zip(misses, floors),
                        at_most=1.5)


def _against_bare_mechanisms(bench: Bench) -> Iterator[Figure]:
    for fetch, target in (("direct", 1.1), ("one_sided", None)):
        boot, misses = _scans(bench, [*_on_both("all off"),
                                      *["bench floor", "run scan 32M 5"] * bench.repeats(10)],
                              RunOptions(append=f"pcache.fetch={fetch}"))
        floors = [fault + trip for fault, trip in zip(series(boot, "floor", "page_fault", "p50"),
                                                      series(boot, "floor", "shm_page", "p50"))]
        yield paired_ratio(f"miss with eviction / (bare fault + bare round trip): {fetch}",
                           zip(misses, floors), at_most=target)


def _against_working_set(bench: Bench) -> Iterator[Figure]:
    sizes = ["run scan 10M 40", "run scan 102M 5", "run scan 1G 3"]
    _, costs = _scans(bench, [*_OFF, *sizes * bench.repeats(3)],
                      RunOptions(pcache=2 * MIB, memory=1100 * MIB))
    small, middle, large = costs[0::3], costs[1::3], costs[2::3]
    yield paired_ratio("miss at 102 MiB / at 10 MiB", zip(middle, small), at_most=1.15)
    yield paired_ratio("miss at 1 GiB / at 102 MiB", zip(large, middle), at_most=1.15)


def _under_profilers(bench: Bench) -> Iterator[Figure]:
    for name, switch, target in (
            ("scan with points and heatmap / without", _ON, 1.10),
            ("with points alone", _switch("on", "stop"), None),
            ("with the heatmap alone", _switch("off", "start"), None),
            ("with the heatmap alone, at 1 kHz",
             [*_on_both("heatmap period 1000"), *_switch("off", "start")], None)):
        _, costs = _scans(bench, [*switch, _MISS_HEAVY, *_OFF, _MISS_HEAVY]
                          * bench.repeats(25 if target else 12))
        yield paired_ratio(name, zip(costs[0::2], costs[1::2]), at_most=target)
    _, costs = _scans(bench, [*_ON, _MISS_HEAVY, *_OFF, _MISS_HEAVY],
                      RunOptions(deterministic=True))
    yield Figure("what points and heatmap add to a miss", costs[0] - costs[1], "instr", at_most=150,
                 detail=f"{costs[0]:.0f} - {costs[1]:.0f} instructions")


def measure(bench: Bench) -> Iterator[Figure]:
    yield _against_floor(bench)
    yield from _against_bare_mechanisms(bench)
    yield from _against_working_set(bench)
    yield from _under_profilers(bench)
