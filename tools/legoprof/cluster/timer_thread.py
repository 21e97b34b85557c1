"""Keeps the thread that runs a QEMU's timers on the core of that machine's busiest CPU.

With no core to spare, the thread displaces some virtual CPU whenever a timer fires. If that is
the peer of the sampled CPU, the sample finds it waiting. If it is the sampled CPU itself, the
sample finds it just where it was.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from legoprof.cluster import host
from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node

_SHORTEST_INTERVAL = 0.05
_INTERVAL_PER_CPU = 0.005  # a look takes time for each thread
_CORE_FIELD = 36  # of /proc/PID/stat, counted from the one after the name


class _Threads:
    """A QEMU's threads but the first, which runs its timers. The busy ones are virtual CPUs."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._tasks = Path(f"/proc/{pid}/task")
        self._totals: dict[str, int] = {}
        self.busy: list[str] = []  # the busiest first

    def look(self, seconds: float) -> None:
        # Nanoseconds on a core, and waiting for one.
        before, self._totals = self._totals, {
            task: sum(map(int, (self._tasks / task / "schedstat").read_bytes().split()[:2]))
            for task in os.listdir(self._tasks) if task != str(self._pid)}
        gains = {task: total - before.get(task, 0) for task, total in self._totals.items()}
        self.busy = sorted((task for task in gains if gains[task] > seconds * 1e9 / 2),
                           key=gains.__getitem__, reverse=True)

    def place_timers(self, crowded: bool) -> None:
        cores = os.sched_getaffinity(0)
        if crowded and self.busy:
            status = (self._tasks / self.busy[0] / "stat").read_bytes().rpartition(b")")[2]
            cores = {int(status.split()[_CORE_FIELD])}
        os.sched_setaffinity(self._pid, cores)


class TimerThreads(Extension):
    async def serve(self, nodes: Sequence[Node]) -> None:
        cores, cpus = host.usable_cores(), sum(node.machine.cpus for node in nodes)
        interval = max(_SHORTEST_INTERVAL, cpus * _INTERVAL_PER_CPU)
        machines = {node: _Threads(node.pid) for node in nodes}
        while len(nodes) > 1 and cpus >= cores:
            await asyncio.sleep(interval)
            running = [threads for node, threads in machines.items() if not node.ended.is_set()]
            with suppress(OSError):  # a thread has ended meanwhile
                for threads in running:
                    threads.look(interval)
                crowded = sum(len(threads.busy) for threads in running) >= cores
                for threads in running:
                    threads.place_timers(crowded)
