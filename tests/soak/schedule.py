"""Shares the time among the kinds of boot, builds their kernels, and says how each went."""

import itertools
import os
import shlex
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from legoprof.compare import builds
from legoprof.errors import RunError
from soak.boots import CONFIG, soak

LONGEST_BOOT_SECONDS = 600.0
CONFIG_SECONDS = 3.0


@dataclass(frozen=True)
class Soak:
    kinds: Sequence[str]
    seconds: float
    seed: int
    out: Path
    source: Path
    kernel: Path | None  # None: defconfig with the in-kernel tests
    accel: str
    commands: Sequence[str]


def _turns(plan: Soak) -> Iterator[tuple[str, float]]:
    """Kinds and their seconds. Every kind has a turn, however short the time."""
    end = time.monotonic() + plan.seconds
    share = min(plan.seconds / len(plan.kinds), LONGEST_BOOT_SECONDS)
    for number, kind in enumerate(itertools.cycle(plan.kinds)):
        now = time.monotonic()
        if now >= end and number >= len(plan.kinds):
            return
        turn_end = now + share if number < len(plan.kinds) else min(now + share, end)
        yield kind, CONFIG_SECONDS if kind == CONFIG else turn_end - now
        # A config is soon tried, and a boot ends early when its files grow large.
        while (left := turn_end - time.monotonic()) > 0:
            yield kind, CONFIG_SECONDS if kind == CONFIG else left


def _kernel(plan: Soak, kind: str, seed: int) -> Path:
    if kind == CONFIG:
        return builds.make(plan.source, plan.out / "random",
                           [f"SEED={seed}", "WERROR=1", "randconfig"],
                           f"`make randconfig SEED={seed}`", plan.out / "random.log")
    return plan.kernel or builds.make(plan.source, plan.out / "kernel",
                                      ["defconfig", "tests.config"], "the soak's kernel",
                                      plan.out / "kernel.log")


def _way_to_repeat(plan: Soak, kind: str, seed: int, seconds: float) -> str:
    words = ["--only", kind, "--seed", str(seed),
             "--time", f"{1 if kind == CONFIG else max(round(seconds), 1)}s"]
    if plan.kernel and kind != CONFIG:
        words += ["--kernel", str(plan.kernel)]
    if plan.accel != "auto":
        words += ["--accel", plan.accel]
    for command in plan.commands:
        words += ["-c", command]
    return f"legoprof soak {shlex.join(words)}"


def _describe(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def run(plan: Soak) -> None:
    """Raises RunError at the first finding."""
    print(f"soak: seed {plan.seed}, {plan.seconds:g} s, {', '.join(plan.kinds)}", flush=True)
    plan.out.mkdir(parents=True, exist_ok=True)
    fixed = {kind: _kernel(plan, kind, 0) for kind in plan.kinds if kind != CONFIG}
    totals: Counter[str] = Counter()
    started = time.monotonic()
    for seed, (kind, seconds) in enumerate(_turns(plan), plan.seed):
        began = time.monotonic()
        folder = plan.out / f"{kind}-{seed}-{os.getpid()}"
        kernel = fixed.get(kind)
        try:
            kernel = kernel or _kernel(plan, kind, seed)
            counts = soak(kind, kernel, folder, seed, seconds, plan.accel, plan.commands)
        except RunError as error:
            kept = ""
            if kernel and folder.is_dir():
                shutil.copyfile(kernel, folder / kernel.name)
                kept = f"; the logs and the image are in {folder}"
            raise RunError(f"{kind}, seed {seed}: {error}{kept}; to repeat it: "
                           f"{_way_to_repeat(plan, kind, seed, seconds)}") from None
        shutil.rmtree(folder)
        print(f"{kind:<11} seed {seed}: {time.monotonic() - began:.0f} s, {_describe(counts)}",
              flush=True)
        totals += Counter(boots=1) + counts
    print(f"soak: passed after {time.monotonic() - started:.0f} s: {_describe(totals)}")
