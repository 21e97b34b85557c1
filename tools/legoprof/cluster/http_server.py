"""Serves http_routes.py with aiohttp, one request a connection. No client can disturb the run."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import cast

from aiohttp import web

from legoprof.cluster import http_request, http_routes
from legoprof.cluster.http_request import Refusal, Request
from legoprof.cluster.http_routes import Page
from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node
from legoprof.errors import LegoprofError
from legoprof.text import printable

MAX_CLIENTS = 64
MAX_HEAD_BYTES = 8192
HEAD_SECONDS = 10.0
KERNEL_SECONDS = 120.0
SEND_SECONDS = 30.0
_LINGER_SECONDS = 1.0
_AT_ONCE = 2  # of a node's four workers, so that `legoprof ctl` still gets through
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Allow": "GET"}
_SILENT = logging.Logger(__name__, logging.CRITICAL)  # a bad request is not for the terminal


class _Connection(web.RequestHandler):
    """Adds what aiohttp lacks: deadlines, and limits on a whole request and on the clients."""

    def __init__(self, server: web.Server) -> None:
        super().__init__(server, loop=asyncio.get_running_loop(), logger=_SILENT,
                         access_log=_SILENT)
        self._server = server
        self._received = 0
        self._deadline: asyncio.TimerHandle | None = None
        self.unheard = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._link = cast(asyncio.Transport, transport)
        others = cast(list[_Connection], self._server.connections)  # oldest first
        others = [other for other in others if not other._link.is_closing()]
        super().connection_made(transport)
        self._after(HEAD_SECONDS, lambda: self._refuse(HTTPStatus.REQUEST_TIMEOUT))
        # Clients that say nothing make way for a new one, so they cannot shut it out.
        if len(others) >= MAX_CLIENTS:
            next((other for other in others if other.unheard), self)._link.abort()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self.unheard and self._received > MAX_HEAD_BYTES:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif self.unheard:
            super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        return True  # `nc -N` still waits for its answer

    def heard(self) -> None:
        self.unheard = False
        self._after(KERNEL_SECONDS + SEND_SECONDS, self._link.abort)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = asyncio.get_running_loop().call_later(seconds, action)

    def _refuse(self, status: HTTPStatus) -> None:
        self.unheard = False
        if not self._link.is_closing():
            body = f"error: a request has at most {MAX_HEAD_BYTES} bytes and {HEAD_SECONDS:g} s\n"
            self._link.write(f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
                             f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        # Closing at once, with input unread, would reset the connection and lose the answer.
        self._after(_LINGER_SECONDS, self._link.abort)


class HttpServer(Extension):
    def __init__(self, listener: socket.socket, has_locks: bool,
                 notice: Callable[[str], None]) -> None:
        self._listener, self._has_locks, self._notice = listener, has_locks, notice

    async def serve(self, nodes: Sequence[Node]) -> None:
        self._nodes = {str(node.machine.node): (node, asyncio.Semaphore(_AT_ONCE))
                       for node in nodes}
        server = web.Server(self._respond)
        listening = await asyncio.get_running_loop().create_server(lambda: _Connection(server),
                                                                   sock=self._listener)
        try:
            await asyncio.Event().wait()
        finally:
            listening.close()
            await server.shutdown(_LINGER_SECONDS)

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        cast(_Connection, request.protocol).heard()
        try:
            status, page = HTTPStatus.OK, await self._answer(http_request.admit(request))
        except Refusal as refusal:
            status, page = refusal.status, Page([f"error: {refusal}"])
        response = web.Response(status=status, headers=_HEADERS | page.headers,
                                text="".join(f"{printable(line)}\n" for line in page.lines))
        response.force_close()
        return response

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
