"""`legoprof lockstat`, and tools/lockstat.py: a lock log, grouped by lock."""

import argparse
import sys

from legoprof.errors import UsageError
from legoprof.locks import by_lock, reader
from legoprof.report import output

SUMMARY = "group the backtraces of a lock log, ours or Nanos's, by lock"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", nargs="?",
        help="what /lockstat/log gave, a kernel log, a run folder, or - for stdin (the default)")
    add("key", metavar="KEY", nargs="?", default="cont",
        help=f"sort by one of {', '.join(by_lock.SHARE_OF)} (default: cont)")
    add("--node", type=int, metavar="N", help="default: the first node that has a lock log")


def main(args: argparse.Namespace) -> int:
    if args.key not in by_lock.SHARE_OF:
        raise UsageError(f"no sort key {args.key!r}; choose from {', '.join(by_lock.SHARE_OF)}")
    if args.log == "" or (args.log is None and sys.stdin.isatty()):
        raise UsageError("no LOG given; name a lock log or a run folder, or pipe a log in")
    log = reader.read(args.log or "-", args.node)
    lines = [*by_lock.listing(log, args.key), *(f"# {note}" for note in log.notes)]
    output.write("".join(f"{line}\n" for line in lines), None)
    if not log.backtraces and not log.end:
        output.warn("the log is empty: no lock was contended, or /lockstat/enable was not called; "
                    "/lockstat/log?all has the other rows")
    elif by_lock.lacks_uncontended_locks(log):
        print("# Locks that were never contended are absent from this log; "
              "/lockstat/log?all has them.", file=sys.stderr)
    return 0
