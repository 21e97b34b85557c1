"""Installed programs: Python's start, the cost of a fork, and what processes add to a miss."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace

from legoprof import layout
from legoprof.bench.frame import Bench, Figure
from legoprof.cluster.options import MIB, RunOptions
from legoprof.compare import builds

_ONE_PROCESS = "2bf96d0"  # the last revision that ran only one, and mapped no file
_TOUCHED_PAGES = 4096


def _python(bench: Bench) -> Figure:
    times = []
    for _ in range(bench.repeats(5)):
        start = time.monotonic()
        subprocess.run([*layout.PROGRAM, "run", "--kernel",
                        bench.kernel, "--out", bench.scratch / "run", "--", "/usr/bin/python3",
                        "-c", "pass"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
        times.append(time.monotonic() - start)
    return Figure("python3 -c pass, with default options", statistics.median(times), "s", 5.0,
                  detail=f"{min(times):.1f} to {max(times):.1f}")


def _output(bench: Bench, options: RunOptions) -> str:
    return (bench.run(replace(options, deterministic=True, bench=False)).out / "stdout").read_text()


def measure(bench: Bench) -> Iterator[Figure]:
    yield _python(bench)
    tree, program = layout.source_tree("this group"), bench.scratch / "processes"
    subprocess.run(["gcc", "-static", "-O1", "-pthread", "-o", program,
                    tree / "tests/programs/processes.c"], check=True, timeout=120)
    plain, mapped, touched = map(int, _output(
        bench, RunOptions(pcache=64 * MIB, program=[str(program), "fork_costs"])).split()[:3])
    yield Figure("fork, exit and wait: with 64 GiB more mapped / without", mapped / plain,
                 at_most=1.05, detail=f"{mapped} / {plain} instructions")
    yield Figure("and for each page that was touched", (touched - mapped) / _TOUCHED_PAGES, "instr")
    base = builds.build(builds.resolve(_ONE_PROCESS, tree), tree, None, bench.scratch / "base")
    scan = RunOptions(program=[str(bench.kernel.parent / "usr/scan"), "16M", "8"])
    now, before = (statistics.median(map(int, re.findall(r"(\d+) ns a page", _output(bench, each))))
                   for each in (scan, replace(scan, kernel=base)))
    yield Figure(f"a static program's miss / {_ONE_PROCESS}'s", now / before, at_most=1.03,
                 detail=f"{now:.0f} / {before:.0f} instructions")
