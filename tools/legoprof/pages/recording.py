"""Asks lego-replay about a run folder's page references."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from legoprof import layout
from legoprof.cluster.folder import COSTS, PAGES
from legoprof.errors import RunError, UsageError

FILE, COSTS_FILE = PAGES, COSTS
CLASSES = 16  # as in include/lib/page_stream.h
PAGE = 4096
OPTIMAL, ASSOCIATIVE = "optimal", "associative"
# Misses by whether they fetch and by their victim (none, clean, dirty); then the faults among them.
ZERO, ZERO_CLEAN, ZERO_DIRTY, REMOTE, REMOTE_CLEAN, REMOTE_DIRTY, FAULTS = range(7)
_SECONDS = 3600
_LAST_LINE = 32


class Cache(NamedTuple):
    size: int
    ways: int
    policy: str

    @property
    def sets(self) -> int:
        return self.size // (self.ways * PAGE)


class Job(NamedTuple):
    """One cache to replay."""

    cache: Cache
    classify: bool = False
    window_ticks: int = 0
    keep_local: tuple[int, ...] = ()
    delay: float = 0  # in ticks, beyond the recorded link's
    seed: int = 0  # of the threads' order

    def __str__(self) -> str:
        return ",".join(map(str, (self.cache.policy, self.cache.sets, self.cache.ways, self.delay,
                                  self.seed, int(self.classify), self.window_ticks,
                                  *self.keep_local)))


class Machine(NamedTuple):
    """As in tools/replay/timing.h."""

    cpus: int = 1
    nodes: int = 1
    batch: int = 1
    alone: Sequence[float] = (0,) * (FAULTS + 1)  # by kind, and then the fault around a miss
    clear: float = 0
    ipi_send: float = 0
    ipi_deliver: float = 0
    invlpg: float = 0
    request: float = 0
    reply: float = 0
    page: float = 0
    latency: float = 0
    slice: float = 0

    def __str__(self) -> str:
        return ",".join(map(str, (*self[:3], *self.alone, *self[4:])))


class Cost(NamedTuple):
    """Of one kind of miss: the quickest in the whole run, and all that the summary covers."""

    least_ticks: int
    counted: int
    counted_ticks: int


class Culprit(NamedTuple):
    """An object that has a name, or else a place in the code."""

    number: int
    misses: int
    name: str  # or the function's
    binary: str = ""
    address: int = 0


@dataclass(frozen=True)
class Replay:
    kinds: list[int]
    other_write_backs: int  # for forks and for pages that were paged out
    causes: list[int]  # cold, capacity and conflict misses, if they were asked for
    windows: list[list[int]]  # each has its end in ticks, its misses, its pages, and some places
    times: list[int]  # in ticks: the whole run's, and each kind of miss's

    @property
    def misses(self) -> int:
        return sum(self.kinds[:FAULTS])

    @property
    def write_backs(self) -> int:
        return self.kinds[ZERO_DIRTY] + self.kinds[REMOTE_DIRTY] + self.other_write_backs


def exists(folder: str | Path) -> bool:
    return Path(folder, FILE).is_file()


def run_tool(path: Path, *words: object, out: BinaryIO | None = None) -> list[str]:
    program = layout.tool(layout.REPLAY_TOOL, "LEGOPROF_REPLAY_TOOL", "make replay-tool")
    try:
        done = subprocess.run([program, path, *map(str, words)], timeout=_SECONDS,
                              stdout=out or subprocess.PIPE, stderr=subprocess.PIPE)
    except subprocess.TimeoutExpired:
        raise RunError(f"{program} has not read {path} in {_SECONDS} s") from None
    if done.returncode:
        raise UsageError(done.stderr.decode(errors="replace")
                         or f"{program} has failed on {path} with status {done.returncode}")
    return (done.stdout or b"").decode(errors="replace").split("\n")[:-1]


def _text_of(path: Path) -> list[str]:
    """The lines at the file's end, the last of which says where they start."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _LAST_LINE, 0))
        if not (end := re.search(rb"\nend ([0-9]{1,18})\n\Z", file.read())):
            raise UsageError(f"{path} stops at byte {size}; record the run again")
        file.seek(min(int(end[1]), size))
        return file.read().decode(errors="replace").split("\n")[:-2]


class Recording:
    @staticmethod
    def require(folder: str | Path, name: str = FILE) -> Path:
        if not (path := Path(folder, name)).is_file():
            raise UsageError(f"there is no {path}; record it with `legoprof run --machine "
                             "legoos --record-pages`, and keep the run folder whole")
        return path

    def __init__(self, folder: str | Path, name: str = FILE) -> None:
        self.path = self.require(folder, name)
        self.policies = run_tool(self.path, "policies")
        self.objects: list[Culprit] = []
        self.sites: list[Culprit] = []
        self.phases: dict[str, tuple[list[Culprit], list[Culprit]]] = {}  # objects and sites
        self._lists = self.objects, self.sites
        self.costs: dict[int, Cost] = {}  # by kind
        facts: dict[str, int] = {}
        lines = _text_of(self.path)
        try:
            for line in lines:
                self._take(facts, *line.split(" ", 1))
            self.footprint, self.references, self.ticks, self.other_requests = (
                facts[key] for key in ("footprint", "references", "ticks", "requests"))
            self.ns_per_tick = 1e6 / facts["khz"]
            self.costs = {kind: self.costs[kind] for kind in range(FAULTS + 1)}  # none may lack
        except (ValueError, KeyError, TypeError, ZeroDivisionError):
            raise UsageError(f"the text at the end of {self.path} is damaged; "
                             "record the run again") from None

    def _take(self, facts: dict[str, int], kind: str, rest: str) -> None:
        if kind == "cost":
            which, *numbers = map(int, rest.split())
            self.costs[which] = Cost(*numbers)
        elif kind == "phase":
            self._lists = self.phases.setdefault(rest, ([], []))
        elif kind == "named":
            number, misses, name = rest.split(" ", 2)
            self._lists[0].append(Culprit(int(number), int(misses), name))
        elif kind in ("allocated", "site"):
            number, misses, address, name, binary = rest.split(" ", 4)
            self._lists[kind == "site"].append(
                Culprit(int(number), int(misses), name, binary, int(address)))
        else:
            facts[kind] = int(rest)

    def replay(self, jobs: Sequence[Job], machine: Machine = Machine()) -> list[Replay]:
        """All in one pass over the file."""
        for job in jobs:
            if job.cache.policy not in (known := [*self.policies, OPTIMAL, ASSOCIATIVE]):
                raise UsageError(f"cannot replay the policy {job.cache.policy!r}; choose from "
                                 f"{', '.join(known)}. A policy of yours is among them after "
                                 "`make`, if its file includes only model.h")
        rows: defaultdict[tuple[str, int], list[list[int]]] = defaultdict(list)
        for line in run_tool(self.path, machine, *jobs):
            name, number, *numbers = line.split()
            rows[name, int(number)].append([*map(int, numbers)])
        return [Replay(rows["kinds", at][0], rows["other_write_backs", at][0][0],
                       sum(rows["causes", at], []), rows["window", at], rows["time", at][0])
                for at in range(len(jobs))]
