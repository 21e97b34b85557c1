"""Has running nodes end their work, print their reports and power off; see kernel/cut_short.c."""

from collections.abc import Sequence
from enum import IntEnum

from legoprof.cluster.node import Node, all_end

SILENCE_SECONDS = 15.0  # longer than the kernel's default deadline for a call
MOST_SECONDS = 60.0
BACKTRACE_SECONDS = 2.0

_STEP = 0.5
_TRIES = 8
_PANIC = 0x80


class Reason(IntEnum):
    """The kernel has the same list."""

    TIMEOUT = 1
    SIGINT = 2
    SIGTERM = 3
    SIGHUP = 4
    FULL_DISK = 5
    NODE_FAILED = 6


async def _await_end(nodes: Sequence[Node], cluster: Sequence[Node], patience: float,
                     request: int = 0) -> None:
    """Wait for the nodes to end, for as long as the cluster keeps printing."""
    silence, printed = 0.0, -1
    for step in range(int(MOST_SECONDS / _STEP)):
        # An NMI is lost if it meets one of the sampler's, so ask until the node says that it heard.
        for node in nodes:
            heard = node.console.panic if request & _PANIC else step and node.console.cut_short
            if request and step < _TRIES and not heard and node.console.power_off_status is None:
                node.send_nmi(request)
        if await all_end(nodes, _STEP):
            return
        before, printed = printed, sum(node.console.bytes_seen for node in cluster)
        silence = silence + _STEP if printed == before else 0
        if silence >= patience:
            return


async def cut_short(cluster: Sequence[Node], reason: Reason) -> None:
    """The first node powers the others off. They are asked only if it could not."""
    for group in (cluster[:1], cluster[1:]):
        # One that is still booting has measured nothing, and does not listen.
        nodes = [node for node in group if node.channel.ready and not node.ended.is_set()]
        await _await_end(nodes, cluster, SILENCE_SECONDS, reason)
        # A panic waits for no lock and no other CPU, and prints the reports too.
        await _await_end(nodes, cluster, SILENCE_SECONDS, reason | _PANIC)


async def show_stuck_boots(cluster: Sequence[Node]) -> None:
    nodes = [node for node in cluster if not node.channel.ready and not node.ended.is_set()]
    for node in nodes:
        node.send_nmi()
    await _await_end(nodes, cluster, BACKTRACE_SECONDS)
