"""Builds two kernels, boots them in interleaved random order and compares the logs.

The output folder holds build-a/ and build-b/, a dated folder with each experiment's logs in a/ and
b/, and `latest`, a link to the newest of those.
"""

import argparse
import fcntl
import random
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from legoprof import layout
from legoprof.compare import builds, judge, options
from legoprof.compare.model import Side
from legoprof.compare.progress import Progress
from legoprof.errors import Interrupted, RunError, UsageError
from legoprof.logs import read_boots

MAX_BOOTS = 200
SIDES = ("a", "b")
_MARK = ".legoprof-compare"
_GIT_BISECT_SKIP = 125
_RUN = (sys.executable, str(layout.TOOLS / "legoprof/__main__.py"), "run", "--quiet")


class _Untestable(RunError):
    status = _GIT_BISECT_SKIP


def boot_order(boots: int, seed: int) -> list[tuple[str, int]]:
    """(side, number) of each boot. A coin orders each pair, so that drift hits both sides alike."""
    coin = random.Random(seed)
    return [(side, number) for number in range(1, boots + 1) for side in coin.sample(SIDES, 2)]


@contextmanager
def _claim(out: Path) -> Iterator[None]:
    """Hold the output folder. Parts of it get deleted, so it must be ours."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not (out / _MARK).exists() and any((out / f"build-{s}").exists() for s in SIDES):
            raise UsageError(f"{out} holds a build-a or build-b that is not from a comparison; "
                             "choose another --out")
        mark = open(out / _MARK, "w")
    except OSError as error:
        raise UsageError(f"cannot use {out}: {error.strerror}; choose another --out") from None
    with mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another comparison is using {out}; wait, or choose another --out")
        yield


def _new_logs_folder(out: Path) -> Path:
    logs = out / time.strftime("%Y%m%d-%H%M%S")
    try:
        logs.mkdir()
    except FileExistsError:
        logs = Path(tempfile.mkdtemp(prefix=f"{logs.name}-", dir=out))
    (out / "latest").unlink(missing_ok=True)
    (out / "latest").symlink_to(logs.name)
    return logs


def _boot(image: Path, folder: Path, words: Sequence[str], label: str) -> None:
    # The run has its own deadline, which --timeout sets.
    status, text = builds.call([*_RUN, "--kernel", image, "--out", folder, *words], None)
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
def _blame(side: str, bisect: bool) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise _Untestable(str(error)) if bisect and side == "b" else error


def main(args: argparse.Namespace, words: Sequence[str], counted: bool) -> int:
    """`words` are the options of each boot; `counted` says that they make it deterministic."""
    args.check |= args.bisect
    boots = args.boots if args.boots is not None else 1 if counted else options.DEFAULT_BOOTS
    if not 1 <= boots <= MAX_BOOTS:
        raise UsageError(f"--boots {boots} is out of range; give 1 to {MAX_BOOTS}")
    tree = args.source or layout.source_tree("compare-builds", ", or name one with --source")
    if not (tree / "Kconfig").is_file():
        raise UsageError(f"{tree} is not legoprof's source; name it with --source")
    if args.output and not args.output.parent.is_dir():
        raise UsageError(f"there is no folder {args.output.parent}; give -o another path")
    if not counted:
        from legoprof.compare import stats  # noqa: F401  (if scipy is missing, say so now)
    recipes = {"a": builds.resolve(args.base, tree), "b": builds.resolve(args.new, tree)}
    out = args.out or tree / "build/compare"
    seed = random.randrange(1 << 20) if args.seed is None else args.seed
    progress = Progress()

    with _stoppable(), _claim(out):
        images = {}
        for side, recipe in recipes.items():
            progress.say(f"building {side.upper()}: {recipe.label}")
            with _blame(side, args.bisect):
                images[side] = builds.build(recipe, tree, args.config, out / f"build-{side}")
        logs = _new_logs_folder(out)
        again = shlex.join(["legoprof", "compare", "--paired", *(str(logs / s) for s in SIDES)])
        progress.say(f"booting {boots} a side (--seed {seed}); `{again}` reads the logs again")
        try:
            for done, (side, number) in enumerate(boot_order(boots, seed)):
                progress.step(done, 2 * boots, f"booting {side.upper()}")
                with _blame(side, args.bisect):
                    _boot(images[side], logs / side / f"{number:03}", words, recipes[side].label)
        finally:
            progress.clear()
    a, b = (Side(recipes[side].label, read_boots(logs / side)) for side in SIDES)
    return options.conclude(judge.compare(a, b, options.settings(args, paired=True)), args)
