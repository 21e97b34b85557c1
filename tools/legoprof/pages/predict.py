"""Run times for other caches and links: the recorded one, with other misses in place of its own."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from legoprof.cluster import host
from legoprof.errors import UsageError
from legoprof.logs.model import Boot
from legoprof.pages import recording
from legoprof.pages.recording import (CLASSES, FAULTS, PAGE, REMOTE, REMOTE_CLEAN, REMOTE_DIRTY,
                                      ZERO, ZERO_CLEAN, ZERO_DIRTY, Cache, Recording, Replay)

_ENOUGH = 100  # misses of a kind, for the recorded run's own to give its cost
_WAITING = (ZERO_DIRTY, REMOTE, REMOTE_CLEAN, REMOTE_DIRTY)
_MOST_WAYS = 64
_DISTINCT = 0.1
_ONE_THREAD = 1.001
_In = TypeVar("_In")
_Out = TypeVar("_Out")


def on_all_cores(function: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
    with ThreadPoolExecutor(host.usable_cores()) as pool:
        return list(pool.map(function, items))


@dataclass(frozen=True)
class Prediction:
    cache: Cache
    link_delay: int
    replay: Replay
    run: float
    doubt: float  # how far off `run` may be, since threads share the waiting in unknown ways
    slowdown: float
    local: float  # the cache's size, in percent of the footprint


class Predictor:
    def __init__(self, boot: Boot) -> None:
        self.boot, self.folder = boot, Path(boot.source)
        self.recording = Recording(self.folder)
        node = boot.node()
        if node.failure:
            raise UsageError(f"the run in {self.folder} {node.failure}; record a whole one")
        setting = re.search(r"(\d+) KiB, (\d+) ways, policy (\S+),", boot.table("pcache").title)
        if not setting:
            raise UsageError(f"{node.source} does not say how large its pcache was")
        self.cache = Cache(int(setting[1]) << 10, int(setting[2]), setting[3])
        self.usual = self.cache  # for what a list leaves open
        self.link_delay = int(re.findall(r"\d+", f"0 {node.setup.get('link delay', '')}")[-1])
        self.run = boot.value("summary", "run", "time")
        self.overlap = max(boot.value("summary", "threads_active", "time") / max(self.run, 1), 1)
        self.overlap = self.overlap if self.overlap > _ONE_THREAD else 1
        self.footprint = self.recording.footprint * PAGE
        self._replays: dict[Cache, Replay] = {}

    @cached_property
    def _costs(self) -> list[float]:
        """By kind. Those that the run has too few of come from a scan on the same machine."""
        own, scan = self.recording, Recording(self.folder, recording.COSTS_FILE)
        usual = {kind: cost.ticks / max(cost.misses, 1) for kind, cost in scan.costs.items()}
        usual[ZERO_CLEAN] = usual[ZERO] + usual[REMOTE_CLEAN] - usual[REMOTE]
        return [own.ns_per_tick * (cost.counted_ticks / cost.counted if cost.counted >= _ENOUGH
                                   else usual[kind]) for kind, cost in sorted(own.costs.items())]

    def _stall(self, kinds: Sequence[int], write_backs: int, more_delay: int) -> float:
        costs = self._costs
        return (sum(count * cost for count, cost in zip(kinds, costs))
                + write_backs * (costs[ZERO_DIRTY] - costs[ZERO_CLEAN])
                + more_delay * (sum(kinds[kind] for kind in _WAITING) + write_backs))

    @cached_property
    def _other_write_backs(self) -> int:
        return max(int(self.boot.value("pcache", "write_backs", "nr"))
                   - self.recording.kinds[ZERO_DIRTY] - self.recording.kinds[REMOTE_DIRTY], 0)

    def _change(self, replay: Replay, link_delay: int) -> float:
        """In the time of all threads together."""
        more = link_delay - self.link_delay
        return (self._stall(replay.kinds, replay.other_write_backs, more)
                - self._stall(self.recording.kinds[:FAULTS + 1], self._other_write_backs, 0)
                + more * max(self.recording.other_requests - self._other_write_backs, 0))

    def run_time(self, replay: Replay, link_delay: int) -> float:
        return max(self.run + self._change(replay, link_delay) / self.overlap, 1)

    def fit_to(self, other: "Predictor") -> None:
        """Share the waiting among the threads so that another recording's time comes out right."""
        self.usual = other.cache
        change = self._change(self.recording.replay(other.cache), self.link_delay)
        if abs(other.run - self.run) > _DISTINCT * self.run and change * (other.run - self.run) > 0:
            self.overlap = change / (other.run - self.run)

    @cached_property
    def all_local(self) -> float:
        """With room for everything, which leaves the first touch of each page."""
        roomy = Cache(self.sized(4 * self.footprint, _MOST_WAYS), _MOST_WAYS, "fifo")
        return self.run_time(self.recording.replay(roomy), self.link_delay)

    @staticmethod
    def sized(size: float, ways: int) -> int:
        """The nearest size for which a replay is exact."""
        step = CLASSES * ways * PAGE
        return max(round(size / step), 1) * step

    def predict(self, caches: Sequence[Cache], link_delays: Sequence[int]) -> list[Prediction]:
        new = [cache for cache in dict.fromkeys(caches) if cache not in self._replays]
        self._replays.update(zip(new, on_all_cores(self.recording.replay, new)))
        found = []
        for link_delay in link_delays:
            for cache in dict.fromkeys(caches):
                replay = self._replays[cache]
                run = self.run_time(replay, link_delay)
                doubt = abs(self._change(replay, link_delay)) * (1 - 1 / self.overlap)
                found.append(Prediction(cache, link_delay, replay, run, doubt, run / self.all_local,
                                        100 * cache.size / max(self.footprint, 1)))
        return found
