"""Serves http_routes.py to the run's user, one request a connection. No client can disturb it."""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from http import HTTPStatus

from legoprof.cluster import http_request, http_routes, peer
from legoprof.cluster.http_request import MAX_HEAD_BYTES, Refusal, Request
from legoprof.cluster.http_routes import Page
from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node
from legoprof.errors import LegoprofError, UsageError
from legoprof.text import printable

ADDRESS = "127.0.0.1"
DEFAULT_PORT = 9090
MAX_CLIENTS = 64
HEAD_SECONDS = 10.0
KERNEL_SECONDS = 120.0
SEND_SECONDS = 30.0
_LINGER_SECONDS = 1.0
_AT_ONCE = 2  # of a node's four workers, so that `legoprof ctl` still gets through


def open_server(port: int | None, has_locks: bool, notice: Callable[[str], None],
                resources: ExitStack) -> Extension:
    """A port that was asked for must be free. Without the default one, the run goes on."""
    wanted = DEFAULT_PORT if port is None else port
    try:
        listener = resources.enter_context(socket.create_server((ADDRESS, wanted)))
    except OSError as error:
        cause = (f"cannot listen on port {wanted}: {str(error.strerror).partition(' (')[0]}; "
                 "choose another with --http-port PORT, or 0 for any free one")
        if port is not None:
            raise UsageError(cause) from None
        notice(f"warning: this run serves no HTTP: {cause}")
        return Extension()
    notice(f"serving http://{ADDRESS}:{listener.getsockname()[1]}/")
    return HttpServer(listener, has_locks, notice)


async def _read_head(reader: asyncio.StreamReader) -> list[str]:
    lines: list[str] = []
    size = 0
    with suppress(ValueError):  # one line alone is too long
        while size <= MAX_HEAD_BYTES:
            line = await reader.readline()
            if not line.endswith(b"\n"):
                raise Refusal(HTTPStatus.BAD_REQUEST, "the request is cut short")
            if line in (b"\n", b"\r\n"):
                return lines
            size += len(line)
            lines.append(line.decode("latin-1").rstrip("\r\n"))
    raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
                  f"a request has at most {MAX_HEAD_BYTES} bytes")


def _encode(status: HTTPStatus, page: Page) -> bytes:
    body = "".join(f"{printable(line)}\n" for line in page.lines).encode()
    headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(body)),
               "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Allow": "GET",
               "Connection": "close", **page.headers}
    return "".join([f"HTTP/1.1 {status.value} {status.phrase}\r\n",
                    *(f"{name}: {value}\r\n" for name, value in headers.items()),
                    "\r\n"]).encode() + body


async def _send(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, data: bytes) -> None:
    async def discard_input() -> None:
        while await reader.read(1 << 16):
            pass

    writer.transport.set_write_buffer_limits(0)
    writer.write(data)
    await asyncio.wait_for(writer.drain(), SEND_SECONDS)
    writer.write_eof()
    # Closing with input unread would reset the connection, and lose the answer.
    await asyncio.wait_for(discard_input(), _LINGER_SECONDS)


def _require_own_user(writer: asyncio.StreamWriter) -> None:
    """Every user of the host can reach a loopback port."""
    theirs, ours = writer.get_extra_info("peername"), writer.get_extra_info("sockname")
    try:
        owner = peer.owner(theirs, ours) if theirs else None
    except OSError as error:
        raise Refusal(HTTPStatus.FORBIDDEN, f"this host cannot tell who is asking ({error}); "
                                            "use `legoprof ctl`") from None
    if owner != os.geteuid():
        raise Refusal(HTTPStatus.FORBIDDEN, "only the user who started the run is answered")


class HttpServer(Extension):
    def __init__(self, listener: socket.socket, has_locks: bool,
                 notice: Callable[[str], None]) -> None:
        self._listener, self._has_locks, self._notice = listener, has_locks, notice
        self._clients: set[asyncio.Task[None]] = set()
        self._unheard: dict[asyncio.StreamReader, None] = {}  # oldest first

    async def serve(self, nodes: Sequence[Node]) -> None:
        self._nodes = {str(node.machine.node): (node, asyncio.Semaphore(_AT_ONCE))
                       for node in nodes}
        server = await asyncio.start_server(self._accept, sock=self._listener, limit=MAX_HEAD_BYTES)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            if self._clients:
                await asyncio.wait(self._clients, timeout=_LINGER_SECONDS)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Clients that say nothing make way for a new one, so they cannot shut it out.
        if len(self._clients) >= MAX_CLIENTS:
            if not self._unheard:
                writer.transport.abort()
                return
            oldest = next(iter(self._unheard))
            del self._unheard[oldest]
            oldest.set_exception(ConnectionAbortedError())
        self._unheard[reader] = None
        task = asyncio.create_task(self._converse(reader, writer))
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, asyncio.TimeoutError):
                try:
                    request = await self._hear(reader)
                    _require_own_user(writer)
                    answer = _encode(HTTPStatus.OK, await self._answer(request))
                except Refusal as refusal:
                    answer = _encode(refusal.status, Page([f"error: {refusal}"]))
                await _send(reader, writer, answer)
        finally:
            writer.transport.abort()

    async def _hear(self, reader: asyncio.StreamReader) -> Request:
        try:
            return http_request.parse(await asyncio.wait_for(_read_head(reader), HEAD_SECONDS))
        except asyncio.TimeoutError:
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT,
                          f"no whole request came in {HEAD_SECONDS:g} s") from None
        finally:
            self._unheard.pop(reader, None)

    async def _answer(self, request: Request) -> Page:
        if request.path == "/":
            return Page(http_routes.INDEX.splitlines())
        route = http_routes.find(request)
        if request.path.startswith("/lockstat/") and not self._has_locks:
            raise Refusal(HTTPStatus.NOT_IMPLEMENTED, "this kernel was built without "
                          "CONFIG_PROFILING_LOCKS; rebuild it with `make TRACE=lockstats`")
        number = request.query.get("node", next(iter(self._nodes)))
        if number not in self._nodes:
            raise Refusal(HTTPStatus.NOT_FOUND, f"the cluster has no machine for node "
                          f"{number[:20]!r}; choose from {', '.join(self._nodes)}")
        try:
            lines = await asyncio.wait_for(self._ask(number, route.command), KERNEL_SECONDS)
        except asyncio.TimeoutError:
            raise Refusal(HTTPStatus.GATEWAY_TIMEOUT, f"node {number} did not answer in "
                          f"{KERNEL_SECONDS:g} s; see its log") from None
        except LegoprofError as error:
            raise Refusal(HTTPStatus.BAD_GATEWAY, str(error)) from None
        page = route.present(lines)
        if page.warning:
            self._notice(f"warning: node {number}: {page.warning}")
        return page

    async def _ask(self, number: str, command: str) -> list[str]:
        node, turn = self._nodes[number]
        async with turn:
            answer = await node.channel.request(command)
        if answer.ok:
            return answer.lines
        cause = answer.lines[-1].removeprefix("error: ") if answer.lines else f"{command} failed"
        raise Refusal(HTTPStatus.NOT_FOUND if cause.startswith("no ") else HTTPStatus.BAD_GATEWAY,
                      cause)
