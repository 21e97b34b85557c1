"""`legoprof compare-builds`, the command behind `make compare BASE=...`.

    legoprof compare-builds --base REV|FILE.config [--source TREE] [--config .CONFIG] [--out DIR]
                            [--timed | --deterministic | --machine NAME|FILE] [--check] ...
"""

import argparse
from pathlib import Path

from legoprof.commands import run
from legoprof.compare import options
from legoprof.errors import UsageError
from legoprof.machine import costs

SUMMARY = "build two kernels, boot them, and say what got slower and at which line"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", required=True, metavar="REV|FILE.config",
                        help="side A: a git revision, or the working tree with this config")
    parser.add_argument("--new", metavar="REV|FILE.config",
                        help="side B, in the same way (default: the working tree)")
    parser.add_argument("--source", type=Path, metavar="TREE",
                        help="the source tree (default: the one that holds this command; "
                             "for an installed one, the current folder)")
    parser.add_argument("--config", type=Path, metavar="FILE",
                        help="the .config that both sides start from; it is only read "
                             "(default, or if FILE is not there yet: defconfig)")
    parser.add_argument("--out", type=Path, metavar="DIR",
                        help="keeps the builds and the logs (default: TREE/build/compare)")
    parser.add_argument("--timed", action="store_true",
                        help="measure many boots, and judge them by statistics")
    parser.add_argument("--boots", type=int, metavar="N",
                        help=f"boots a side; by itself it means --timed (default: "
                             f"{options.DEFAULT_BOOTS} with --timed, else 1)")
    parser.add_argument("--deterministic", action="store_true",
                        help="count instructions instead of time")
    parser.add_argument("--machine", metavar="NAME|FILE",
                        help=f"simulate this machine (default: {options.DEFAULT_MACHINE}); "
                             "see `legoprof machine list`")
    parser.add_argument("--seed", type=int, metavar="N", help="repeat an earlier order of boots")
    parser.add_argument("--bisect", action="store_true",
                        help="like --check, but exit 125 if side B gives no verdict")
    options.add_arguments(parser)
    parser.add_argument("run_options", nargs="*", metavar="-- RUN_OPTION",
                        help="passed to `legoprof run` for every boot, such as -- --cpus 2; "
                             "with no program and no -c, short programs that miss are run")


def _run_options(args: argparse.Namespace) -> tuple[list[str], argparse.Namespace]:
    """The options for each boot, as words and parsed. They are checked before any time is spent."""
    # First, or it would be an argument of the program.
    words = [*["--deterministic"] * args.deterministic,
             *[f"--machine={args.machine}"] * (args.machine is not None), *args.run_options]
    given = run.parse_for_boots(words)
    for name in ("kernel", "out", "interactive", "gdb"):
        if getattr(given, name):
            raise UsageError(f"--{name} cannot be passed to the boots of a comparison; drop it")
    if args.timed and (given.deterministic or given.machine is not None):
        raise UsageError("--timed measures, and the other option simulates; drop one of them")
    if given.machine is not None:
        costs.load(given.machine)
    return words, given


def main(args: argparse.Namespace) -> int:
    from legoprof.compare import experiment

    return experiment.main(args, *_run_options(args))
