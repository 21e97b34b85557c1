"""Shared memory between machines: one ivshmem region, and a doorbell for each node.

The launcher plays ivshmem-server. All peers are known beforehand, so the whole handshake is
queued on a socket pair before QEMU starts, and nothing has to be served afterwards.
"""

import os
import socket
import struct
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from legoprof.cluster.machine import Extension, Machine, memory_file, socket_pair
from legoprof.cluster.options import MIB, RunOptions

ONE_MACHINE = False

_PROTOCOL_VERSION = 0
_REGION_MESSAGE = -1

_eventfd = getattr(os, "eventfd")  # mypy 1.0 does not know it


def region_size(memory_nodes: int, window: int) -> int:
    """The links, the window and its bits, rounded up to a power of two as a PCI BAR must be."""
    return 1 << ((5 + 5 * memory_nodes) * MIB + window + window // 4096 - 1).bit_length()


def _greet(server: socket.socket, node: int, region: int, doorbells: Mapping[int, int]) -> None:
    server.sendall(struct.pack("<qq", _PROTOCOL_VERSION, node))
    socket.send_fds(server, [struct.pack("<q", _REGION_MESSAGE)], [region])
    for peer in sorted(doorbells, key=lambda peer: peer == node):  # its own doorbell goes last
        socket.send_fds(server, [struct.pack("<q", peer)], [doorbells[peer]])


class SharedMemory(Extension):
    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        region = memory_file("shm", b"", resources)
        os.ftruncate(region, region_size(len(machines) - 1, sum(each.window for each in machines)))
        doorbells = {}
        for machine in machines:
            if machines[-1].window:
                machine.words["shm.lent_size"] = machines[-1].window
            doorbells[machine.node] = _eventfd(0)
            resources.callback(os.close, doorbells[machine.node])
        for machine in machines:
            server, client = socket_pair(resources)
            _greet(server, machine.node, region, doorbells)
            machine.add_socket("ivshmem", client.fileno())
            machine.arguments += ["-device", "ivshmem-doorbell,vectors=1,chardev=ivshmem"]


def create(options: RunOptions) -> Extension:
    return SharedMemory()
