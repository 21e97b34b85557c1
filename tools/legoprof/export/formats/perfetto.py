"""The trace as Trace Event JSON, for ui.perfetto.dev. Damage costs only the events in it."""

import argparse
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.report import output
from legoprof.trace import tool, wording


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    mask = None if args.node is None else 1 << args.node % 64
    facts = tool.run("perfetto", tool.find(args.run), out, nodes=mask)
    traced = [node["node"] for node in facts["nodes"]]
    if args.node is not None and args.node not in traced:
        raise UsageError(f"--node {args.node}: {args.run} has no trace of that node; "
                         f"choose from {', '.join(map(str, traced))}")
    for warning in (*wording.damage(facts), *wording.warnings(facts)):
        output.warn(warning)
