"""Programs' standard streams: output is saved whole and shown if it is text; input is on demand."""

import asyncio
import os
import socket
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof.cluster import ports
from legoprof.cluster.keyboard import read_standard_input
from legoprof.cluster.machine import Extension, Machine, socket_pair
from legoprof.cluster.node import Node
from legoprof.cluster.ports import Port
from legoprof.cluster.terminal import Terminal
from legoprof.errors import UsageError
from legoprof.guest.initrd import MAX_TOTAL_BYTES

_MOST_SHOWN = 64 << 10
_LOOK_SECONDS = 0.1
_COUNT_BYTES = 4


def redirected_input() -> bytes | None:
    """The rest of standard input, if it is a file: a deterministic run cannot wait for more."""
    status = os.fstat(0)
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > MAX_TOTAL_BYTES:
        raise UsageError(f"standard input is larger than the limit of {MAX_TOTAL_BYTES >> 20} MiB")
    return os.pread(0, status.st_size, os.lseek(0, 0, os.SEEK_CUR))


class _Echo:
    """Shows the start of a file that QEMU is writing."""

    def __init__(self, path: Path, terminal: Terminal, resources: ExitStack) -> None:
        self._path = path
        self._terminal = terminal
        self._stream = resources.enter_context(open(path, "rb", buffering=0))
        self._tail = b""
        self._given_up = False

    def look(self, last: bool = False) -> None:
        if self._given_up:
            return
        text = self._tail + self._stream.read(_MOST_SHOWN + 1)
        binary = b"\0" in text
        self._given_up = binary or self._stream.tell() > _MOST_SHOWN
        *lines, self._tail = text.split(b"\n")
        if last and self._tail and not self._given_up:
            lines.append(self._tail)
        if lines and not binary:
            self._terminal.show(f"{self._path.name}| ".encode(),
                                [line.removesuffix(b"\r") for line in lines], from_kernel=False)
        if self._given_up:
            self._terminal.notice(f"the program's output is {'binary' if binary else 'long'}; "
                                  f"all of it goes to {self._path}")


class Stdio(Extension):
    def __init__(self, out: Path, terminal: Terminal, forward_input: bool) -> None:
        self._out = out
        self._terminal = terminal
        self._forward_input = forward_input
        self._echoes: list[_Echo] = []
        self._input: socket.socket | None = None

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        processor = machines[0]
        for port, name in ((Port.STDOUT, "stdout"), (Port.STDERR, "stderr")):
            ports.save_port(processor, port, self._out / name, resources)
            self._echoes.append(_Echo(self._out / name, self._terminal, resources))
        if self._forward_input:
            self._input, theirs = socket_pair(resources)
            self._input.setblocking(False)
            processor.add_socket(Port.STDIN.chardev, theirs.fileno())
            ports.add_port(processor, Port.STDIN)

    async def _answer_reads(self, link: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while request := await loop.sock_recv(link, _COUNT_BYTES):
            data = await read_standard_input(int.from_bytes(request, "little"))
            await loop.sock_sendall(link, len(data).to_bytes(_COUNT_BYTES, "little") + data)

    def _look(self, last: bool = False) -> None:
        for echo in self._echoes:
            echo.look(last)

    async def _show_output(self) -> None:
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                self._look()
        finally:
            self._look(last=True)

    async def serve(self, nodes: Sequence[Node]) -> None:
        # Otherwise what a program printed last would come after the closing reports.
        nodes[0].before_showing = self._look
        await asyncio.gather(self._show_output(),
                             *([self._answer_reads(self._input)] if self._input else []))
