"""RoCEv2 between virtio-net cards. The processor has a cable of its own to each memory node.

With --node, one machine is started, and the user's --link options say where its cards lead.
"""

import random
import re
from collections.abc import Sequence
from contextlib import ExitStack

from legoprof.cluster import network
from legoprof.cluster.capture import capture
from legoprof.cluster.machine import Extension, Machine
from legoprof.cluster.options import RunOptions
from legoprof.errors import UsageError
from legoprof.nodes import MAX_MEMORY_NODES

ONE_MACHINE = False


def _mac(node: int, cluster: int = 0) -> str:
    return (0x02 << 40 | cluster << 8 | node).to_bytes(6, "big").hex(":")


class Roce(Extension):
    def __init__(self, options: RunOptions) -> None:
        self._options = options

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        first, *others = machines
        # Other clusters may share a real network.
        mac = _mac(first.node, random.getrandbits(32) if _uses_tap(self._options) else 0)
        links = [network.plug_link(first, link, mac, resources) for link in self._options.links]
        for other in others:
            near, far = network.cable(resources)
            links.append(network.plug(first, near, mac))
            network.plug(other, far, _mac(other.node))
        if self._options.pcap:
            capture(first, links, self._options.pcap, resources)


def _uses_tap(options: RunOptions) -> bool:
    return any(link.startswith("tap:") for link in options.links)


def create(options: RunOptions) -> Extension:
    if (options.node is None) != (not options.links):
        raise UsageError("--node and --link go together: give both, or neither for a whole cluster")
    if len(options.links) > MAX_MEMORY_NODES:
        raise UsageError(f"a node has at most {MAX_MEMORY_NODES} links; give fewer --link options")
    if options.node and (options.commands or options.program or options.interactive):
        raise UsageError("a memory node only serves; give commands and programs to --node 0")
    if _uses_tap(options) and not re.search(rf"\broce\.ip{options.node}=", options.append):
        raise UsageError("a tap may lead to a real network, so name this node's address: "
                         f"--append roce.ip{options.node}=ADDRESS")
    return Roce(options)
