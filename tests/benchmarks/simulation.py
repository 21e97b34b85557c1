"""The host time of simulated runs, against the last revision whose CPUs shared one counter.

That revision is built from git, and booted by this launcher. Times are of whole commands.
"""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace

from legoprof import layout
from legoprof.bench.frame import Bench, Figure, paired_ratio
from legoprof.cluster.options import RunOptions
from legoprof.compare import builds
from legoprof.machine import costs

_BASE = "88e2f21"
_CLOCKS = "tests/programs/clocks.c"
_PROGRAMS = (  # a name, the pcache, the command and its target
    ("one thread that only misses", 1 << 20, ["scan", "32M", "12"], 1.3),
    ("one thread, all local", 16 << 20, ["random", "4M", "20000000"], 1.3),
    ("four threads that compute", 16 << 20, [_CLOCKS, "compute", "4", "200000000"], 3.0),
    ("four threads that grow their heaps", 256 << 20, ["hashtable", "4", "400000"], 3.0),
    ("four threads that miss", 256 << 10, ["hashtable", "4", "20000"], 3.0),
)


def _seconds(bench: Bench, options: RunOptions) -> float:
    start = time.monotonic()
    bench.run(options)
    return time.monotonic() - start


def measure(bench: Bench) -> Iterator[Figure]:
    tree = layout.source_tree("this group")
    base = builds.build(builds.resolve(_BASE, tree), tree, None, bench.scratch / "base")
    legoos = costs.load("legoos")
    clocks = bench.scratch / "clocks"
    subprocess.run(["gcc", "-static", "-O2", "-pthread", "-o", clocks, tree / _CLOCKS], check=True,
                   timeout=120)
    for name, pcache, words, target in _PROGRAMS:
        program = [str(clocks) if word == _CLOCKS else word for word in words]
        counted = RunOptions(deterministic=True, bench=False, pcache=pcache, program=program)
        kinds = (replace(counted, kernel=base), counted, replace(counted, machine=legoos))
        before, now, on_machine = zip(*([_seconds(bench, options) for options in kinds]
                                        for _ in range(bench.repeats(5))))
        yield paired_ratio(f"{name}: --deterministic / {_BASE}'s", zip(now, before), "s", target)
        yield paired_ratio(f"{name}: --machine / the same", zip(on_machine, before), "s", target)
    for cpus, target in ((4, 3.0), (24, 15.0)):
        times = sorted(_seconds(bench, RunOptions(machine=legoos, cpus=cpus)) for _ in range(3))
        yield Figure(f"the boot benchmarks on legoos, {cpus} CPUs", times[1], "s", target)
