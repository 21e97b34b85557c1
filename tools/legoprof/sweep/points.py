"""A sweep's points: their command lines, and their rows, with a recording's predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from legoprof.errors import RunError
from legoprof.logs import read_run
from legoprof.pages.grid import Grid
from legoprof.pages.predict import Predictor
from legoprof.pages.recording import Cache
from legoprof.report.far_memory import Point
from legoprof.sweep.boots import Boots
from legoprof.sweep.variants import Variant

THREADS = "{threads}"
MACHINE = "legoos"
_SHARES = (10, 25, 50, 75, 100)  # with no list at all
_ROOMY_WAYS = 16
_RECORDING = ("--prefetch", 0, "--record-pages")


@dataclass(frozen=True)
class Job:
    """What the user has given for `legoprof run`."""

    options: Sequence[str]
    program: Sequence[str]
    is_timed: bool

    def words(self, threads: int | None, *more: object, simulated: bool = False) -> list[str]:
        names_a_clock = any(word.startswith(("--machine", "--deterministic"))
                            for word in self.options)
        machine = ["--machine", MACHINE] * (not names_a_clock and (simulated or not self.is_timed))
        return ["--no-bench", *machine, *self.options, *map(str, more), "--",
                *(word.replace(THREADS, str(threads)) for word in self.program)]


def _options(cache: Cache, link_delay: int) -> list[object]:
    return ["--pcache", cache.size, "--pcache-ways", cache.ways, "--pcache-policy", cache.policy,
            "--link-delay", link_delay]


def _results(folder: Path) -> dict[str, float]:
    boot = read_run(str(folder))
    return {**boot.table("pcache").column("nr"), "run": boot.value("summary", "run", "time")}


def _rows(boots: Boots, job: Job, grid: Grid, variants: Sequence[Variant],
          threads: int | None, predictor: Predictor) -> Iterator[Point]:
    caches = grid.caches(predictor, len(variants))
    settings = [*product(variants, grid.link_delays or [predictor.link_delay], caches)]
    roomy = Cache(min(predictor.sized(2 * predictor.footprint, _ROOMY_WAYS) * 2, 2 << 30),
                  _ROOMY_WAYS, "fifo")
    commands = [job.words(threads, *_options(roomy, predictor.link_delay), "--prefetch", 0),
                *(job.words(threads, *_options(cache, delay), *variant.options())
                  for variant, delay, cache in settings)]
    no_base, *failures = boots.run(commands, f"{threads} threads" if threads else "booting")
    all_local = None if no_base else _results(boots.place(commands[0]))["run"]
    known = [cache for cache in caches if cache.policy in predictor.recording.policies]
    predicted = {} if job.is_timed or predictor.cache.policy not in predictor.recording.policies \
        or any(predictor.unmodelled()) else {
        (each.cache, each.link_delay): each
        for each in predictor.predict(known, grid.link_delays or [predictor.link_delay])}
    for (variant, delay, cache), words, failure in zip(settings, commands[1:], failures):
        found = {} if failure else _results(boots.place(words))
        run = found.get("run")
        guess = predicted.get((cache, delay)) if variant.is_as(predictor) else None
        yield {"pcache": cache.size, "local": round(100 * cache.size / predictor.footprint, 1),
               "ways": cache.ways, "policy": cache.policy, "link_delay": delay,
               "prefetch": variant.prefetch, "threads": threads, **variant.parameters,
               "misses": found.get("misses"), "write_backs": found.get("write_backs"), "run": run,
               "slowdown": round(run / all_local, 3) if run and all_local else None,
               "predicted_misses": guess.replay.misses if guess else None,
               "predicted_run": round(guess.run) if guess else None,
               "predicted_slowdown": round(guess.slowdown, 3) if guess else None,
               "folder": boots.place(words).name,
               "error": failure or (no_base and f"with all memory local: {no_base}")}


def boot_all(boots: Boots, job: Job, grid: Grid, variants: Sequence[Variant],
             thread_counts: Sequence[int]) -> tuple[list[Point], Predictor]:
    """Also gives the last recording's predictor."""
    if not (any(vars(grid).values()) or len(variants) > 1 or thread_counts):
        grid = replace(grid, shares=[*_SHARES])
    counts: Sequence[int | None] = [*thread_counts] or [None]
    recordings = [job.words(threads, *_RECORDING, simulated=True) for threads in counts]
    points: list[Point] = []
    predictor = None
    failures = boots.run(recordings, "recording")
    for threads, words, failure in zip(counts, recordings, failures):
        if not failure:
            predictor = Predictor(read_run(str(boots.place(words))))
            points += _rows(boots, job, grid, variants, threads, predictor)
    if not predictor:
        raise RunError(str(failures[0]))
    for threads, failure in zip(counts, failures):
        if failure:
            points.append({**dict.fromkeys(points[0]), "threads": threads, "error": failure})
    return points, predictor
