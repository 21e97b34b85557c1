"""Serves `legoprof ctl` on a Unix socket. control_client.py describes the protocol."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from legoprof.cluster import runtime
from legoprof.cluster.control_client import SOCKET_NAME
from legoprof.cluster.machine import Extension, Machine
from legoprof.cluster.node import Node
from legoprof.errors import LegoprofError

_REQUEST_SECONDS = 10.0
_LAST_REPLY_SECONDS = 1.0


class ControlServer(Extension):
    def __init__(self, sockets: Path, out: Path, deterministic: bool) -> None:
        self._path = sockets / SOCKET_NAME
        self._out = out.resolve()
        self._deterministic = deterministic
        self._nodes: dict[int, Node] = {}
        self._clients: set[asyncio.Task[None]] = set()

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        self._listener = resources.enter_context(runtime.listen(self._path))

    async def serve(self, nodes: Sequence[Node]) -> None:
        self._nodes = {node.machine.node: node for node in nodes}
        # Not start_unix_server, which since Python 3.13 looks up the name that the socket was bound
        # by. That name was good only during runtime.listen().
        server = await asyncio.start_server(self._accept, sock=self._listener)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            if self._clients:
                await asyncio.wait(self._clients, timeout=_LAST_REPLY_SECONDS)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        hello = {"out": str(self._out), "pid": os.getpid(), "nodes": list(self._nodes)}
        try:
            # A client that leaves or talks nonsense must not disturb the run.
            with suppress(OSError, ValueError, LookupError, TypeError, asyncio.TimeoutError):
                writer.write(json.dumps(hello).encode() + b"\n")
                request = json.loads(await asyncio.wait_for(reader.readline(), _REQUEST_SECONDS))
                reply = await self._run(self._nodes[request["node"]], str(request["command"]),
                                        reader)
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()
        finally:
            writer.close()

    async def _run(self, node: Node, command: str, client: asyncio.StreamReader) -> object:
        if self._deterministic:
            return {"error": "a deterministic run takes no input; give it commands with -c"}
        # A command that is still queued when its client gives up must not run later.
        request = asyncio.create_task(node.channel.request(command))
        departure = asyncio.create_task(_departure(client))
        try:
            await asyncio.wait([request, departure], return_when=asyncio.FIRST_COMPLETED)
            if not request.done():
                raise ConnectionResetError
            return {"ok": request.result().ok, "lines": request.result().lines}
        except LegoprofError as error:
            return {"error": str(error)}
        finally:
            request.cancel()
            departure.cancel()


async def _departure(client: asyncio.StreamReader) -> None:
    with suppress(OSError):
        while await client.read(4096):
            pass
