"""Finds the user's running clusters and sends them commands, for `legoprof ctl` and for tests.

A connection to a launcher carries three lines of JSON: its greeting {out, pid, nodes}, one request
{node, command}, and the reply {ok, lines} or {error}.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from legoprof.cluster import runtime
from legoprof.guest.initrd import encode_command
from legoprof.errors import RunError, UsageError

SOCKET_NAME = "control"
DEFAULT_TIMEOUT = 120.0

_GREETING_SECONDS = 5.0


class Ended(RunError):
    """The cluster has powered off."""


@contextmanager
def _connect(path: Path, seconds: float | None) -> Iterator[tuple[socket.socket, TextIO]]:
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(seconds)
        with runtime.short_address(path) as address:
            link.connect(address)
        with link.makefile("r", encoding="ascii") as stream:
            yield link, stream


def _receive(stream: TextIO) -> Any:
    line = stream.readline()
    if not line.endswith("\n"):
        raise ConnectionResetError
    return json.loads(line)


@dataclass(frozen=True)
class RunningCluster:
    socket_path: Path
    out: Path
    pid: int
    nodes: list[int]

    def request(self, command: str, node: int | None = None,
                timeout: float | None = DEFAULT_TIMEOUT) -> tuple[bool, list[str]]:
        """Whether the command succeeded, and its output. The default node has the console."""
        encode_command(command)
        node = self.nodes[0] if node is None else node
        if node not in self.nodes:
            raise UsageError(f"the cluster has no machine for node {node}; "
                             f"choose from {', '.join(map(str, self.nodes))}")
        try:
            with _connect(self.socket_path, timeout) as (link, stream):
                _receive(stream)
                link.sendall(json.dumps({"node": node, "command": command}).encode() + b"\n")
                reply = _receive(stream)
        except TimeoutError:
            raise RunError(f"node {node} did not answer in {timeout:g} s; raise --timeout, "
                           f"or see its log in {self.out}") from None
        except (ConnectionError, FileNotFoundError):
            raise Ended(f"the cluster ended before it answered; see {self.out}") from None
        if "error" in reply:
            raise RunError(reply["error"])
        return reply["ok"], reply["lines"]


def _survey() -> tuple[list[RunningCluster], list[str]]:
    """The clusters that answer, and the process ids of the launchers that do not."""
    clusters, silent = [], []
    for folder in runtime.cluster_folders():
        try:
            with _connect(folder / SOCKET_NAME, _GREETING_SECONDS) as (_, stream):
                hello = _receive(stream)
            clusters.append(RunningCluster(folder / SOCKET_NAME, Path(hello["out"]),
                                           hello["pid"], hello["nodes"]))
        except TimeoutError:
            silent.append(folder.name.partition("-")[0])
        except OSError:
            continue  # starting, ending, or left from before a crash of the host
    return clusters, silent


def find(out: Path | None = None) -> RunningCluster:
    """The cluster that saves its logs in `out`, or the user's only one."""
    clusters, silent = _survey()
    listing = ", ".join(f"{cluster.out} (pid {cluster.pid})" for cluster in clusters)
    if out is not None:
        clusters = [cluster for cluster in clusters if cluster.out == Path(os.path.realpath(out))]
    # A launcher that does not answer may be the one that is meant, so the other is not assumed.
    if len(clusters) == 1 and (out or not silent):
        return clusters[0]
    if silent:
        raise RunError(f"the launcher with pid {silent[0]} does not answer; resume it if it is "
                       "suspended, or choose another cluster with --out DIR")
    if clusters:
        raise UsageError(f"{len(clusters)} clusters are running: {listing}; "
                         "choose one with --out DIR")
    if listing:
        raise UsageError(f"no running cluster saves its logs in {out}; choose from {listing}")
    raise RunError("no cluster is running; start one with `legoprof run --interactive`")
