"""`legoprof ctl`: runs one console command on a running cluster, and prints its output."""

import argparse
import shlex
import sys
from pathlib import Path

from legoprof.cluster import control_client
from legoprof.errors import RunError, UsageError
from legoprof.names import demangle_all
from legoprof.text import printable

SUMMARY = "run a console command on a running cluster"

_MAX_TIMEOUT = 1e6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--node", type=int, metavar="N", help="the node to ask (default: 0, the processor)")
    add("--out", type=Path, metavar="DIR",
        help="the cluster's run folder; needed only when you have several running")
    add("--timeout", type=float, default=control_client.DEFAULT_TIMEOUT, metavar="SECONDS",
        help="how long to wait for the answer; 0 for ever (default: %(default)g)")
    add("command", nargs="+", metavar="COMMAND",
        help="one quoted command line, or its words: 'echo start > /prof/kpctl', cat /prof/points")


def command_line(words: list[str]) -> str:
    """One argument is a whole line. Several are its words, and each stays one word."""
    if len(words) == 1:
        return words[0]
    return " ".join(word if word == ">" else shlex.quote(word) for word in words)


def main(args: argparse.Namespace) -> int:
    if not 0 <= args.timeout <= _MAX_TIMEOUT:
        raise UsageError(f"--timeout {args.timeout:g}: give seconds, or 0 for no limit")
    command = command_line(args.command)
    if not command.strip():
        raise UsageError("the command is empty; try `legoprof ctl help`")
    ok, lines = control_client.find(args.out).request(command, args.node, args.timeout or None)
    cause = f"{command!r} failed"
    if not ok and lines and lines[-1].startswith("error: "):
        cause = lines.pop().removeprefix("error: ")
    sys.stdout.buffer.writelines(f"{printable(line)}\n".encode() for line in demangle_all(lines))
    sys.stdout.flush()
    if not ok:
        raise RunError(cause)
    return 0
