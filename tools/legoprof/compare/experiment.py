"""Builds two kernels, boots them, and compares the logs."""

import argparse
import random
import shlex
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from legoprof import layout
from legoprof.cluster import exact, host, image, qemu, transports
from legoprof.compare import builds, folder, judge, options, schedules, workload
from legoprof.compare.folder import SIDES
from legoprof.compare.model import Side
from legoprof.errors import Interrupted, RunError, UsageError
from legoprof.logs import read_boots, read_run
from legoprof.report import output

MAX_BOOTS = 200
_RUN = (*layout.PROGRAM, "run", "--quiet")


class _Untestable(RunError):
    status = 125  # `git bisect run` skips the commit


class _NoBase(RunError):
    status = 128  # `git bisect run` stops


def boot_order(boots: int, seed: int) -> list[tuple[str, int]]:
    """(side, number) of each boot. A coin orders each pair, so that drift hits both sides alike."""
    coin = random.Random(seed)
    return [(side, number) for number in range(1, boots + 1) for side in coin.sample(SIDES, 2)]


def _boot(kernel: Path, out: Path, words: Sequence[str], label: str) -> None:
    # The run has its own deadline, which --timeout sets.
    status, text = builds.call([*_RUN, "--kernel", kernel, "--out", out, *words], None)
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


@contextmanager
def _workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """An error or a signal ends the commands that they wait for."""
    with ThreadPoolExecutor(count) as pool:
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            builds.stop_all()


def _needs_real_machines(given: argparse.Namespace) -> bool:
    return (given.accel == "kvm" or given.http_port is not None or bool(
        given.transport in transports.names() and not transports.load(given.transport).ONE_MACHINE))


def _why_not_exact(kernels: Sequence[image.Image]) -> str | None:
    for side, kernel in zip(SIDES, kernels):
        if why := exact.refusal(kernel):
            return f"side {side.upper()} {why}"
    return "this QEMU loads no plugins" if exact.lacks_plugins(qemu.find()) else None


class _Boots:
    """Boots the sides into a folder of logs."""

    def __init__(self, args: argparse.Namespace, kernels: Sequence[image.Image],
                 labels: Sequence[str], words: Sequence[str], logs: Path) -> None:
        self._args, self._words, self._logs = args, words, logs
        self._images = {side: kernel.path for side, kernel in zip(SIDES, kernels)}
        self._labels = dict(zip(SIDES, labels))

    def _first(self, side: str) -> Path:
        return self._logs / side / "001"

    def _boot(self, side: str, run: Path, *more: str) -> None:
        with _blame(side, self._args):
            _boot(self._images[side], run, [*more, *self._words], self._labels[side])
        folder.share_images(self._first(side), run)

    def _all(self, jobs: Sequence[tuple[str, Path, Sequence[str]]], workers: int) -> None:
        from tqdm import tqdm

        with _workers(workers) as pool:
            # Off a terminal, disable=None draws nothing.
            list(tqdm(pool.map(lambda job: self._boot(job[0], job[1], *job[2]), jobs),
                      total=len(jobs), unit="boot", leave=False, disable=None))

    def timed(self, boots: int, seed: int) -> None:
        self._all([(side, self._logs / side / f"{number:03}", ())
                   for side, number in boot_order(boots, seed)], workers=1)

    def simulated(self, boots: int, with_schedules: bool) -> None:
        """No time depends on the host, so they share it."""
        workers = host.usable_cores()
        self._all([(side, self._logs / side / f"{number:03}", ())
                   for number in range(1, boots + 1) for side in SIDES], workers)
        a, b = (_numbers(self._first(side)) for side in SIDES)
        if with_schedules and boots == 1 and a != b:
            self._all([(side, self._first(side) / schedules.FOLDER / str(seed),
                        (f"--append=sim.seed={seed}", "--only-totals"))
                       for seed in schedules.SEEDS for side in SIDES], workers)


def _numbers(run: Path) -> list[object]:
    with suppress(UsageError):  # the comparison will meet it again
        return [(table.name, row.case, row.values) for table in read_run(run).node().all_printings
                for row in table.rows.values()]
    return []


def _build(args: argparse.Namespace, recipes: Sequence[builds.Recipe], tree: Path,
           out: Path) -> list[image.Image]:
    def build(side: str, recipe: builds.Recipe) -> Path:
        with _blame(side, args):
            return builds.build(recipe, tree, args.config, out / f"build-{side}")

    for side, recipe in zip(SIDES, recipes):
        output.say(f"building {side.upper()}: {recipe.label}")
    with _workers(len(SIDES)) as pool:
        paths = list(pool.map(build, SIDES, recipes))
    return list(map(image.load, paths))


def _simulation(args: argparse.Namespace, given: argparse.Namespace,
                kernels: Sequence[image.Image]) -> list[str] | None:
    """The words to add for a simulated comparison, or None for a timed one."""
    words = []
    if not given.deterministic and given.machine is None:
        if args.timed or args.boots is not None:
            return None
        if _needs_real_machines(given) or not all(kernel.has("SIMULATION") for kernel in kernels):
            output.say("these kernels or options cannot be simulated, so the boots are timed")
            return None
        words.append(f"--machine={options.DEFAULT_MACHINE}")
    if why := _why_not_exact(kernels):
        output.warn(f"{why}, so no causes are named")
    return [*words, *["--exact"] * (not why)]


def main(args: argparse.Namespace, words: Sequence[str], given: argparse.Namespace) -> int:
    """`words` are the options of each boot, and `given` is what `legoprof run` makes of them."""
    args.check |= args.bisect
    if args.boots is not None and not 1 <= args.boots <= MAX_BOOTS:
        raise UsageError(f"--boots {args.boots} is out of range; give 1 to {MAX_BOOTS}")
    tree = args.source or layout.source_tree("compare-builds", ", or name one with --source")
    if not (tree / "Kconfig").is_file():
        raise UsageError(f"{tree} is not legoprof's source; name it with --source")
    if args.output and not args.output.parent.is_dir():
        raise UsageError(f"there is no folder {args.output.parent}; give -o another path")
    # If a module is missing, say so before any time is spent.
    import tqdm  # noqa: F401
    if args.timed or (args.boots and not given.deterministic and given.machine is None):
        from legoprof.compare import stats  # noqa: F401
    recipes = [builds.resolve(args.base, tree), builds.resolve(args.new, tree)]
    out = args.out or tree / "build/compare"

    with _stoppable(), folder.claim(out):
        kernels = _build(args, recipes, tree, out)
        simulation = _simulation(args, given, kernels)
        words = workload.with_default_work([*(simulation or ()), *words], given, kernels,
                                           simulation is not None)
        logs = folder.new_experiment(out)
        boots = _Boots(args, kernels, [recipe.label for recipe in recipes], words, logs)
        again = shlex.join(["legoprof", "compare", "--paired", *(str(logs / s) for s in SIDES)])
        if simulation is None:
            seed = random.randrange(1 << 20) if args.seed is None else args.seed
            count = args.boots or options.DEFAULT_BOOTS
            output.say(f"booting {count} a side (--seed {seed}); `{again}` reads the logs again")
            boots.timed(count, seed)
        else:
            output.say(f"booting {args.boots or 1} a side; `{again}` reads the logs again")
            boots.simulated(args.boots or 1, all(b"sim.seed\0" in each.data for each in kernels))
    sides = []
    for side, recipe in zip(SIDES, recipes):
        with _blame(side, args):
            sides.append(Side(recipe.label, read_boots(logs / side, keep_failed=True)))
    with _blame("b", args):
        return options.conclude(judge.compare(sides[0], sides[1],
                                              options.settings(args, paired=True)), args)
