"""The host's end of a node's control channel, COM2.

The kernel writes `ready` when it listens. A request is `ID COMMAND`. Its answer is any number of
`ID > TEXT` lines, then `ID = STATUS`; the answers to several requests interleave.
"""

import asyncio
import itertools
import re
import socket
from dataclasses import dataclass, field

from legoprof.guest.initrd import encode_command
from legoprof.cluster.pipes import BatchReader
from legoprof.errors import RunError

_KERNEL_WORKERS = 4
_PAUSE = 0.002
_ANSWER = re.compile(rb"(\d{1,18}) ([>=]) ?(.*)", re.DOTALL)


@dataclass
class Answer:
    ok: bool = False
    lines: list[str] = field(default_factory=list)


class Channel:
    def __init__(self, name: str, link: socket.socket) -> None:
        self._name = name
        self._link = link
        self._tail = b""
        self._ids = itertools.count(1)
        self._pending: dict[int, tuple[Answer, asyncio.Event]] = {}
        self._workers = asyncio.Semaphore(_KERNEL_WORKERS)
        self._ready_or_closed = asyncio.Event()
        self._closed = False
        self.ready = False
        link.setblocking(False)
        self._reader = BatchReader(link.fileno(), _PAUSE, self._on_data)

    def _on_data(self, data: bytes) -> None:
        *lines, self._tail = (self._tail + data).split(b"\n")
        for line in lines:
            match = _ANSWER.fullmatch(line)
            if match and int(match[1]) in self._pending:
                answer, _ = self._pending[int(match[1])]
                if match[2] == b">":
                    answer.lines.append(match[3].decode(errors="surrogateescape"))
                else:
                    answer.ok = match[3] == b"0"
                    self._complete(int(match[1]))
            elif line.endswith(b"ready") and not match:
                self.ready = True
                self._ready_or_closed.set()

    def _complete(self, number: int) -> None:
        # The kernel's worker is free only now, even if the caller gave up long ago.
        self._pending.pop(number)[1].set()
        self._workers.release()

    async def request(self, command: str) -> Answer:
        """Run a console command, once the node listens. The caller sets the deadline."""
        line = encode_command(command)
        await self._ready_or_closed.wait()
        await self._workers.acquire()
        if self._closed:
            self._workers.release()
            raise RunError(f"{self._name} has stopped; see its log")
        number, answer, done = next(self._ids), Answer(), asyncio.Event()
        self._pending[number] = (answer, done)
        # Never blocks: the socket's buffer holds far more than one request for each worker.
        self._link.sendall(b"%d %s\n" % (number, line))
        await done.wait()
        return answer

    def close(self) -> None:
        """The node has ended: fail what it has not answered."""
        self._reader.finish()
        self._closed = True
        self._ready_or_closed.set()
        for number, (answer, _) in list(self._pending.items()):
            answer.lines.append(f"error: {self._name} stopped before it answered; see its log")
            self._complete(number)
