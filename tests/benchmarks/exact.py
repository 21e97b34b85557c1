"""What --exact costs the host, in time and in memory. Times are of whole commands."""

import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence

from legoprof import layout
from legoprof.bench.frame import Bench, Figure, paired_ratio
from legoprof.errors import RunError

_SMALL_PCACHE = ("--no-bench", "--pcache", "1M", "--")
_SORTED_LINES = 40000


def _run(bench: Bench, words: Sequence[str]) -> tuple[float, int]:
    """Seconds, and the KiB of the largest process, which is QEMU."""
    start = time.monotonic()
    process = subprocess.Popen(
        [*layout.PROGRAM, "run", "--quiet", "--kernel",
         bench.kernel, "--out", bench.scratch / "run", "--machine", "legoos", *words],
        stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RunError(f"`legoprof run {' '.join(words)}` failed")
    return time.monotonic() - start, usage.ru_maxrss


def measure(bench: Bench) -> Iterator[Figure]:
    numbers, calls = bench.scratch / "numbers", bench.scratch / "calls"
    numbers.write_text("".join(f"{number}\n" for number in random.Random(1).sample(
        range(10**6), _SORTED_LINES)))
    subprocess.run(["gcc", "-static", "-O2", "-g", "-pthread", "-o", calls,
                    layout.source_tree("this group") / "tests/programs/calls.c"], check=True,
                   timeout=120)
    workloads = {
        "the boot benchmarks": (),
        "one thread that only misses": (*_SMALL_PCACHE, "scan", "32M", "12"),
        "four threads that miss": (*_SMALL_PCACHE, "hashtable", "4", "20000"),
        "a short loop": ("--no-bench", "--", str(calls), "mutual", "1", "200000000"),
        "nothing but calls": ("--no-bench", "--", str(calls), "recursion", "1", "37"),
        "busybox sort": ("--no-bench", "--file", str(numbers), "--",
                         shutil.which("busybox") or "busybox", "sort", "-n", str(numbers))}
    for name, words in workloads.items():
        yield paired_ratio(f"{name}: --exact / without", (
            (_run(bench, ["--exact", *words])[0], _run(bench, words)[0])
            for _ in range(bench.repeats(5))), "s", at_most=2.5)
    short, long = (_run(bench, ["--exact", *_SMALL_PCACHE, "scan", "32M", passes])[1]
                   for passes in ("4", "40"))
    yield Figure("QEMU's memory: ten times the run / once", long / short, at_most=1.1,
                 detail=f"{long >> 10} / {short >> 10} MiB")
