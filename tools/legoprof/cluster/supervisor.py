"""Watches running nodes until the run is over, and says what went wrong. Every wait is bounded."""

import asyncio
from collections.abc import Callable, Sequence

from legoprof.cluster.node import Node
from legoprof.cluster.options import RunOptions

FIRST_OUTPUT_SECONDS = 60.0
# How long the others get to end by themselves, once a node has ended.
POWER_OFF_SECONDS = 15.0
AFTER_FAILURE_SECONDS = 2.0
PEER_LOSS_SECONDS = 15.0  # longer than the kernel's default deadline for a call

_BACKTRACE_STEP = 0.4
_BACKTRACE_STEPS = 10


async def _all_end(nodes: Sequence[Node], seconds: float) -> bool:
    async def in_turn() -> None:
        for node in nodes:
            await node.ended.wait()

    try:
        await asyncio.wait_for(in_turn(), seconds)
    except asyncio.TimeoutError:
        return False
    return True


class Supervisor:
    def __init__(self, nodes: Sequence[Node], options: RunOptions,
                 notice: Callable[[str], None]) -> None:
        self._nodes = nodes
        self._options = options
        self._notice = notice
        self._ended: list[Node] = []  # in order, so that a cause is named before its effects
        self._hang: str | None = None

    def _running(self) -> list[Node]:
        return [node for node in self._nodes if not node.ended.is_set()]

    async def watch(self) -> None:
        """Return when nothing more is to be waited for. Nodes may still be running then."""
        watchers = [asyncio.create_task(self._watch_node(node)) for node in self._nodes]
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
            await self._collect_backtraces()

    async def _watch_clock(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        names = ", ".join(node.name for node in self._running())
        self._hang = (f"timed out after {seconds:g} s with {names} still running; "
                      "raise --timeout, or look for the hang in the closing backtraces")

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
                await _all_end(self._nodes, AFTER_FAILURE_SECONDS)
        elif not await _all_end(self._nodes, POWER_OFF_SECONDS):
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
            await _all_end(self._nodes[:1], PEER_LOSS_SECONDS)
            if not self._nodes[0].ended.is_set():
                return
        await asyncio.Event().wait()

    async def _collect_backtraces(self) -> None:
        running = self._running()

        def printed() -> int:
            return sum(node.console.bytes_seen for node in running)

        for node in running:
            node.request_backtraces()
        before = previous = printed()
        for _ in range(_BACKTRACE_STEPS):
            if await _all_end(running, _BACKTRACE_STEP) or before < previous == printed():
                break
            previous = printed()

    def failure(self) -> str | None:
        """The run's failure in one line, or None. All nodes have ended by now."""
        others = [node for node in self._nodes if node not in self._ended]
        # After a hang, our own NMI may be what ended a node.
        nodes = self._ended + [node for node in others if node.console.panic or not self._hang]
        # Nodes that crashed come first; then those that saw an error and powered off.
        nodes.sort(key=lambda node: node.console.powered_off)
        causes = [cause for cause in (*(node.failure() for node in nodes), self._hang) if cause]
        return "; ".join(causes) or None
