"""One QEMU machine before it starts, and the interface of whatever adds to machines."""

import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from legoprof.nodes import name_of

if TYPE_CHECKING:
    from legoprof.cluster.node import Node


@dataclass
class Machine:
    node: int
    role: str  # processor, memory or both
    cpus: int
    ram: int
    words: dict[str, str | int] = field(default_factory=dict)  # the kernel's command line
    arguments: list[str] = field(default_factory=list)  # further QEMU arguments
    fds: list[int] = field(default_factory=list)  # descriptors that QEMU inherits
    window: int = 0  # bytes of its memory that other machines may reach
    simulated: bool = False  # the kernel makes its CPUs out of one

    @property
    def name(self) -> str:
        return name_of(self.node if self.role == "memory" else 0)

    def inherit(self, fd: int) -> str:
        """Hand QEMU a descriptor, and return a path by which QEMU can open it.

        Passing files this way leaves nothing on disk, and no user's path needs QEMU's quoting.
        """
        self.fds.append(fd)
        return f"/proc/self/fd/{fd}"

    def add_socket(self, chardev: str, fd: int, listening: bool = False) -> None:
        """Give QEMU a socket as the character device named `chardev`."""
        self.fds.append(fd)
        server = ",server=on,wait=off" if listening else ""
        self.arguments += ["-chardev", f"socket,id={chardev},fd={fd}{server}"]


class Extension:
    """A transport, a device or a host service that takes part in a run."""

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        """Add devices and kernel words. `resources` is closed once every QEMU has ended."""

    async def serve(self, nodes: Sequence["Node"]) -> None:
        """Run beside the nodes until cancelled. An exception ends the run."""


def socket_pair(resources: ExitStack) -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    return resources.enter_context(ours), resources.enter_context(theirs)


def memory_file(name: str, data: bytes, resources: ExitStack) -> int:
    """A descriptor of a nameless file that holds `data`."""
    stream = resources.enter_context(open(os.memfd_create(f"legoprof-{name}"), "wb"))
    stream.write(data)
    stream.flush()
    return stream.fileno()
