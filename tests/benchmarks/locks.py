"""What lock profiling costs a program that misses all the time, and RPCs.

Timed: in one boot, short runs take turns under each mode in random order, and each is held to the
run with the profiler off in its own round. A second such run shows what noise alone gives.
Counted: two builds cannot take turns in a boot, and boots differ by more than 1%, so a build with
the option and one without are compared by the instructions of deterministic runs.
"""

import random
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from legoprof import layout
from legoprof.bench.frame import Bench, Figure, kpctl, paired_ratio, series
from legoprof.cluster import image
from legoprof.cluster.options import RunOptions
from legoprof.compare import builds
from legoprof.errors import RunError
from legoprof.logs import read_run

# What is written to /prof/kpctl, and the target.
_MODES = {"full": ("on", 1.05), "contention only": ("contention", 1.01), "off again": ("off", None),
          "off": ("off", None)}
_BOOTS, _ROUNDS = 5, 12
# With more virtual CPUs than host cores, the host's scheduling would hide a few percent.
_ONE_CPU_EACH = RunOptions(cpus=1)
_COUNTED = RunOptions(cpus=2, deterministic=True)
# In a much smaller pcache the program's code is evicted so often that QEMU is busy translating it.
_PCACHE, _PASSES = 4 << 20, 3
_SCAN = f"run /scan 8M {_PASSES}"
_RPC = "set bench.probes=1 rpc.threads=1 rpc.send=32 rpc.reply=4096 rpc.runs=1000 rpc.budget_ms=20"
_RPC_ROW = ("rpc", "s32-r4096-t1", "p50")
_PROFILER_SYMBOLS = (b"lockstat_untimed", b"profile_lock_calls", b"lock_observer")


def _switch(setting: str) -> list[str]:
    command = kpctl(f"lockstat {setting}")
    return [command, f"on 1 {command}"]


def _boot(bench: Bench, options: RunOptions,
          switches: Sequence[Sequence[str]]) -> list[tuple[float, float]]:
    """The time of a miss and of an RPC, after each of the switches."""
    commands = [_RPC, *(line for switch in switches for line in (*switch, _SCAN, "bench rpc"))]
    out = bench.run(replace(options, bench=False, pcache=_PCACHE, commands=commands,
                            files=[bench.kernel.parent / "usr/scan"])).out
    passes = list(map(int, re.findall(r"(\d+) ns a page", (out / "stdout").read_text())))
    calls = series(read_run(out), *_RPC_ROW)
    if (len(passes), len(calls)) != (_PASSES * len(switches), len(switches)):
        raise RunError("a run of the workloads left no result")
    return [(statistics.median(passes[_PASSES * turn:_PASSES * (turn + 1)]), call)
            for turn, call in enumerate(calls)]


def _timed(bench: Bench) -> Iterator[Figure]:
    times: dict[str, list[tuple[float, float]]] = {mode: [] for mode in _MODES}
    for _ in range(bench.repeats(_BOOTS)):
        order = [mode for _ in range(_ROUNDS) for mode in random.sample(list(_MODES), len(_MODES))]
        results = _boot(bench, _ONE_CPU_EACH, [_switch(_MODES[mode][0]) for mode in order])
        for mode, result in zip(order, results):
            times[mode].append(result)
    floors = times.pop("off")
    for index, workload in enumerate(("misses", "RPC 32/4096")):
        for mode, results in times.items():
            yield paired_ratio(f"{workload}: {mode} / off",
                               ((top[index], floor[index]) for top, floor in zip(results, floors)),
                               at_most=_MODES[mode][1])


def _build(bench: Bench, locks: str) -> Path:
    """Without the tracer, which would keep the locks' probes in both builds."""
    config = {**image.load(bench.kernel).config, "PROFILING_LOCKS": locks, "PROFILING_TRACE": "n"}
    (bench.scratch / "locks.config").write_text(
        "".join(f"CONFIG_{name}={value}\n" for name, value in config.items()))
    return builds.build(builds.Recipe(f"PROFILING_LOCKS={locks}", None, None),
                        layout.source_tree("counting the cost of the option"),
                        bench.scratch / "locks.config", bench.scratch / f"locks-{locks}")


def _counted(bench: Bench) -> Iterator[Figure]:
    with_locks, without = _build(bench, "y"), _build(bench, "n")
    built_in, left_out = (_boot(bench, replace(_COUNTED, kernel=kernel), [[]])[0]
                          for kernel in (with_locks, without))
    for workload, top, floor in zip(("misses", "RPC 32/4096"), built_in, left_out):
        yield Figure(f"{workload}: off / left out, counted", top / floor, at_most=1.01,
                     detail=f"{top:.0f} / {floor:.0f} instructions")
    found = [sum(name in kernel.read_bytes() for name in _PROFILER_SYMBOLS)
             for kernel in (without, with_locks)]
    yield Figure("left out: the profiler's names in the image", found[0], "", at_most=0,
                 detail=f"{found[1]} of {len(_PROFILER_SYMBOLS)} when built in")


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _timed(bench)
    boot = bench.boot(["set bench.probes=1", "bench overhead", *_switch("on"), "bench overhead"])
    off, full = series(boot, "overhead", "spinlock_probed", "p50")
    bare = statistics.mean(series(boot, "overhead", "spinlock_bare", "p50"))
    for mode, cost in (("off", off), ("full", full)):
        yield Figure(f"added to a lock and unlock: {mode}", cost - bare, "ns",
                     detail=f"{bare:.1f} ns bare; two clock reads take "
                            f"{boot.value('overhead', 'clock_pair', 'p50'):.1f} ns")
    yield from _counted(bench)
