"""Our kernel against Linux's Soft-RoCE, in both directions, and the programs on libibverbs."""

import hashlib
import random
import re
import shutil
import subprocess

import harness
import pytest
from legoprof.logs import read_run

BUSYBOX = shutil.which("busybox")
OUR_MEMORY = "192.0.2.11"
BRIEF = "--runs 20 --budget-ms 100"
BRIEF_WORDS = "rpc.runs=20 rpc.budget_ms=100 rpc.threads=1,2"
FAULTS = " ".join(f"inject.link_{kind}=3" for kind in ("drop", "duplicate", "reorder", "corrupt"))
CASES = {*(f"s{send}-r{reply}-t{threads}" for send in (32, 4200) for reply in (4, 4096)
           for threads in (1, 2)), "pcache_miss", "pcache_flush"}


def parse(text, path):
    path.write_text(text)
    return read_run(str(path))


def counters(run, node="processor"):
    rows = read_run(str(run.out)).node(node).whole_tables["roce"].rows
    return {name: row.values["n"] for name, row in rows.items()}


def memd_says(linux, pattern):
    return harness.wait_until(lambda: re.search(pattern, linux.output("cat /tmp/memd.log")),
                              pattern)


def sort_lines(folder):
    """Arguments that sort a file several times the pcache's size, and the digest of the result."""
    lines = [f"{random.Random(n).getrandbits(128):032x}\n" for n in range(1500)]
    (folder / "lines").write_text("".join(lines))
    return (["--pcache", "256K", "--file", folder / "lines", "--", BUSYBOX, "sort", "/lines"],
            hashlib.sha256("".join(sorted(lines)).encode()).hexdigest())


def digest(run):
    return hashlib.sha256((run.out / "stdout").read_bytes()).hexdigest()


@pytest.mark.parametrize("mtu", [1024, 4096])
def test_our_processor_runs_the_benchmark_and_a_program_on_lego_memd(linux, lego, tmp_path, mtu):
    linux.start_memd(f"--mtu {mtu} --once")
    program, expected = sort_lines(tmp_path)
    run = lego(0, "--append", f"{BRIEF_WORDS} roce.psn=0xfffff0", "-c", "rdmacheck",
               *program).finish().expect(0)
    assert digest(run) == expected
    assert f"SEND, WRITE and READ agree at 10 sizes, path MTU {mtu}" in run.log
    assert set(read_run(str(run.out)).node().whole_tables["rpc"].rows) == CASES
    assert counters(run)["bad_icrc"] == 0

    memd_says(linux, r"has powered off; freed its 0 pages(?s:.*)End of store")
    memd = parse(linux.stop_memd(), tmp_path / "memd.log")
    assert memd.value("handlers", "page_read", "n") > 100
    assert memd.value("handlers", "echo", "p50") > 0
    # The benchmark's calls are not in the points, but for its short pass apart.
    assert 100 < memd.value("points", "rpc_handler/page_read", "nr") \
        < memd.value("handlers", "page_read", "n")


def test_a_bad_link_and_a_slow_receiver_change_no_output(linux, lego, tmp_path):
    linux.start_memd("--receives 1")
    program, expected = sort_lines(tmp_path)
    run = lego(0, "--no-bench", "--append", FAULTS, "--prefetch", 8, "-c", "rdmacheck",
               *program).finish().expect(0)
    assert digest(run) == expected
    seen = counters(run)
    assert seen["retransmitted"] and seen["naks_received"] and seen["rnr_received"]
    memd_says(linux, "End of store")
    handlers = parse(linux.stop_memd(), tmp_path / "memd.log").node().whole_tables["handlers"]
    # Each message but rdmacheck's 40 is a call, and the handlers ran once for each.
    assert sum(row.values["n"] for row in handlers.rows.values()) == seen["messages_posted"] - 40


def test_lego_memd_frees_what_a_vanished_processor_held(linux, lego, tmp_path):
    linux.start_memd("--timeout 4")
    processor = lego(0, "--no-bench", "--pcache", "256K", "-c", "on 1 load", "--", BUSYBOX, "sort")
    processor.type("a line to remember\n" * 3000)
    processor.wait_for("error: on node 1: unknown command 'load'")
    harness.wait_until(lambda: re.search(r"(?m)^pages +[1-9]", processor.ctl(
        "on 1 cat /sys/store").stdout), "pages on lego-memd")
    processor.kill()
    assert int(memd_says(linux, r"acknowledges nothing.*freed its (\d+) pages")[1]) > 0
    memd = parse(linux.stop_memd(), tmp_path / "memd.log")
    assert memd.value("store", "pages", "n") == memd.value("store", "spaces", "n") == 0


def test_lego_memd_cannot_be_traced_but_serves_on_when_its_replies_are_lost(linux, lego):
    linux.start_memd()
    run = lego(0, "--no-bench", "--trace", "rpc", "-c", "set inject.link_inbound=1",
               "-c", "set inject.link_drop=5", "-c", "rdmacheck", "-c", "set inject.link_drop=0",
               "-c", "on 1 cat /prof/handlers").finish().expect(0)
    assert "memory node 1 is not traced" in run.log and "agree at 10 sizes" in run.log
    assert counters(run)["injected_drop"] and counters(run)["retransmitted"]
    memd_says(linux, "Report handlers")


def test_a_restarted_lego_memd_is_named(linux, lego):
    linux.start_memd()
    processor = lego(0, "--no-bench", "--interactive").wait_for("is up over roce")
    linux.run("kill -9 $memd; wait")
    linux.start_memd()
    processor.type("on 1 cat /sys/store\n")
    assert "memory node 1 at 192.0.2.100 has restarted" in processor.finish().expect(1).error


def test_lego_rpcbench_against_our_memory_manager(linux, lego, tmp_path):
    memory = lego(1, "--append", "roce.psn=0xfffff0")
    for mtu in (1024, 4096):
        checked = linux.output(f"lego-rpcbench --check --mtu {mtu} {OUR_MEMORY}")
        assert f"SEND, WRITE and READ agree at 10 sizes, path MTU {mtu}" in checked
        assert checked.count("gets a NAK") == 3 and "4 bad requests get their errors" in checked
    harness.wait_until(lambda: memory.log("memory1").count("used a wrong key") == 6, "six NAKs")

    # The next client gets in once this one is found gone, and finds its space number free.
    linux.output(f"lego-rpcbench --threads 1 --send 32 --reply 4 --runs 1000000 --budget-ms 1500 "
                 f"{OUR_MEMORY} >/tmp/first & bench=$!; "
                 "until grep -q pcache_miss /tmp/first; do sleep 0.05; done; kill -9 $bench; wait")
    assert memory.ctl("--node", 1, "set roce.timeout_ms=500").returncode == 0
    table = linux.output(f"lego-rpcbench {BRIEF} --threads 1,2 {OUR_MEMORY}")
    memory.wait_for("acknowledges nothing", "memory1")
    assert set(parse(table, tmp_path / "a.log").node().whole_tables["rpc"].rows) == CASES

    assert memory.ctl("--node", 1, f"set roce.timeout_ms=8000 {FAULTS}").returncode == 0
    (tmp_path / "b.log").write_text(linux.output(f"lego-rpcbench {BRIEF} --threads 1 {OUR_MEMORY}"))
    compared = subprocess.run([harness.LEGOPROF, "compare", tmp_path / "a.log", tmp_path / "b.log"],
                              text=True, capture_output=True, timeout=harness.RUN_SECONDS)
    assert compared.returncode == 0 and "s32-r4096-t1" in compared.stdout, compared.stderr


def test_lego_rpcbench_names_a_server_that_is_not_there(linux):
    status, text = linux.run(f"lego-rpcbench --timeout 1 {linux.address}")
    assert status == 1 and "does not answer: is it running?" in text


@pytest.mark.parametrize("command", ["lego-memd", f"lego-rpcbench {OUR_MEMORY}"])
def test_without_a_device_each_says_how_to_make_one(linux, command):
    status, text = linux.run(f"rdma link delete rxe0; {command}; status=$?; "
                             "rdma link add rxe0 type rxe netdev eth0; (exit $status)")
    assert status == 1 and "no RDMA device" in text and "rdma link add rxe0 type rxe" in text


@pytest.mark.parametrize("words, cause", [
    ("lego-memd --mtu 1500", "--mtu takes"), ("lego-memd --memory", "lacks its value"),
    ("lego-memd --address 1.2.3", "IPv4 address"), ("lego-rpcbench", "give one address"),
    ("lego-rpcbench --threads 1,33 127.0.0.1", "from 1 to 32")])
def test_bad_options_get_one_line(rdma_tools, words, cause):
    name, *arguments = words.split()
    result = subprocess.run([rdma_tools / name, *arguments], text=True, capture_output=True,
                            timeout=harness.WAIT_SECONDS)
    assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1
