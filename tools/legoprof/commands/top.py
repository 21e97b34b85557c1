"""`legoprof top`: what a running cluster did in the last second. It resets nothing."""

import argparse
import itertools
import shutil
import sys
import time
from pathlib import Path

from legoprof.cluster import control_client
from legoprof.cluster.control_client import RunningCluster
from legoprof.errors import RunError, UsageError
from legoprof.logs import NodeLog, parse_text
from legoprof.report import live
from legoprof.text import printable

SUMMARY = "show what a running cluster did in the last second"

_HOME_AND_CLEAR = "\x1b[H\x1b[2J"
_LINES_BESIDE_ROWS = 9  # of one node


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR",
        help="the cluster's run folder; needed only when you have several running")
    add("--node", type=int, metavar="N", help="show only this node (default: all)")
    add("--interval", type=float, default=1.0, metavar="SECONDS",
        help="between two views, 0.1 to 3600 (default: 1)")
    add("-n", "--iterations", type=int, metavar="N",
        help="stop after N views (default: when the cluster ends, or on Ctrl-C)")


def _ask(cluster: RunningCluster, node: int, command: str) -> list[str]:
    ok, lines = cluster.request(command, node)
    if not ok:
        raise RunError(f"`{command}` failed on node {node}: {' '.join(lines[-1:])}")
    return lines


def _reading_command(cluster: RunningCluster, node: int) -> str:
    files = [path for path in live.FILES if cluster.request(f"cat {path}", node)[0]]
    if not files:
        raise RunError("this kernel has no profiler to show; build it with CONFIG_PROFILING")
    return " ".join(["cat", live.CLOCK, *files])


def _read(cluster: RunningCluster, commands: dict[int, str]) -> dict[int, NodeLog]:
    return {node: parse_text("\n".join(_ask(cluster, node, command)) + "\n")[0].node()
            for node, command in commands.items()}


def _show(before: dict[int, NodeLog], now: dict[int, NodeLog]) -> None:
    size, on_terminal = shutil.get_terminal_size(), sys.stdout.isatty()
    rows = max((size.lines // len(now) - _LINES_BESIDE_ROWS) // 2, 2) if on_terminal else 10
    lines = [printable(line) for node in now
             for line in live.view(node, before[node], now[node], rows)]
    if on_terminal:
        lines = [line[:size.columns] for line in lines[:size.lines - 1]]
    print(_HOME_AND_CLEAR * on_terminal + "\n".join(lines), flush=True)


def main(args: argparse.Namespace) -> int:
    if not 0.1 <= args.interval <= 3600:
        raise UsageError(f"--interval {args.interval:g}: give 0.1 to 3600 seconds")
    if args.iterations is not None and args.iterations < 1:
        raise UsageError(f"-n {args.iterations}: give 1 or more")
    cluster = control_client.find(args.out)
    commands = {node: _reading_command(cluster, node)
                for node in (cluster.nodes if args.node is None else [args.node])}
    before = _read(cluster, commands)
    try:
        for _ in range(args.iterations) if args.iterations else itertools.count():
            time.sleep(args.interval)
            now = _read(cluster, commands)
            _show(before, now)
            before = now
    except control_client.Ended:
        print(f"The cluster has ended; `legoprof report {cluster.out}` has all of it.")
    except KeyboardInterrupt:
        pass
    return 0
