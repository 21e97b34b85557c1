"""Watches running nodes until the run is over, and says what went wrong. Every wait is bounded."""

import asyncio
from collections.abc import Callable, Sequence

from legoprof.cluster.cut_short import Reason, cut_short, show_stuck_boots
from legoprof.cluster.disk import Disk
from legoprof.cluster.node import Node, all_end
from legoprof.cluster.options import RunOptions

FIRST_OUTPUT_SECONDS = 60.0
# How long the others get to end by themselves, once a node has ended.
POWER_OFF_SECONDS = 15.0
AFTER_FAILURE_SECONDS = 2.0
PEER_LOSS_SECONDS = 15.0  # longer than the kernel's default deadline for a call

_DISK_PROBE_SECONDS = 1.0


class Supervisor:
    def __init__(self, nodes: Sequence[Node], options: RunOptions, disk: Disk,
                 notice: Callable[[str], None]) -> None:
        self._nodes = nodes
        self._options = options
        self._disk = disk
        self._notice = notice
        self._reason = Reason.NODE_FAILED  # why any node that is left will be cut short
        self._stop_asked = asyncio.Event()
        self._ended: list[Node] = []  # in order, so that a cause is named before its effects
        self._hang: str | None = None

    def _running(self) -> list[Node]:
        return [node for node in self._nodes if not node.ended.is_set()]

    def stop(self, reason: Reason) -> None:
        self._reason = reason
        self._stop_asked.set()

    async def watch(self) -> None:
        """Return when nothing more is to be waited for. Nodes may still be running then."""
        watchers = [asyncio.create_task(self._watch_node(node)) for node in self._nodes]
        watchers += map(asyncio.create_task, (self._watch_disk(), self._watch_for_stop()))
        if self._options.time_limit:
            watchers.append(asyncio.create_task(self._watch_clock(self._options.time_limit)))
        if not self._options.gdb:
            watchers.append(asyncio.create_task(self._watch_boot()))
        try:
            done, _ = await asyncio.wait(watchers, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for watcher in watchers:
                watcher.cancel()
        if self._hang:
            self._reason = Reason.TIMEOUT
            await show_stuck_boots(self._nodes)
        await cut_short(self._nodes, self._reason)

    async def _watch_for_stop(self) -> None:
        await self._stop_asked.wait()

    async def _watch_disk(self) -> None:
        while not self._disk.failure:
            await asyncio.sleep(_DISK_PROBE_SECONDS)
            self._disk.probe()
        self._notice(f"ending the run: {self._disk.failure}")
        self._reason = Reason.FULL_DISK
        for node in self._running():
            node.stop_saving()

    async def _watch_clock(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        names = ", ".join(node.name for node in self._running())
        self._hang = (f"timed out after {seconds:g} s with {names} still running; "
                      "raise --timeout, or look for a hang in the backtraces")

    async def _watch_boot(self) -> None:
        await asyncio.sleep(FIRST_OUTPUT_SECONDS)
        silent = [node.name for node in self._running() if not node.console.bytes_seen]
        if not silent:
            await asyncio.Event().wait()
        self._hang = (f"{', '.join(silent)} printed nothing in {FIRST_OUTPUT_SECONDS:g} s; "
                      "try --accel tcg, or --gdb to see where the boot stops")

    async def _watch_node(self, node: Node) -> None:
        await node.ended.wait()
        self._ended.append(node)
        if node is self._nodes[0]:
            await self._after_console_node(node)
        else:
            await self._after_memory_node(node)

    async def _after_console_node(self, node: Node) -> None:
        if node.failure():
            if node.console.powered_off:
                await all_end(self._nodes, AFTER_FAILURE_SECONDS)
        elif not await all_end(self._nodes, POWER_OFF_SECONDS):
            names = ", ".join(other.name for other in self._running())
            self._hang = f"{names} did not power off within {POWER_OFF_SECONDS:g} s of {node.name}"

    async def _after_memory_node(self, node: Node) -> None:
        failure = node.failure()
        if failure and not node.channel.ready:
            return  # it never came up, so the processor could only wait for it
        if failure and self._options.interactive:
            self._notice(failure)
        elif failure and not node.console.powered_off:
            # The processor gets time to notice the loss and to print its reports.
            await all_end(self._nodes[:1], PEER_LOSS_SECONDS)
            if not self._nodes[0].ended.is_set():
                return
        await asyncio.Event().wait()

    def failure(self) -> str | None:
        """The run's failure in one line, or None. All nodes have ended by now."""
        # Nodes that crashed come first; then those that saw an error and powered off.
        first = sorted(self._ended, key=lambda node: node.console.powered_off)
        # Our own NMI may be what ended a node that was still booting.
        later = [node for node in self._nodes if node not in self._ended
                 and (node.channel.ready or node.console.panic or not self._hang)]
        causes = (self._disk.failure, *(node.failure() for node in first), self._hang,
                  *(node.failure() for node in later))
        return "; ".join(filter(None, causes)) or None
