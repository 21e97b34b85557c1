"""`legoprof trace`: a run's events in time order, or what they say of misses and locks.

All that is readable is always written. If a file is cut short or damaged, the status is then 2.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal, InvalidOperation

from legoprof.cluster.options import MAX_CPUS
from legoprof.errors import UsageError
from legoprof.logs import simulation
from legoprof.nodes import MAX_MEMORY_NODES
from legoprof.report import output, words
from legoprof.trace import tool, wording
from legoprof.trace.tool import Facts

SUMMARY = "list a run's trace in time order, or explain its remote misses and its locks"

_DEFAULT_FLUSH_NS = 5 * 10**9
_MOST_SECONDS = 10**7
_MOST_SLOWEST = 100
_LOCKS_SHOWN = 30
_FORMATS = {"events": ("text", "csv", "perfetto"), "misses": ("text", "csv", "json"),
            "locks": ("text", "csv", "json"), "summary": ("text", "csv", "json")}


def _nanoseconds(text: str) -> int:
    try:
        if 0 <= (seconds := Decimal(text)) <= _MOST_SECONDS:
            return int(seconds * 10**9)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not seconds from 0 to {_MOST_SECONDS}")


def _number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isdecimal() and len(text) < 20 and low <= int(text) <= high:
            return int(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
    return parse


def _mask(highest: int) -> Callable[[str], int]:
    return lambda text: sum({1 << _number(0, highest)(part) for part in text.split(",")})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN",
                        help="a folder from `legoprof run --out`, or one .trace file")
    group = parser.add_argument_group("what to show (default: the events)")
    for view, about in (("misses", "where remote misses spent their time"),
                        ("locks", "each lock's waits, holds and hand-overs"),
                        ("summary", "each CPU's counts and each node's clock")):
        group.add_argument(f"--{view}", dest="views", action="append_const", const=view, help=about)
    add = group.add_argument
    add("--format", choices=["text", "csv", "json", "perfetto"], default="text")
    add("--raw", action="store_const", const=1,
        help="list each event's ticks on its own node's clock too")
    add("--slowest", type=_number(0, _MOST_SLOWEST), metavar="N",
        help="how many single misses to show (default: 5)")

    add = parser.add_argument_group("which events").add_argument
    add("--node", type=_mask(MAX_MEMORY_NODES), metavar="N,...",
        help="0 is the processor; with --misses, the memory nodes that served them")
    add("--cpu", type=_mask(MAX_CPUS - 1), metavar="N,...")
    add("--thread", type=_number(1, 2**32 - 1), metavar="N")
    add("--event", metavar="NAME,...", help="rpc stands for rpc_*; a NAME may hold * and ?")
    add("--from", dest="start", type=_nanoseconds, metavar="SECONDS",
        help="in the processor's uptime, as in its log")
    add("--to", dest="end", type=_nanoseconds, metavar="SECONDS")

    add = parser.add_argument_group("order").add_argument
    add("--order", choices=["watermark", "grace"],
        help="watermark is exact (default); grace is perf's rule")
    add("--flush-period", type=_nanoseconds, metavar="SECONDS",
        help="grace holds twice this, then releases the older half (default: 5)")


def _choose_view(args: argparse.Namespace) -> str:
    view, *others = dict.fromkeys(args.views or ["events"])
    if others:
        raise UsageError(f"--{view} and --{others[0]} are different tables; ask for one at a time")
    if args.format not in _FORMATS[view]:
        raise UsageError(f"--format {args.format} does not go with the {view}; "
                         f"choose from {', '.join(_FORMATS[view])}")
    useless = {"events": ["slowest"], "misses": ["event", "raw"],
               "locks": ["event", "raw", "slowest", "cpu", "thread"],
               "summary": ["event", "raw", "slowest", "cpu", "thread", "node", "start", "end"]}
    for name in useless[view]:
        if getattr(args, name) is not None:
            flag = {"start": "from", "end": "to"}.get(name, name)
            raise UsageError(f"--{flag} does not go with the {view}; leave it out")
    if args.order == "watermark" and args.flush_period is not None:
        raise UsageError("--flush-period belongs to --order grace; leave one of them out")
    if None not in (args.start, args.end) and args.start > args.end:
        raise UsageError("--from is after --to; swap them")
    return str(view)


def _miss_lines(facts: Facts) -> Iterator[str]:
    yield f"Where {facts['misses']['remote']} remote misses spent their time"
    yield from output.columns(wording.miss_rows(facts))
    if facts["misses"]["slowest"]:
        yield ""
        yield from output.columns(wording.slowest_rows(facts["misses"]))
    yield from _notes(wording.miss_notes(facts))


def _lock_lines(facts: Facts) -> Iterator[str]:
    locks = wording.sorted_locks(facts)
    yield f"Locks, by the time spent waiting for them ({wording.unit(facts)})"
    yield from output.columns(wording.lock_rows(locks[:_LOCKS_SHOWN]), (0, 2))
    if len(locks) > _LOCKS_SHOWN:
        yield f"# Not shown: {len(locks) - _LOCKS_SHOWN} more locks; --format csv has them all."
    yield f"# Broken sequences: {sum(lock['broken'] for lock in locks)}."


def _notes(lines: Iterable[str]) -> Iterator[str]:
    return (f"# {line}" for line in lines)


def _check_found(view: str, facts: Facts, run: str) -> None:
    if view == "misses" and not facts["misses"]["remote"]:
        misses = facts["misses"]
        raise UsageError(
            f"{run} has no whole remote miss that matches ({misses['local']} with no fetch, "
            f"{misses['incomplete']} incomplete); run a program that outgrows the pcache, "
            "with --trace pcache,rpc")
    if view == "locks" and not facts["locks"]:
        raise UsageError(f"{run} has no lock event that matches; run with --trace lock")


def _present(view: str, form: str, facts: Facts, notices: list[str]) -> str:
    if form == "json":
        return json.dumps(facts, indent=1) + "\n"
    if form == "csv":
        return output.to_csv(wording.miss_rows(facts) if view == "misses" else
                             wording.lock_rows(wording.sorted_locks(facts)) if view == "locks" else
                             wording.account_rows(facts))
    lines = [*(_miss_lines(facts) if view == "misses" else _lock_lines(facts) if view == "locks"
               else output.columns(wording.account_rows(facts), ()) if view == "summary" else ()),
             *_notes([*wording.clocks(facts), wording.totals(facts), *notices])]
    return "".join(f"{line}\n" for line in lines)


def main(args: argparse.Namespace) -> int:
    view = _choose_view(args)
    period = args.flush_period
    facts = tool.run(args.format if view == "events" else view, tool.find(args.run), sys.stdout,
                     nodes=args.node, cpus=args.cpu, thread=args.thread, events=args.event,
                     raw=args.raw, slowest=args.slowest, to=args.end, **{"from": args.start},
                     flush_period=_DEFAULT_FLUSH_NS if period is None and args.order == "grace"
                     else period)
    problems = wording.damage(facts)
    for warning in (*wording.warnings(facts), *problems[1:]):
        output.warn(warning)
    notices = simulation.notice(args.run)
    for notice in notices if args.format != "text" else ():
        output.say(notice)
    try:
        _check_found(view, facts, args.run)
        if view != "events" or args.format == "text":
            output.write(_present(view, args.format, facts, notices), None)
    except UsageError:
        for problem in problems[:1]:
            output.warn(problem)
        raise
    if view == "locks" and (broken := sum(lock["broken"] for lock in facts["locks"])):
        output.warn(f"{words.plural(broken, 'lock event')} could not follow the lock's state; "
                    "select all three with `trace lock on`, and keep the exact order")
    if problems:
        raise UsageError(f"{problems[0]}; all that is readable was used, so for the rest copy "
                         "the file again or repeat the run")
    return 0
