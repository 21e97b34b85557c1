"""`legoprof contention`: the options of `perf lock contention`, on a saved lock log."""

import argparse
import sys

from legoprof.errors import UsageError
from legoprof.locks import contention, places, reader
from legoprof.locks.model import TYPES, LockLog
from legoprof.logs import simulation
from legoprof.report import output, words

SUMMARY = "show who waited for locks and for how long, as `perf lock contention` does"

_TYPE_NAMES = ("rwlock", *TYPES)


def _types(text: str) -> list[str]:
    names = [name.strip() for name in text.lower().split(",")]
    for name in names:
        if name not in map(str.lower, _TYPE_NAMES):
            raise argparse.ArgumentTypeError(
                f"no lock type {name!r}; choose from {', '.join(sorted(_TYPE_NAMES))}")
    return [kind for kind in TYPES if kind.lower() in names or kind.partition(":")[0] in names]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder, a log that holds /prof/lockstat, or - for stdin")
    add("--node", type=int, metavar="N", help="default: the first node that has a lock log")
    add("-k", "--key", choices=list(contention.KEYS), default="wait_total",
        help="sort by this, falling (default: %(default)s)")
    add("-E", "--entries", type=int, metavar="N", help="show only the first N rows")
    add("-Y", "--type-filter", type=_types, default=TYPES, metavar="TYPES",
        help=f"only these, with commas between: {', '.join(sorted(_TYPE_NAMES))}")
    add("-x", "--field-separator", metavar="SEP", help="print fields for a script; times are in ns")
    add("-v", "--verbose", action="store_true", help="a row for each stack, with its frames")
    add("--stack-skip", type=int, default=0, metavar="N",
        help="skip N more frames, past those of the locks and the scheduler (default: 0)")
    add("--max-stack", type=int, default=8, metavar="N",
        help="frames of a stack under -v (default: %(default)s)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-t", "--threads", action="store_true", help="a row for each thread")
    add("-l", "--lock-addr", action="store_true", help="a row for each lock")
    add("-o", "--lock-owner", action="store_true",
        help="a row for each call site that held a lock while others waited, or across an RPC")


def _check(args: argparse.Namespace) -> None:
    for option, value, least in (("-E", args.entries, 1), ("--stack-skip", args.stack_skip, 0),
                                 ("--max-stack", args.max_stack, 1)):
        if value is not None and value < least:
            raise UsageError(f"{option} {value} is out of range; give {least} or more")
    if (args.threads or args.lock_addr) and (args.verbose or args.stack_skip):
        raise UsageError("-t and -l have no stacks; drop -v and --stack-skip")
    separator = args.field_separator
    if separator is not None and (not separator or any(map(str.isalnum, separator))
                                  or set(separator) & set(':+."\n')):
        raise UsageError(f"-x {separator!r} could be part of a field; give another, such as -x,")


def _rows(log: LockLog, args: argparse.Namespace,
          stacks: contention.Stacks) -> tuple[list[contention.Row], tuple[str, str], list[str]]:
    """The rows, the headings of their last two columns, and the notes."""
    if args.threads or args.lock_addr:
        what = "thread" if args.threads else "lock"
        notes = [note for note in log.notes if not note.startswith(("Dropped", "Not timed"))]
        if lost := int(log.end[f"lost_by_{what}"]):
            notes.append(f"Dropped: {words.plural(lost, 'wait')} found no room for their {what}; "
                         "boot with a higher lockstat.rows.")
        if args.threads:
            return contention.by_thread(log, args.type_filter), ("pid", "comm"), notes
        return contention.by_lock(log, args.type_filter), ("address", "symbol"), notes
    if args.lock_owner and log.end["mode"] == "contention":
        raise UsageError("-o needs holds, which `lockstat contention` does not record; "
                         "run with `lockstat on`")
    callers = contention.by_call_site(log, False, args.type_filter, stacks)
    if not args.lock_owner:
        return callers, ("type", "caller"), list(log.notes)
    waited = contention.time_text(sum(row.wait.total for row in callers)).strip()
    return (contention.by_call_site(log, True, args.type_filter, stacks), ("type", "owner"),
            [f"All waits: {waited}. What passed after a release, until the waiter ran, has no "
             "owner.", *log.notes])


def main(args: argparse.Namespace) -> int:
    _check(args)
    log = reader.read(args.run, args.node)
    if not log.end:
        cause = "has no wait times: Nanos's format lacks them" if log.backtraces else "is empty"
        raise UsageError(f"{args.run} {cause}; give a run folder, or all of /prof/lockstat")
    stacks = contention.Stacks(args.stack_skip, args.max_stack if args.verbose else 1, args.verbose)
    rows, headings, notes = _rows(log, args, stacks)
    rows.sort(key=lambda row: (-contention.KEYS[args.key](row.wait), row.name, row.label))
    shown, keys = rows[:args.entries], contention.columns(args.key)
    if len(shown) < len(rows):
        notes.insert(0, f"Not shown: {words.plural(len(rows) - len(shown), 'more row')}.")
    if not args.lock_owner and any(detail.rpc_holds for _, detail in log.detailed):
        notes.append("Some locks were held across an RPC; -o lists them.")
    if args.field_separator:
        lines = list(contention.as_fields(shown, keys, headings, stacks, args.field_separator,
                                          rpc_holds=args.lock_owner))
    else:
        lines = list(contention.as_text(shown, keys, headings, stacks, places.of(
            args.run, (frame for row in shown for frame in row.stack))))
    output.write("".join(f"{line}\n" for line in lines), None)
    for note in (*notes, *simulation.notice(args.run)):
        print(f"# {note}", file=sys.stderr if args.field_separator else sys.stdout)
    return 0
