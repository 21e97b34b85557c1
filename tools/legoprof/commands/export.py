"""`legoprof export`: hands a run to one module of legoprof.export.formats, and saves the result."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from typing import IO

from legoprof import plugins
from legoprof.cluster.folder import RESULT_NAMES, refuse_overwriting
from legoprof.errors import UsageError
from legoprof.exact import costs, reader
from legoprof.export import formats

SUMMARY = "write a run's samples, exact profile, trace or page references in another tool's format"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN",
                        help="a folder from `legoprof run --out`, a log file, or - for stdin")
    parser.add_argument("--format", required=True, choices=plugins.names(formats.__name__))
    parser.add_argument("--node", type=int, metavar="N",
                        help="0 is the processor, and 1, 2, ... are the memory nodes")
    parser.add_argument("--samples", action="store_true",
                        help="for folded and pprof: the samples, though the run is exact")
    parser.add_argument("--cost", choices=list(costs.MEASURES),
                        help="for the folded stacks of an exact run (default: self)")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE",
                        help="the file to write, or - for standard output")


def _save(result: IO[bytes], output: Path) -> None:
    result.seek(0)
    if str(output) == "-":
        shutil.copyfileobj(result, sys.stdout.buffer)
        return
    try:
        with open(output, "wb") as file:
            shutil.copyfileobj(result, file)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; give -o another path") from None


def main(args: argparse.Namespace) -> int:
    if args.cost and (args.format != "folded" or args.samples or not reader.exists(args.run)):
        raise UsageError("--cost is for --format folded, from a run with --exact")
    refuse_overwriting(args.output, [args.run, *(Path(args.run, name) for name in RESULT_NAMES)])
    if not args.output.parent.is_dir():
        raise UsageError(f"cannot write {args.output}: there is no folder {args.output.parent}")
    with tempfile.TemporaryFile() as result:
        plugins.load(formats.__name__, args.format).write(args, result)
        _save(result, args.output)
    return 0
