"""The trace as Trace Event JSON, for ui.perfetto.dev. Damage costs only the events in it."""

import argparse
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.logs import simulation
from legoprof.nodes import MAX_MEMORY_NODES
from legoprof.report import output
from legoprof.trace import tool, wording


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    if args.node is not None and not 0 <= args.node <= MAX_MEMORY_NODES:
        raise UsageError(f"--node {args.node}: give a number from 0 to {MAX_MEMORY_NODES}")
    facts = tool.run("perfetto", tool.find(args.run), out,
                     nodes=None if args.node is None else 1 << args.node)
    for warning in (*wording.damage(facts), *wording.warnings(facts)):
        output.warn(warning)
    for notice in simulation.notice(args.run):
        output.say(notice)
