"""Run times for other caches and links: the recorded one, with other misses in place of its own."""

import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from legoprof.cluster import host
from legoprof.errors import UsageError
from legoprof.logs.model import Boot
from legoprof.pages import recording
from legoprof.pages.recording import (CLASSES, FAULTS, OPTIMAL, PAGE, REMOTE, Cache, Job,
                                      Machine, Recording, Replay)

_ENOUGH = 100  # misses of a kind, for the recorded run's own to correct its cost
_MOST_WAYS = 64
_MOST_JOBS = 32  # in one pass
_ONE_THREAD = 1.001
_ORDERS = 3  # of threads, that are replayed
_MODELS_ERROR = 0.1  # with threads, of what a prediction differs by from the recorded run
_CLEAR_INSTRUCTIONS = 45  # for the policy to clear an accessed bit, beside the flush
_MODELLED = {"pcache.write_back": "background", "pcache.victims": "0", "rpc.yield": "1"}
_TIME_SLICE_NS = 4e6  # as in kernel/sched/core.c


@dataclass(frozen=True)
class Prediction:
    cache: Cache
    link_delay: int
    replay: Replay
    run: float
    doubt: float  # how far off `run` may be, since threads can take many orders
    slowdown: float
    local: float  # the cache's size, in percent of the footprint


class Predictor:
    _last: "Predictor | None" = None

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
        if not boot.table("pcache").title.endswith("prefetch 0"):
            raise UsageError(f"the run in {self.folder} prefetched, which a replay has no model "
                             "of; record it without, or boot it with `legoprof sweep`")
        self.link_delay = int(re.findall(r"\d+", f"0 {node.setup.get('link delay', '')}")[-1])
        self.run = boot.value("summary", "run", "time")
        self.overlap = max(boot.value("summary", "threads_active", "time") / max(self.run, 1), 1)
        self.overlap = self.overlap if self.overlap > _ONE_THREAD else 1
        self.footprint = self.recording.footprint * PAGE
        self._replays: dict[Job, Replay] = {}
        self._seeds = range(_ORDERS if self.overlap > 1 else 1)

    @staticmethod
    def of(boot: Boot) -> "Predictor":
        """The last one again if it is this boot's, so that a report replays nothing twice."""
        if not Predictor._last or Predictor._last.boot is not boot:
            Predictor._last = Predictor(boot)
        return Predictor._last

    def switch(self, name: str) -> str | None:
        """The value that a parameter had in the recorded run, where its log tells."""
        return self.boot.table("pcache").facts.get(
            "yield" if name == "rpc.yield" else name.removeprefix("pcache."))

    def unmodelled(self) -> Iterator[str]:
        """The switches of the recorded run that a replay takes to be as by default."""
        return (f"{name}={value}" for name, usual in _MODELLED.items()
                if (value := self.switch(name) or usual) != usual)

    @cached_property
    def _machine(self) -> Machine:
        """A miss alone costs what the quickest of its kind did in a scan on the same machine."""
        node, scan = self.boot.node(), Recording(self.folder, recording.COSTS_FILE)
        ticks = {name: float(value) / scan.ns_per_tick for name, value in node.costs.items()}
        cost, batch = ticks.get, int(self.switch("pcache.shootdown_batch") or 1)
        nodes = re.search(r"memory_nodes=(\d+)", node.header["command line"])
        bandwidth = float(node.costs.get("link_bandwidth", 0)) or math.inf
        return Machine(
            int(node.header["cpus"]), int(nodes[1]) if nodes else 1, batch,
            [each.least_ticks for _, each in sorted(scan.costs.items())],
            cost("invlpg", 0) + _CLEAR_INSTRUCTIONS,
            cost("ipi_send", 0), cost("ipi_deliver", 0), cost("invlpg", 0),
            cost("link_request", 0), cost("link_reply", 0), 8 * PAGE / bandwidth / scan.ns_per_tick,
            2 * cost("link_latency", 0) + self.link_delay / scan.ns_per_tick,
            _TIME_SLICE_NS / scan.ns_per_tick)

    @cached_property
    def _roomy(self) -> Cache:
        """With room for everything, which leaves the first touch of each page."""
        return Cache(self.sized(4 * self.footprint, _MOST_WAYS), _MOST_WAYS, "fifo")

    def replays(self, jobs: Sequence[Job]) -> list[Replay]:
        """Each in the order of threads that gives its middle time."""
        new = [each for job in dict.fromkeys([*jobs, self._own, Job(self._roomy)])
               for seed in self._seeds if (each := job._replace(seed=seed)) not in self._replays]
        passes = min(max(host.usable_cores(), -(-len(new) // _MOST_JOBS)), len(new))
        machine = self._machine
        with ThreadPoolExecutor(host.usable_cores()) as pool:
            parts = [new[at::passes] for at in range(passes)]
            for part, found in zip(parts, pool.map(
                    lambda part: self.recording.replay(part, machine), parts)):
                self._replays.update(zip(part, found))
        return [self._middle(job) for job in jobs]

    def _orders(self, job: Job) -> list[Replay]:
        return sorted((self._replays[job._replace(seed=seed)] for seed in self._seeds),
                      key=lambda each: each.times[0])

    def _middle(self, job: Job) -> Replay:
        return self._orders(job)[len(self._seeds) // 2]

    def _likeness(self, replay: Replay) -> float:
        """What the model gets wrong of threads that thrash says little of a far shorter run."""
        own = self._middle(self._own).times[0]
        return min(replay.times[0] / max(own, 1), 1) ** 2 if self.overlap > 1 else 1

    def _doubt(self, job: Job, run: float) -> float:
        if self.overlap == 1 or job == self._own:
            return 0
        spread, own = (each[-1].times[0] - each[0].times[0]
                       for each in map(self._orders, (job, self._own)))
        return ((spread + own * self._likeness(self._middle(job))) * self.recording.ns_per_tick
                + min(_MODELS_ERROR * abs(run - self.run), run / 2))

    def _job(self, cache: Cache, link_delay: int) -> Job:
        return Job(cache, delay=(link_delay - self.link_delay) / self.recording.ns_per_tick)

    @cached_property
    def _own(self) -> Job:
        if self.cache.policy not in self.recording.policies:
            raise UsageError(f"cannot replay the recorded policy {self.cache.policy!r}; record the "
                             f"run with one of {', '.join(self.recording.policies)}")
        return self._job(self.cache, self.link_delay)

    def _corrections(self, own: Replay) -> Iterator[float]:
        """By kind: what the recorded run's misses took beyond the model's, in ticks."""
        modelled = [*(ticks / max(count, 1) for ticks, count in zip(own.times[1:], own.kinds)),
                    self._machine.alone[FAULTS]]
        for (_, cost), ticks in zip(sorted(self.recording.costs.items()), modelled):
            is_known = cost.counted >= _ENOUGH and ticks and self.overlap == 1
            yield cost.counted_ticks / cost.counted - ticks if is_known else 0

    def _change(self, replay: Replay, link_delay: int) -> float:
        own, more = self._middle(self._own), link_delay - self.link_delay
        ticks = replay.times[0] - own.times[0] + sum(
            (count - before) * correction for count, before, correction
            in zip(replay.kinds, own.kinds, self._corrections(own)))
        # A fork's write-backs and all other requests wait for their replies.
        write_backs = replay.other_write_backs - own.other_write_backs
        waits = (write_backs * self._machine.alone[REMOTE] * self.recording.ns_per_tick
                 + more * (self.recording.other_requests + write_backs))
        return ticks * self.recording.ns_per_tick + waits / self.overlap

    def run_time(self, replay: Replay, link_delay: int) -> float:
        error = self._middle(self._own).times[0] * self.recording.ns_per_tick - self.run
        return max(self.run + self._change(replay, link_delay)
                   + (1 - self._likeness(replay)) * error, 1)

    @cached_property
    def all_local(self) -> float:
        return self.run_time(self.replays([Job(self._roomy)])[0], self.link_delay)

    @staticmethod
    def sized(size: float, ways: int) -> int:
        """The nearest size for which a replay is exact."""
        step = CLASSES * ways * PAGE
        return max(round(size / step), 1) * step

    def _rivals(self, cache: Cache) -> list[str]:
        """Threads' order depends on the policy, so with them another can beat Belady's rule."""
        is_open = cache.policy == OPTIMAL and self.overlap > 1
        return [cache.policy, *(self.recording.policies if is_open else ())]

    def predict(self, caches: Sequence[Cache], link_delays: Sequence[int]) -> list[Prediction]:
        asked = [(cache, delay) for delay in link_delays for cache in dict.fromkeys(caches)]
        rivals = [[self._job(cache._replace(policy=policy), delay)
                   for policy in self._rivals(cache)] for cache, delay in asked]
        self.replays([*chain(*rivals)])
        found = []
        for (cache, link_delay), jobs in zip(asked, rivals):
            job = min(jobs, key=lambda each: self._middle(each).misses)
            run = self.run_time(replay := self._middle(job), link_delay)
            found.append(Prediction(cache, link_delay, replay, run, self._doubt(job, run),
                                    run / self.all_local,
                                    100 * cache.size / max(self.footprint, 1)))
        return found
