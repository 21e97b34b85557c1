"""RPC over RoCEv2 between our own kernels: clean links, bad ones, and nodes started one by one."""

import json
import os
import random
import shutil
import socket
import subprocess
from collections import Counter

import harness
import pytest
from legoprof.logs import read_run

BUSYBOX = shutil.which("busybox")
ROCE = ("--transport", "roce", "--cpus", 2, "--memory-cpus", 1)
BRIEF = "rpc.runs=30 rpc.budget_ms=100 rpc.threads=1,4"
LINES = [f"{random.Random(n).getrandbits(128):032x}\n" for n in range(1500)]
KINDS = ("drop", "duplicate", "reorder", "corrupt")


@pytest.fixture
def sorter(tmp_path):
    (tmp_path / "lines").write_text("".join(LINES))
    return ["--pcache", "256K", "--file", tmp_path / "lines", "--", BUSYBOX, "sort", "/lines"]


def sorted_well(run):
    return (run.out / "stdout").read_text() == "".join(sorted(LINES))


def counters(run, node="processor"):
    rows = read_run(str(run.out)).node(node).whole_tables["roce"].rows
    return {name: row.values["n"] for name, row in rows.items()}


def tshark(capture, *arguments):
    command = ["tshark", "-n", "-r", capture, "-o", "ip.check_checksum:TRUE", *arguments]
    return subprocess.run(command, text=True, capture_output=True, check=True,
                          timeout=harness.RUN_SECONDS).stdout


def test_two_memory_nodes_work_and_the_capture_is_clean(launch, sorter, tmp_path):
    capture = tmp_path / "all, of it.pcap"
    run = launch(*ROCE, "--no-bench", "--memory-nodes", 2, "--pcap", capture,
                 "--append", f"{BRIEF} roce.psn=0xffffe0", "-c", "rdmacheck 2", "-c", "bench rpc",
                 *sorter).finish().expect(0)
    assert sorted_well(run)
    assert "rdmacheck: node 2: SEND, WRITE and READ agree at 10 sizes, path MTU 4096" in run.log
    assert len(read_run(str(run.out)).node().whole_tables["rpc"].rows) == 10
    seen = counters(run)
    assert seen["bad_icrc"] == seen["damaged"] == seen["out_of_order"] == 0

    rows = [line.split("\t") for line in tshark(
        capture, "-T", "fields", "-e", "infiniband.bth.opcode", "-e", "infiniband.bth.psn",
        "-e", "ip.dst", "-e", "_ws.malformed", "-e", "_ws.expert.message").splitlines()]
    assert not [row for row in rows if row[3] or row[4]]
    packets = [row for row in rows if row[0]]
    # All but the SENDs with immediate, which RPCs and rdmacheck do not use.
    assert {int(row[0]) for row in packets} == set(range(18)) - {3, 5}
    assert {0xffffff, 0} <= {int(row[1]) for row in packets}
    received = Counter(row[2] for row in packets)
    assert received["192.0.2.11"] > 100 and received["192.0.2.12"] > 100
    assert len(packets) - received["192.0.2.10"] == seen["packets_sent"]


@pytest.mark.parametrize("percent, mtu", [(1, 1024), (10, 4096)])
def test_on_a_bad_link_every_call_runs_once(launch, sorter, percent, mtu):
    faults = " ".join(f"inject.link_{kind}={percent}" for kind in KINDS)
    run = launch(*ROCE, "--no-bench", "--append", f"{faults} roce.mtu={mtu}", "-c", "rdmacheck",
                 *sorter).finish().expect(0)
    assert sorted_well(run) and f"agree at 10 sizes, path MTU {mtu}" in run.log
    ours, theirs = counters(run), counters(run, "memory1")
    for seen in (ours, theirs):
        assert seen["retransmitted"] and seen["duplicates"] and seen["bad_icrc"]
        assert all(seen[f"injected_{kind}"] for kind in KINDS)
    # The memory node reports before the last calls are made.
    assert theirs["messages_received"] < ours["messages_posted"]
    boot = read_run(str(run.out))
    assert boot.value("points", "memory_read_page", "nr", "memory1") == \
        boot.value("points", "pcache_fill", "nr") > 100


def test_boot_benchmarks_measure_the_bare_link(boot):
    run = boot("--transport", "roce", "--cpus", 1, "--append", BRIEF, "-c", "bench floor")
    logs = read_run(str(run.out))
    assert logs.value("rpc", "s32-r4096-t1", "p50") > 0
    assert logs.value("floor", "link_small", "n") and logs.value("floor", "link_page", "n")


def test_a_trace_follows_each_miss_across_the_link(launch, sorter):
    run = launch(*ROCE, "--no-bench", "--trace", "pcache,rpc", *sorter).finish().expect(0)
    traced = subprocess.run([harness.LEGOPROF, "trace", run.out, "--misses", "--format=json"],
                            text=True, capture_output=True, timeout=harness.RUN_SECONDS)
    assert traced.returncode == 0, traced.stderr
    misses = json.loads(traced.stdout)["misses"]
    assert misses["remote"] == read_run(str(run.out)).value("summary", "remote_misses", "nr") > 100
    assert misses["incomplete"] == 0 and misses["mean"]["parts"]["handler"] > 0


def test_a_cut_link_is_named(launch):
    run = launch(*ROCE, "--no-bench", "-c", "set roce.timeout_ms=200 inject.link_drop=100",
                 "-c", "on 1 help").finish().expect(1)
    assert "memory node 1 at 192.0.2.11 acknowledges nothing: the link is cut" in run.error
    assert counters(run)["timeouts"] > 7


def free_ports():
    with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as two:
        one.bind(("127.0.0.1", 0))
        two.bind(("127.0.0.1", 0))
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]


def test_nodes_start_one_by_one_and_notice_restarts(launch, sorter):
    ends = free_ports()

    def start(node, *arguments):
        return launch(*ROCE, "--no-bench", "--node", node, "--link",
                      f"udp:{ends[node]},{ends[1 - node]}", "--append",
                      "roce.ip0=198.51.100.1 roce.ip1=198.51.100.2", *arguments)

    def stop(node):
        """As a power cut does: on SIGTERM a node would take leave of its peer."""
        machines = list(node.qemus().values())
        node.kill()
        harness.wait_until(lambda: not any(map(harness.is_running, machines)), "QEMU to end")

    processor, memory = start(0, "--interactive"), start(1)
    processor.wait_for("is up over roce")
    stop(memory)
    memory = start(1).wait_for("Booted up", "memory1")
    processor.type("on 1 help\n")
    assert "memory node 1 at 198.51.100.2 has restarted" in processor.finish().expect(1).error

    # A processor that dies leaves the files' and the program's spaces, whose numbers the next uses.
    processor = start(0, "--", BUSYBOX, "cat")
    harness.wait_until(lambda: "spaces 2" in " ".join(
        memory.ctl("--node", 1, "cat /sys/store").stdout.split()), "the program's address space")
    stop(processor)
    assert sorted_well(start(0, *sorter).finish().expect(0))
    assert "freeing what it held" in memory.finish().expect(0).log


_BRIDGED_TAPS = """
mount -t sysfs sys /sys && ip link add switch up type bridge || exit 77
for tap in tap0 tap1; do
    ip tuntap add $tap mode tap && ip link set $tap master switch up || exit 77
done
"$@" --node 1 --link tap:tap1 --out memory &
"$@" --node 0 --link tap:tap0 --out processor -c rdmacheck && wait $!
"""


def test_taps_on_a_bridge_in_a_namespace_of_their_own(default_image, tmp_path):
    private = ["unshare", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("this host allows no network namespaces")
    result = subprocess.run(
        [*private, "sh", "-c", _BRIDGED_TAPS, "sh", harness.LEGOPROF, "run", *map(str, ROCE),
         "--kernel", default_image, "--accel", "tcg", "--no-bench", "--timeout", "120",
         "--append", "roce.ip0=198.51.100.1 roce.ip1=198.51.100.2"],
        cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path), "XDG_RUNTIME_DIR": ""},
        stdin=subprocess.DEVNULL, text=True, capture_output=True, timeout=harness.RUN_SECONDS)
    if result.returncode == 77:
        pytest.skip(f"this host allows no taps on a bridge: {result.stderr.strip()}")
    assert result.returncode == 0, result.stderr
    assert "agree at 10 sizes, path MTU 1024" in result.stdout


@pytest.mark.parametrize("words, cause", [
    ("--pcap x", "add --transport roce"),
    ("--transport roce --node 1", "--node and --link go together"),
    ("--transport roce --node 2 --link fd:99", "not in the cluster"),
    ("--transport roce --node 0 --link fd:999", "not a connected datagram socket"),
    ("--transport roce --node 0 --link udp:1", "is not a link"),
    ("--transport roce --node 0 --link tap:none0", "name this node's address"),
    ("--transport roce --node 0 --link tap:none0 --append roce.ip0=192.0.2.1", "no such tap"),
    ("--transport roce --node 1 --link fd:99 -c help", "only serves"),
    ("--transport roce --pcap missing/x", "choose another file")])
def test_bad_options_are_refused(launch, words, cause):
    assert cause in launch(*words.split()).finish().expect(2).error
