"""Predictions from one recording against real simulated boots, and what they cost the host."""

import json
import os
import random
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from legoprof import layout
from legoprof.bench.frame import Bench, Figure, paired_ratio
from legoprof.errors import RunError
from legoprof.logs import read_run
from legoprof.pages import recording

_SQL = ("create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n "
        "where i < 30000) insert into t select i, hex(i * i * i) from n; create index x on t(b);")
_PROGRAMS = {"scan": ["scan", "8M", "3", "write"], "random": ["random", "8M", "20000"],
             "sort": ["sort", "--parallel=1", "-n", "numbers"], "sqlite3": ["sqlite3", "db", _SQL],
             "xz": ["xz", "-T1", "-1", "-c", "few"],
             "hashtable, four threads": ["hashtable", "4", "20000"],
             "one lock, four threads": ["./sharing", "lock"],
             "OpenMP, four threads": ["./sharing", "barrier"],
             "zstd, four threads": ["zstd", "-T4", "-1", "-B512K", "-c", "many"],
             "xz, four threads": ["xz", "-T4", "-0", "--block-size=60000", "-c", "few"]}
_FILES = {"few": 30000, "numbers": 60000, "many": 200000}  # their lines
_TARGETS = (("misses", 1), ("run", 3))  # percent, for one thread
_SEEDS = "sim.seed=1,2,3,4"
_REPLAY_SECONDS = 120
_LISTS = ("--link-delay", "0,2us,10us", "--pcache-policy", "lru,fifo")
_SHARES = "15%,30%,45%,60%,80%,100%"
# Its threads thrash in a few sets. So it has a figure apart, and a boot at 15% takes many minutes.
_THRASHER, _THRASHING_SHARE, _OTHER_SHARES = "xz, four threads", "30%", "45%,55%,70%,80%,100%"


def _legoprof(bench: Bench, *words: object) -> tuple[float, bytes]:
    start = time.monotonic()
    out = subprocess.run([*layout.PROGRAM, *map(str, words)],
                         cwd=bench.scratch, env={**os.environ, "PATH": "/usr/bin:/bin"}, check=True,
                         stdin=subprocess.DEVNULL, capture_output=True).stdout
    return time.monotonic() - start, out


def _job(bench: Bench, program: Sequence[str]) -> list[object]:
    files = [f"--dir={word}" for word in program if word in _FILES]
    return ["--kernel", bench.kernel.absolute(), *files, "--", *program]


def _worst(points: Sequence[dict[str, Any]], metric: str) -> float:
    return max(100 * abs(float(each[f"predicted_{metric}"] / each[metric]) - 1) for each in points)


def _speeds(bench: Bench) -> Iterator[Figure]:
    def boot(*more: str) -> float:
        return _legoprof(bench, "run", "-q", "--out", "run", *more,
                         *_job(bench, ["sort", "--parallel=1", "-n", "many"]))[0]

    counted = ("--deterministic", "--pcache", "32M")
    pairs = [(boot(*counted), boot(*counted, "--record-pages")) for _ in range(bench.repeats(3))]
    yield paired_ratio("sort: --record-pages / without", (pair[::-1] for pair in pairs), "s", 2.5)
    out = bench.scratch / "run"
    yield Figure("its file, for 10^9 instructions", (out / recording.FILE).stat().st_size * 1e3
                 / read_run(str(out)).value("summary", "run", "time"), "MB", 50)
    sizes = ",".join(f"{512 * step}K" for step in range(1, 21))
    yield paired_ratio("a curve of 20 sizes / one more boot", (
        (_legoprof(bench, "whatif", "run", "--pcache", sizes)[0], plain)
        for plain, _ in pairs), "s", 1)


def _replay_memory(bench: Bench, passes: int) -> int:
    """In KiB."""
    _legoprof(bench, "run", "-q", "--out", "run", "--no-bench", "--deterministic", "--pcache",
              "32M", "--record-pages", *_job(bench, ["random", "16M", str(passes * 500000)]))
    replay = subprocess.Popen(
        [layout.BUILT / layout.REPLAY_TOOL, bench.scratch / "run" / recording.FILE,
         str(recording.Machine()), str(recording.Job(recording.Cache(4 << 20, 8, "lru")))],
        stdout=subprocess.DEVNULL)
    peak, deadline = 0, time.monotonic() + _REPLAY_SECONDS
    # ru_maxrss would start from this program's own.
    with replay, suppress(OSError):
        while replay.poll() is None:
            if time.monotonic() > deadline:
                replay.kill()
            status = Path(f"/proc/{replay.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.001)
    if replay.returncode:
        raise RunError(f"{layout.REPLAY_TOOL} has failed, or taken over {_REPLAY_SECONDS} s")
    return peak


def _sweep(bench: Bench, program: Sequence[str], *lists: str) -> list[dict[str, Any]]:
    return [*json.loads(_legoprof(bench, "sweep", *lists, "--format", "json", "--",
                                  *_job(bench, program))[1])["points"]]


def _errors(name: str, points: Sequence[dict[str, Any]]) -> Iterator[Figure]:
    for metric, target in _TARGETS:
        yield Figure(f"{name}: worst error in {metric}", _worst(points, metric), "%",
                     10 if "threads" in name else target, detail=f"{len(points)} boots")


def _thrashing(bench: Bench) -> Iterator[Figure]:
    name, program = f"{_THRASHER}, at {_THRASHING_SHARE}", _PROGRAMS[_THRASHER]
    yield from _errors(name, _sweep(bench, program, *_LISTS, "--local", _THRASHING_SHARE))
    times = [each["run"] for each in _sweep(bench, program, "--local", _THRASHING_SHARE,
                                            "--set", _SEEDS)]
    yield Figure(f"{name}: the longest boot beyond the shortest",
                 100 * (max(times) / min(times) - 1), "%", detail=_SEEDS)


def measure(bench: Bench) -> Iterator[Figure]:
    for name, count in _FILES.items():
        (bench.scratch / name).write_text("".join(
            f"{number}\n" for number in random.Random(1).sample(range(10**7), count)))
    subprocess.run(["gcc", "-O1", "-fopenmp", "-o", bench.scratch / "sharing",
                    layout.source_tree("this group") / "tests/programs/sharing.c"], check=True,
                   timeout=120)
    yield from _speeds(bench)
    short, long = (_replay_memory(bench, passes) for passes in (1, 10))
    yield Figure("a replay's memory, ten times the run / once", long / short, "x", 1.1,
                 detail=f"{long} / {short} KiB")
    for name, program in _PROGRAMS.items():
        yield from _errors(name, _sweep(bench, program, *_LISTS, "--local",
                                        _OTHER_SHARES if name == _THRASHER else _SHARES))
    yield from _thrashing(bench)
