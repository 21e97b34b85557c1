"""Builds two kernels, boots them in interleaved random order and compares the logs."""

import argparse
import random
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from legoprof import layout
from legoprof.compare import builds, folder, judge, options, workload
from legoprof.compare.folder import SIDES
from legoprof.compare.model import Side
from legoprof.errors import Interrupted, RunError, UsageError
from legoprof.logs import read_boots
from legoprof.report import output

MAX_BOOTS = 200
_RUN = (sys.executable, str(layout.TOOLS / "legoprof/__main__.py"), "run", "--quiet")


class _Untestable(RunError):
    status = 125  # `git bisect run` skips the commit


class _NoBase(RunError):
    status = 128  # `git bisect run` stops


def boot_order(boots: int, seed: int) -> list[tuple[str, int]]:
    """(side, number) of each boot. A coin orders each pair, so that drift hits both sides alike."""
    coin = random.Random(seed)
    return [(side, number) for number in range(1, boots + 1) for side in coin.sample(SIDES, 2)]


def _boot(image: Path, out: Path, words: Sequence[str], label: str) -> None:
    # The run has its own deadline, which --timeout sets.
    status, text = builds.call([*_RUN, "--kernel", image, "--out", out, *words], None)
    if status:
        cause = (text.splitlines() or [f"status {status}"])[-1].removeprefix("legoprof: error: ")
        raise (UsageError if status == 2 else RunError)(f"{label} failed to run: {cause}")


@contextmanager
def _stoppable() -> Iterator[None]:
    """Make SIGTERM an exception, so that it also ends the build or the boot under way."""
    def stop(number: int, frame: FrameType | None) -> None:
        raise Interrupted("stopped by SIGTERM", number)

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _blame(side: str, args: argparse.Namespace) -> Iterator[None]:
    """In a check, status 1 must mean a regression and nothing else."""
    try:
        yield
    except (RunError, UsageError) as error:
        if args.bisect:
            raise (_Untestable if side == "b" else _NoBase)(str(error)) from None
        raise UsageError(str(error)) if args.check else error


def main(args: argparse.Namespace, words: Sequence[str], given: argparse.Namespace) -> int:
    """`words` are the options of each boot, and `given` is what `legoprof run` makes of them."""
    args.check |= args.bisect
    counted = given.deterministic or given.machine is not None
    boots = args.boots if args.boots is not None else 1 if counted else options.DEFAULT_BOOTS
    if not 1 <= boots <= MAX_BOOTS:
        raise UsageError(f"--boots {boots} is out of range; give 1 to {MAX_BOOTS}")
    tree = args.source or layout.source_tree("compare-builds", ", or name one with --source")
    if not (tree / "Kconfig").is_file():
        raise UsageError(f"{tree} is not legoprof's source; name it with --source")
    if args.output and not args.output.parent.is_dir():
        raise UsageError(f"there is no folder {args.output.parent}; give -o another path")
    from tqdm import tqdm
    if not counted:
        from legoprof.compare import stats  # noqa: F401  (if scipy is missing, say so now)
    recipes = {"a": builds.resolve(args.base, tree), "b": builds.resolve(args.new, tree)}
    out = args.out or tree / "build/compare"
    seed = random.randrange(1 << 20) if args.seed is None else args.seed

    with _stoppable(), folder.claim(out):
        images = {}
        for side, recipe in recipes.items():
            output.say(f"building {side.upper()}: {recipe.label}")
            with _blame(side, args):
                images[side] = builds.build(recipe, tree, args.config, out / f"build-{side}")
        if program := workload.default_program(given, list(images.values())):
            words = [*words, *["--"] * ("--" not in words), *program]
        logs = folder.new_experiment(out)
        again = shlex.join(["legoprof", "compare", "--paired", *(str(logs / s) for s in SIDES)])
        output.say(f"booting {boots} a side (--seed {seed}); `{again}` reads the logs again")
        # Off a terminal, disable=None draws nothing.
        with tqdm(boot_order(boots, seed), total=2 * boots, unit="boot", leave=False,
                  disable=None) as order:
            for side, number in order:
                run = logs / side / f"{number:03}"
                with _blame(side, args):
                    _boot(images[side], run, words, recipes[side].label)
                folder.share_images(run.with_name("001"), run)
    sides = []
    for side in SIDES:
        with _blame(side, args):
            sides.append(Side(recipes[side].label, read_boots(logs / side, keep_failed=True)))
    with _blame("b", args):
        return options.conclude(judge.compare(sides[0], sides[1],
                                              options.settings(args, paired=True)), args)
