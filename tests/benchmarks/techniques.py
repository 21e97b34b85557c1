"""What each technique of the pcache does to a miss, on the simulated machine."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import replace

from legoprof.bench.frame import Bench, Figure, kpctl
from legoprof.cluster.options import MIB, RunOptions
from legoprof.logs import Boot, read_run
from legoprof.machine import costs

_PATTERNS = {"stride 1": "1", "stride 2": "2", "stride 10": "10", "stride -1": "1 1 1 backward",
             "four streams": "1 4"}
_DEPTH = 16


def _run(bench: Bench, options: RunOptions, command: str) -> tuple[Boot, float]:
    """The tables, and the median of the program's own times for a page."""
    name, *words = command.split()
    out = bench.run(replace(options, bench=False,
                            program=[str(bench.kernel.parent / "usr" / name), *words])).out
    times = re.findall(r"(\d+) ns (?:a page|each)", (out / "stdout").read_text())
    return read_run(str(out)), statistics.median([*map(int, times)] or [0])


def _instructions(bench: Bench) -> Iterator[Figure]:
    counted = RunOptions(deterministic=True, pcache=2 * MIB)
    for name, options, target in (
            ("clean miss with an eviction, through both nodes",
             replace(counted, commands=[kpctl("all off")]), 1800),
            ("with the default profilers on", counted, 1800),
            ("with those, and two copies", replace(counted, append="pcache.fetch=copy"), None),
            ("with those, one-sided", replace(counted, append="pcache.fetch=one_sided"), None)):
        yield Figure(name, _run(bench, options, "scan 8M 5")[1], "instr", target)


def _prefetch(bench: Bench, machine: RunOptions) -> Iterator[Figure]:
    ahead = replace(machine, prefetch=_DEPTH)
    for name, words in _PATTERNS.items():
        (without, before), (with_it, after) = (_run(bench, options, f"stride 64M {words}")
                                               for options in (machine, ahead))
        left, misses = (max(each.table("pcache_mappings").column("nr").values())
                        for each in (with_it, without))
        yield Figure(f"misses left with prefetch: {name}", 100 * left / misses, "%", 10,
                     detail=f"{left:.0f} of {misses:.0f}; {after:.0f} / {before:.0f} ns a page")
    traffic = [sum(_run(bench, options, "random 8M")[0].table("pcache").column("nr")[name]
                   for name in ("bytes_sent", "bytes_received")) for options in (machine, ahead)]
    yield Figure("traffic that prefetch adds to random", 100 * traffic[1] / traffic[0] - 100, "%",
                 at_most=3)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _instructions(bench)
    machine = RunOptions(machine=costs.load("legoos"), pcache=2 * MIB)
    for mode in ("background", "piggyback", "wait"):
        dirty, clean = (_run(bench, replace(machine, append=f"pcache.write_back={mode}"),
                             f"scan 8M 5 {kind}")[1] for kind in ("write", "read"))
        yield Figure(f"dirty miss / clean miss: {mode}", dirty / clean,
                     at_most=1.1 if mode == "background" else None,
                     detail=f"{dirty:.0f} / {clean:.0f} ns")
    yield from _prefetch(bench, machine)
    for batch, target in ((32, 1 / 8), (1, None)):
        counts = _run(bench, replace(machine, append=f"pcache.shootdown_batch={batch}"),
                      "hashtable 4 50000")[0].table("pcache").column("nr")
        yield Figure(f"IPIs for each eviction, four threads, batches of {batch}",
                     counts["shootdown_ipis"] / counts["evictions"], at_most=target)
    slow = replace(machine, cpus=1, link_delay=20_000)
    for name, options, target in (("eight threads on one CPU, 20 us link / one thread", slow, 5),
                                  ("with rpc.yield=0", replace(slow, append="rpc.yield=0"), None)):
        one, eight = (_run(bench, options, f"stride 32M 1 1 {threads}")[1] for threads in (1, 8))
        yield Figure(name, one / eight, at_least=target,
                     detail=f"{one:.0f} / {eight:.0f} ns a page")
