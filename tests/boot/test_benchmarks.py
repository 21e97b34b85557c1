"""The boot benchmarks: their rows, their line formats, and what they leave behind."""

import os
import re

import pytest

import harness
from legoprof.logs import read_run

SHORT = "rpc.runs=300 tlb.runs=20"
STAMP = r"\[ *\d+\.\d{6}\] "


@pytest.fixture
def timed(boot):
    count = ("-c", "cat /sys/resources", "-c", "on 1 cat /sys/resources")
    return boot("--append", SHORT, "-c", "cat /prof/points", "-c", "on 1 cat /prof/points", *count,
                "-c", "bench boot", *count, "-c", "bench overhead", "-c", "bench floor")


@pytest.fixture
def exact(boot):
    return read_run(str(boot("--deterministic", "--append", SHORT).out))


def test_every_log_opens_with_its_header_and_stamps_every_line(timed):
    for name, node in read_run(str(timed.out)).nodes.items():
        assert re.match(STAMP + "legoprof: log format: 1\n", timed.logs[name])
        assert all(re.match(STAMP, line) for line in timed.logs[name].splitlines())
        assert re.fullmatch("[0-9a-f]{40}", node.header["build id"]) and node.header["revision"]
        assert node.config["CONFIG_TLB_FLUSH_CEILING"] == "33"
        assert (node.header["accelerator"], node.header["transport"]) == ("tcg", "shm")
        assert "in step on all CPUs" in node.header["clock"]
        assert {"tlb_cpus", "tlb_pages", "points", "heatmap"} <= node.whole_tables.keys()


@pytest.mark.parametrize("line", [
    r"Profile \(#0\) TLB Shootdown at CPU0 \.\.\.$", r" FLUSH_ALL #nr_cpus$",
    r" \.\.\. nr_cpus:   3 latency: [ \d]{9} ns", r" CPU0 -> CPU1 #ceiling=33 #nr_pages$",
    r" \.\.\. nr_pages:  41 latency: [ \d]{9} ns", r"Profile TLB Shootdown at CPU0 \.\.\. done$",
    r"RPC Profile\. \[Peer node: 1\. nr_threads: 4\. nr_run/case: \d+\. send: 4200 reply 4096\]$",
    r"    CPU 1 Profile: s  32-r   4\. Avg: \d+ ns\.",
    r"    CPU 1 Profile: pcache_miss\. Avg: \d+ ns",
    r" Status {33}Name {10}Total\(s\) {16}NR {11}Avg\(ns\)", r"Kernel Heatmap \(top #20\)$",
    r" {5}on {21}flush_tlb_others {7}0\.\d{9}[ \d]{18}[ \d]{18}",
])
def test_lines_keep_legoos_formats(timed, line):
    assert re.search("^" + STAMP + line, timed.log, re.M)


def test_the_tables_have_every_case(timed):
    logs = read_run(str(timed.out))
    assert list(logs.table("tlb_cpus").rows) == ["3", "2", "1", "0"]
    assert list(logs.table("tlb_pages").rows) == [str(pages) for pages in range(1, 42)]
    assert list(logs.table("rpc").rows) == [
        *(f"s{send}-r{reply}-t{threads}" for send in (32, 4200) for reply in (4, 4096)
          for threads in (1, 2, 4)), "pcache_miss", "pcache_flush"]
    assert {"clock_pair", "point_on", "point_off"} <= logs.table("overhead").rows.keys()
    assert set(logs.table("floor").rows) == {"ipi", "ipi_invlpg", "page_fault", "shm_small",
                                             "shm_page"}
    for row in logs.table("rpc").rows.values():
        assert 0 < row.values["p50"] <= row.values["p99"]


def test_benchmarks_leave_only_a_short_pass_and_no_threads_or_memory(timed):
    for node in read_run(str(timed.out)).nodes.values():
        counts = node.printings["points"][0].column("nr")
        assert 0 < counts["flush_tlb_others"] + counts["rpc_handler"] < 2000
        assert max(counts["memory_read_page"], counts["memory_write_page"]) < 100
    assert all(harness.resources_are_steady(log) for log in timed.logs.values())


def test_latency_grows_up_to_the_ceiling_and_is_flat_above(exact):
    latency = list(exact.table("tlb_pages").column("latency").values())
    assert all(low < high for low, high in zip(latency, latency[1:33]))
    assert len(set(latency[33:])) == 1 and latency[33] < latency[32]
    assert sorted(exact.table("tlb_cpus").column("latency").values(), reverse=True) == list(
        exact.table("tlb_cpus").column("latency").values())


def test_ceiling_sizes_threads_and_budget_can_be_set(boot):
    run = boot("--deterministic", "--append", "tlb.ceiling=5 tlb.runs=10 rpc.send=65536 "
               "rpc.reply=100 rpc.threads=3 rpc.budget_ms=2 rpc.runs=9999 host_cores=2")
    logs = read_run(str(run.out))
    assert "#ceiling=5 " in run.log and "No best ceiling" in run.log
    assert len(set(list(logs.table("tlb_pages").column("latency").values())[5:])) == 1
    row = logs.table("rpc").rows["s65536-r100-t3"]
    assert row.values["n"] / 3 * row.values["avg"] == pytest.approx(2e6, rel=0.5)
    assert row.oversubscribed and not logs.table("rpc").rows["pcache_miss"].oversubscribed


def stalled(run, table):
    return [note for note in read_run(str(run.out)).table(table).notes if "Stalled" in note]


def test_rows_say_when_their_cpus_could_not_run_side_by_side(launch):
    one_core = {min(os.sched_getaffinity(0))}
    run = launch("--cpus", 2, "--append", f"{SHORT} rpc.threads=1 host_cores=8", "-c",
                 "bench floor", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    run = run.finish().expect(0)
    for table, rows in ("tlb_pages", "nr_pages"), ("floor", "ipi"), ("rpc", "pcache_miss"):
        assert any(f" runs of {rows} ended in a halt" in note for note in stalled(run, table))
    assert not any("page_fault" in note for note in stalled(run, "floor"))


def test_one_cpu_has_no_remote_rows(boot):
    run = boot("--cpus", 1, "--append", "rpc.runs=20 tlb.runs=20", "-c", "bench floor")
    assert "There is no remote CPU" in run.log and "nr_pages" not in run.log
    assert list(read_run(str(run.out)).table("tlb_cpus").rows) == ["0"]


def test_24_cpus_give_24_rows(boot):
    run = boot("--cpus", 24, "--memory-nodes", 0, "--append", "tlb.runs=10")
    assert list(read_run(str(run.out)).table("tlb_cpus").rows) == [*map(str, range(23, -1, -1))]
