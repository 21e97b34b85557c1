"""A trace event against the clock, the drain against a known rate, and the merge against sort."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy

from legoprof.bench.frame import Bench, Figure, paired_ratio, series
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError
from legoprof.logs import Boot
from legoprof.trace import synthetic, tool

_CPUS = 4
_ROUND_EVENTS = 2000  # on each CPU
_DEADLINE_SECONDS = 600


def _costs(bench: Bench) -> Iterator[Figure]:
    def ratio(name: str, boot: Boot, case: str, floor: str, limit: float | None) -> Figure:
        return paired_ratio(name, zip(series(boot, "overhead", case, "p50"),
                                      series(boot, "overhead", floor, "p50")), boot.unit, limit)

    timed = bench.boot(["bench overhead"] * bench.repeats(10), RunOptions(cpus=1, memory_nodes=0))
    yield ratio("event / two clock reads", timed, "trace_event", "clock_pair", 2)
    # Between two equal loops, a timed ratio falls on either side of 1 by chance.
    counted = bench.boot(["bench overhead"], RunOptions(cpus=1, deterministic=True))
    yield ratio("event off / one flag test", counted, "trace_off", "flag_test", 1)
    yield ratio("the same, in time", timed, "trace_off", "flag_test", None)


def _drain(bench: Bench, rate: int, judged: bool) -> Figure:
    """The rings hold 8192 events each, so nearly all must have left while the load ran."""
    seconds = 1 if bench.quick or not judged else 3
    out = bench.run(RunOptions(
        bench=False, memory_nodes=0, cpus=_CPUS if judged else 2, trace="load_event",
        append=f"load.events_per_s={rate}" + " trace.ring_size=256K" * judged,
        commands=[f"load events {1000 * seconds}"])).out
    cpus = tool.run("summary", tool.files_in(out))["nodes"][0]["cpus"]
    kept = sum(cpu["kept"] for cpu in cpus)
    lost = sum(cpu["lost"] for cpu in cpus)
    if judged and kept + lost < 0.95 * rate * seconds:
        raise RunError(f"`load events` emitted only {kept + lost} events in {seconds} s")
    (out / "processor.trace").unlink()
    return Figure(f"lost at {rate:,} events a second", lost, "events",
                  at_most=0 if judged else None, detail=f"{kept} reached the file in {seconds} s")


def _write_events(path: Path, count: int) -> None:
    """Busy CPUs whose events interleave at random, which is the hard case for a merge."""
    generator = numpy.random.default_rng(7)
    span = 1000 * _ROUND_EVENTS
    with suppress(BrokenPipeError), path.open("wb") as out:
        writer = synthetic.Writer(out, {"load_event": "number:u"}, _CPUS)
        records = numpy.zeros(_ROUND_EVENTS, synthetic.RECORD)
        records["event"], records["thread"] = synthetic.FIRST_EVENT, 7
        for turn in range(count // _CPUS // _ROUND_EVENTS):
            records["first"] = numpy.arange(_ROUND_EVENTS) + turn * _ROUND_EVENTS
            for cpu in range(_CPUS):
                gaps = generator.exponential(size=_ROUND_EVENTS + 1).cumsum()
                records["ticks"] = (turn + gaps[:-1] / gaps[-1]) * span
                writer.records(cpu, records)
            writer.marks([(turn + 1) * span] * _CPUS)
        writer.end()


def _timed_merge(files: Sequence[Path], view: str) -> float:
    started = time.monotonic()
    if tool.run(view, files)["late"]:
        raise RunError("the merge put events out of order")
    return time.monotonic() - started


def _timed_sort(text: Path) -> float:
    started = time.monotonic()
    try:
        subprocess.run(["sort", "-n", text], stdout=subprocess.DEVNULL, check=True,
                       env={**os.environ, "LC_ALL": "C"}, timeout=_DEADLINE_SECONDS)
    except subprocess.SubprocessError as error:
        raise RunError(f"sort failed: {error}") from None
    return time.monotonic() - started


def _against_sort(bench: Bench, name: str, files: Sequence[Path]) -> Iterator[Figure]:
    """Both write all events in order to /dev/null. sort gets its fastest locale and all cores."""
    text = bench.scratch / "events.txt"
    with text.open("w") as out:  # with no grace at all, the order is that of arrival
        events = tool.run("text", files, out, flush_period=0)["events"]
    times = [(_timed_sort(text), _timed_merge(files, "binary")) for _ in range(bench.repeats(3))]
    name = f"{events / 1e6:.1f} million {name}"
    yield paired_ratio(f"sort -n / merge, {name}", times, "s", at_least=10)
    yield paired_ratio("the same, with the merge printing text too",
                       [(times[-1][0], _timed_merge(files, "text"))], "s")
    for path in (text, *files):
        path.unlink()


def _peak_kib(bench: Bench, count: int) -> int:
    pipe = bench.scratch / f"{count}.trace"
    os.mkfifo(pipe)
    threading.Thread(target=_write_events, args=(pipe, count), daemon=True).start()
    facts = tool.run("binary", [pipe])
    if (facts["events"], facts["late"]) != (count, 0):
        raise RunError(f"the merge gave {facts['events']} of {count} events")
    return int(facts["peak_kib"])


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _costs(bench)
    yield _drain(bench, 100_000, judged=True)
    yield _drain(bench, 2_000_000, judged=False)

    count = 400_000 if bench.quick else 5_000_000
    _write_events(bench.scratch / "made.trace", count)
    yield from _against_sort(bench, "made events", [bench.scratch / "made.trace"])
    out = bench.run(RunOptions(bench=False, cpus=2, trace="all",
                               commands=[f"load mixed {300 if bench.quick else 8000}"])).out
    yield from _against_sort(bench, "of two nodes, aligned", tool.files_in(out))

    small, large = _peak_kib(bench, count), _peak_kib(bench, 10 * count)
    yield Figure(f"peak memory, {10 * count / 1e6:g} / {count / 1e6:g} million events",
                 large / small, at_most=1.1, detail=f"{large} / {small} KiB")
