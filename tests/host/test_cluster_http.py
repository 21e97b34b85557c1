"""The HTTP server against a stand-in node: what reaches the kernel, and what bad clients do."""

import asyncio
import os
import socket
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import fake_qemu
import pytest

from legoprof import cli
from legoprof.cluster import http_port, http_server, peer
from legoprof.cluster.channel import Answer
from legoprof.errors import UsageError

HOST = "Host: 127.0.0.1\r\n"
FRAME = "0xffffffff80200010 [f+0x10]"
LOG = ["Kernel Lock Statistics", f"0xffffffff80300000 spin 9 2 0 8 3 5 90 9 11 0 {FRAME}",
       "  detail: ...", f"0xffffffff80300040 spin 9 0 0 0 0 0 90 9 11 0 {FRAME}",
       "End of lockstat: rows=2 lost=7 unit=ns"]


class Cluster:
    """Two nodes that note each command, behind a real server on a free loopback port."""

    def __init__(self, has_locks=True):
        self.commands, self.notices, self.has_locks = [], [], has_locks

    def _node(self, number):
        async def request(command):
            self.commands.append((number, command))
            if command == "cat /prof/hang":
                await asyncio.Event().wait()
            if command == "cat /prof/dead":
                return Answer(False, ["error: memory1 stopped before it answered"])
            return Answer(True, LOG)
        return SimpleNamespace(machine=SimpleNamespace(node=number),
                               channel=SimpleNamespace(request=request))

    def run(self, client):
        async def both():
            with ExitStack() as resources:
                server = http_port.open_server(0, self.has_locks, self.notices.append, resources)
                assert self.notices[0].startswith("serving http://127.0.0.1:")
                self.port = int(self.notices[0].rpartition(":")[2].strip("/"))
                asyncio.get_running_loop().set_exception_handler(
                    lambda _, context: crashes.append(context))
                serving = asyncio.create_task(server.serve([self._node(0), self._node(1)]))
                result = await asyncio.wait_for(client(), 60)
                assert not serving.done()
                serving.cancel()
                await asyncio.wait([serving])
                return result

        crashes = []
        result = asyncio.run(both())
        assert crashes == []
        return result

    async def send(self, data, half_close=False):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(data.encode("latin-1"))
        if half_close:
            writer.write_eof()
        answer = (await reader.read()).decode()
        writer.close()
        head, _, body = answer.partition("\r\n\r\n")
        assert f"Content-Length: {len(body.encode())}" in head.split("\r\n")
        return int(head.split()[1]), body

    def ask(self, data):
        return self.run(lambda: self.send(data))


def get(target, headers=HOST):
    return f"GET {target} HTTP/1.1\r\n{headers}\r\n"


@pytest.mark.parametrize("request_, node, command", [
    (get("/lockstat/enable"), 0, "echo lockstat on > /prof/kpctl"),
    (get("/lockstat/enable?contention&node=1"), 1, "echo lockstat contention > /prof/kpctl"),
    (get("/lockstat/disable", "host: LOCALHOST:9090\r\n"), 0, "echo lockstat off > /prof/kpctl"),
    (get("/lockstat/reset", HOST + "Sec-Fetch-Site: none\r\n"), 0,
     "echo lockstat reset > /prof/kpctl"),
    (get("/prof/heatmap/wait.part.0", HOST + "Referer: http://127.0.0.1/\r\n"), 0,
     "cat /prof/heatmap/wait.part.0"),
    ("GET /prof/points HTTP/1.0\n\n", 0, "cat /prof/points")])
def test_route(request_, node, command):
    cluster = Cluster()
    assert cluster.ask(request_)[0] == 200
    assert cluster.commands == [(node, command)]


def test_log_is_bare_and_a_loss_is_told():
    cluster = Cluster()
    assert cluster.ask(get("/lockstat/log")) == (200, f"{LOG[1]}\n")
    assert "lacks 7 events" in cluster.notices[-1]
    assert Cluster().ask(get("/lockstat/log?all")) == (200, f"{LOG[1]}\n{LOG[3]}\n")


@pytest.mark.parametrize("request_, status", [
    (get("/lockstat/enable", "Host: example.test\r\n"), 403),
    (get("/lockstat/enable", "Host: 127.0.0.1.example.test\r\n"), 403),
    (get("/lockstat/enable", HOST + "Origin: http://127.0.0.1.example.test\r\n"), 403),
    (get("/lockstat/enable", HOST + "Origin: null\r\n"), 403),
    (get("/lockstat/enable", HOST + "Referer: http://127.0.0.1:8000/page\r\n"), 403),
    (get("/lockstat/enable", HOST + "Sec-Fetch-Site: cross-site\r\n"), 403),
    (get("/lockstat/enable", HOST + "Sec-Fetch-Site: same-site\r\n"), 403),
    (get("/lockstat/enable?nod=1"), 400), (get("/lockstat/reset?all"), 400),
    (get("/lockstat/log?node=0&node=1"), 400), (get("/lockstat/log?node=7"), 404),
    (get("/lockstat/log?node=0%0apoweroff"), 404), (get("/poweroff"), 404),
    (get("/prof/points%0apoweroff"), 404), (get("/prof/points%20%3e%20/prof/kpctl"), 404),
    (get("/prof/points%0a"), 404), (get("/prof/../.rc"), 404),
    (f"POST /prof/kpctl HTTP/1.1\r\n{HOST}Content-Length: 4\r\n\r\nstop", 405),
    pytest.param(get("/" + "a" * 1_000_000), 431, id="long line"),
    pytest.param(get("/", HOST + "A: b\r\n" * 5000), 431, id="many lines")])
def test_refusal_reaches_no_kernel(request_, status):
    cluster = Cluster()
    got, body = cluster.ask(request_)
    assert (got, cluster.commands) == (status, [])
    assert body.startswith("error: ") and body.count("\n") == 1


@pytest.mark.parametrize("request_", [
    get("/lockstat/enable", ""), get("/lockstat/enable", HOST * 2),
    get("/lockstat/enable", HOST + "no colon\r\n"), "\x16\x03\x01\xff\x00\r\n\r\n"])
def test_a_malformed_request_is_refused_in_silence(request_, caplog):
    cluster = Cluster()
    assert (cluster.ask(request_)[0], cluster.commands, caplog.text) == (400, [], "")


def test_a_client_that_has_closed_its_half_is_answered():
    cluster = Cluster()
    assert cluster.run(lambda: cluster.send(get("/prof/points"), half_close=True))[0] == 200


def test_without_aiohttp_only_a_port_that_was_asked_for_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    monkeypatch.delitem(sys.modules, http_server.__name__)
    monkeypatch.setattr(http_port, "DEFAULT_PORT", 0)
    notices = []
    with ExitStack() as resources:
        http_port.open_server(None, True, notices.append, resources)
        with pytest.raises(UsageError, match="install the package python3-aiohttp"):
            http_port.open_server(0, True, notices.append, resources)
    assert len(notices) == 1 and "serves no HTTP" in notices[0]


def test_kernel_without_the_option():
    status, body = Cluster(has_locks=False).ask(get("/lockstat/enable"))
    assert status == 501 and "make TRACE=lockstats" in body


def test_deadlines_and_a_dead_node(monkeypatch):
    assert Cluster().ask(get("/prof/dead")) == (502, "error: memory1 stopped before it answered\n")
    monkeypatch.setattr(http_server, "KERNEL_SECONDS", 0.01)
    assert Cluster().ask(get("/prof/hang"))[0] == 504
    monkeypatch.setattr(http_server, "HEAD_SECONDS", 0.01)
    assert Cluster().ask("GET /lockstat/ena")[0] == 408


def test_silent_clients_do_not_shut_others_out(monkeypatch):
    monkeypatch.setattr(http_server, "HEAD_SECONDS", 600)
    cluster = Cluster()

    async def crowd():
        silent = [await asyncio.open_connection("127.0.0.1", cluster.port)
                  for _ in range(http_server.MAX_CLIENTS + 20)]
        answer = await cluster.send(get("/"))
        assert await silent[0][0].read() == b""
        for _, writer in silent:
            writer.transport.abort()
        return answer

    status, body = cluster.run(crowd)
    assert status == 200 and "/lockstat/enable" in body


def test_port_that_is_taken(tmp_path, monkeypatch, capfd):
    (tmp_path / "vmImage").write_bytes(fake_qemu.image())
    (tmp_path / "processor.log").write_text("an older run")
    monkeypatch.setenv("LEGOPROF_QEMU", fake_qemu.ENVIRONMENT["LEGOPROF_QEMU"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert cli.main(["run", "--kernel", str(tmp_path / "vmImage"), "--out", str(tmp_path),
                         "--http-port", str(port)]) == 2
        assert f"port {port}: Address already in use; choose another" in capfd.readouterr().err
        assert (tmp_path / "processor.log").read_text() == "an older run"

        monkeypatch.setattr(http_port, "DEFAULT_PORT", port)
        notices = []
        with ExitStack() as resources:
            http_port.open_server(None, True, notices.append, resources)
        assert len(notices) == 1 and f"serves no HTTP: cannot listen on port {port}" in notices[0]


@pytest.mark.parametrize("path", ["/", "/prof/points", "/lockstat/enable"])
def test_only_the_user_of_the_run_is_answered(monkeypatch, path):
    another = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: another)
    cluster = Cluster()
    assert cluster.ask(f"GET {path} HTTP/1.0\r\n\r\n") == (
        403, "error: only the user who started the run is answered\n")
    assert cluster.commands == []


def test_a_connection_has_an_owner_until_its_client_closes_it():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = listener.getsockname()
        with socket.create_connection(ours) as client:
            theirs = client.getsockname()
            assert peer.owner(theirs, ours) == os.geteuid()
            client.shutdown(socket.SHUT_WR)
            assert peer.owner(theirs, ours) == os.geteuid()
        assert peer.owner(theirs, ours) is None
        assert peer.owner(ours, ("127.0.0.1", 1)) is None  # finds only the listener
