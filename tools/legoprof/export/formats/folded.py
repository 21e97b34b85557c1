"""Folded stacks, for flamegraph.pl and its kin: `thread;outermost;...;innermost COUNT`."""

import argparse
from collections.abc import Mapping
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.exact import costs
from legoprof.export import exact, samples
from legoprof.report import output
from legoprof.stacks.stream import TIMER, TRACE_ME


def _exact(args: argparse.Namespace) -> Mapping[costs.Names, int]:
    """In the run's unit."""
    profile, _ = exact.load(args)
    found = costs.folded(profile, exact.stacks_of(profile, args.node), args.cost or "self")
    return {names: whole for names, ticks in found.items() if (whole := round(profile.time(ticks)))}


def _sampled(args: argparse.Namespace) -> Mapping[costs.Names, int]:
    profile = samples.load(args)
    timer, trace_me = profile.folded(TIMER), profile.folded(TRACE_ME)
    if not timer and not trace_me:
        raise UsageError(f"{args.run} has only markers, which folded stacks cannot hold; "
                         "use --format perf")
    if timer and trace_me:
        output.warn(f"{trace_me.total()} TRACE_ME samples are left out, since they are not time; "
                    "perf and pprof hold both kinds")
    return timer or trace_me


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    for names, count in sorted((_exact if exact.is_wanted(args) else _sampled)(args).items()):
        out.write(f"{';'.join(names)} {count}\n".encode())
