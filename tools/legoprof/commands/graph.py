"""`legoprof graph`: whole calls of a function, nested, from an exact profile."""

import argparse

from legoprof.errors import UsageError
from legoprof.exact import costs, graph, listing, reader
from legoprof.exact.model import Profile
from legoprof.logs import simulation
from legoprof.report import output

SUMMARY = "show a typical call of a function and its slowest ones, across the RPCs that they make"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a folder from `legoprof run --exact`")
    parser.add_argument("function", metavar="FUNCTION", help="of the kernel or of a program")
    parser.add_argument("--slowest", type=int, default=1, metavar="N",
                        help=f"0 to {graph.MAX_SLOWEST} (default: %(default)s)")
    output.add_arguments(parser, ("text", "perfetto"))


def _function(profile: Profile, asked: str, run: str) -> int:
    called = {profile.functions[number].name: number for number in profile.calls
              if number in profile.functions}
    try:
        return called[listing.choose(asked, called, run)]
    except UsageError:
        hosts = {each.function.name for each in costs.by_instruction(profile, profile.whole)
                 if any(place.function == asked for place in each.chain[:-1])}
        if not hosts:
            raise
    raise UsageError(f"{asked} is inlined, so it has no calls of its own; graph "
                     f"{' or '.join(sorted(hosts)[:5])}, or mark it noinline")


def main(args: argparse.Namespace) -> int:
    if not 0 <= args.slowest <= graph.MAX_SLOWEST:
        raise UsageError(f"--slowest {args.slowest} is out of range; give 0 to {graph.MAX_SLOWEST}")
    profile = reader.load(args.run)
    calls = graph.calls_of(profile, _function(profile, args.function, args.run), args.slowest)
    notices = list(simulation.notice(args.run))
    if args.format == "perfetto" or (not args.format and args.output
                                     and args.output.suffix == ".json"):
        text = graph.as_trace_events(profile, calls, notices)
    else:
        text = "".join(f"{line}\n" for line in (*notices, *graph.as_text(profile, calls)))
    output.write(text, args.output)
    return 0
