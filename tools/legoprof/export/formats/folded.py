"""Folded stacks, for flamegraph.pl and its kin: `thread;outermost;...;innermost COUNT`."""

import argparse
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.export import samples
from legoprof.report import output
from legoprof.stacks.stream import TIMER, TRACE_ME


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    profile = samples.load(args)
    timer, trace_me = profile.folded(TIMER), profile.folded(TRACE_ME)
    if not timer and not trace_me:
        raise UsageError(f"{args.run} has only markers, which folded stacks cannot hold; "
                         "use --format perf")
    if timer and trace_me:
        output.warn(f"{trace_me.total()} TRACE_ME samples are left out, since they are not time; "
                    "perf and pprof hold both kinds")
    for names, count in sorted((timer or trace_me).items()):
        out.write(f"{';'.join(names)} {count}\n".encode())
