"""`legoprof compare`: what changed from one set of boots to another, and whether it is real."""

import argparse

from legoprof.compare import judge, options
from legoprof.compare.model import Side
from legoprof.errors import UsageError
from legoprof.logs import read_boots

SUMMARY = "compare the tables of two sets of boots, with a verdict for each row"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="RUNS_A",
                        help="the base: a run folder, a log, - for stdin, or a folder of runs")
    parser.add_argument("b", metavar="RUNS_B", help="what is compared with it")
    parser.add_argument("--paired", action="store_true",
                        help="the Nth boots of A and B ran one after the other, in random order")
    options.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    if args.a == args.b == "-":
        raise UsageError("only one side can come from standard input; save the other to a file")
    skipped: list[str] = []
    a, b = (Side(path, read_boots(path, skipped, keep_failed=True)) for path in (args.a, args.b))
    comparison = judge.compare(a, b, options.settings(args, args.paired))
    comparison.warnings += [f"{what} has no table and is left out" for what in skipped]
    return options.conclude(comparison, args)
