"""The trace as Trace Event JSON, for ui.perfetto.dev. Damage costs only the events in it."""

import argparse
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.exact import costs, graph, reader
from legoprof.exact.model import busy
from legoprof.export import exact
from legoprof.logs import simulation
from legoprof.nodes import MAX_MEMORY_NODES
from legoprof.report import output
from legoprof.trace import tool, wording

_FUNCTIONS = 20


def _write_calls(args: argparse.Namespace, out: BinaryIO) -> None:
    """For an exact run with no trace: whole calls of the functions that cost most."""
    profile, notices = exact.load(args)
    found = costs.by_function(profile, profile.whole)
    dearest = sorted(profile.calls.keys() & profile.functions.keys(),
                     key=lambda number: -busy(found[profile.functions[number]].inclusive))
    calls = [call for number in dearest[:_FUNCTIONS] for call in graph.calls_of(profile, number, 1)
             if args.node in (None, call.thread.node)]
    out.write(graph.as_trace_events(profile, calls, notices).encode())


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    if args.node is not None and not 0 <= args.node <= MAX_MEMORY_NODES:
        raise UsageError(f"--node {args.node}: give a number from 0 to {MAX_MEMORY_NODES}")
    if reader.exists(args.run) and not tool.files_in(reader.folder_of(args.run)):
        _write_calls(args, out)
        return
    facts = tool.run("perfetto", tool.find(args.run), out,
                     nodes=None if args.node is None else 1 << args.node)
    for warning in (*wording.damage(facts), *wording.warnings(facts)):
        output.warn(warning)
    for notice in simulation.notice(args.run):
        output.say(notice)
