"""The pcache gives programs their own data back, and counts exactly what can be known."""

import random
import shlex
import subprocess

import pytest

import harness
from legoprof.logs import read_run

SQL = """pragma temp_store = memory; create table t(id integer primary key, k, text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000)
insert into t select i, i * 7919 % 1009, printf('%03800d', i * i) from n;
create index by_k on t(k); select k, id, substr(text, 3790) from t where k > 5 order by k;
select total(length(text)), avg(k) from t""".replace("\n", " ")

# Each program's arguments, and a pcache of at most a quarter of what it touches.
PROGRAMS = {"sort": (["busybox", "sort", "lines"], "512K"),
            "gzip": (["busybox", "gzip", "-c", "few"], "160K"),
            "sha256sum": (["busybox", "sha256sum", "lines"], "80K"),
            "sqlite": (["sql", SQL], "1M")}
PASSES, PAGES = 3, 1024


@pytest.fixture(scope="session")
def lines(shared_folder):
    def write(folder):
        draw = random.Random(4)
        rows = [f"{draw.getrandbits(160):040x} {'ab' * 500}\n" for _ in range(2050)]
        (folder / "lines").write_text("".join(rows))
        (folder / "few").write_text("".join(rows[:400]))  # gzip misses 60 times a page of input
        return folder / "lines"
    return harness.once(shared_folder, "lines", write)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("nodes", [1, 3])
def test_output_is_the_same_as_on_the_host(boot, program, busybox, lines, name, nodes):
    (command, *arguments), size = PROGRAMS[name]
    path = busybox if command == "busybox" else program("sql", "gcc", "-static", "-lsqlite3", "-lm")
    expected = subprocess.run([path, *arguments], cwd=lines.parent, capture_output=True, env={},
                              check=True, timeout=harness.RUN_SECONDS).stdout
    policies = ["lru", "fifo", "random"]
    steps = harness.commands(*(line for policy in policies for line in (
        f"set pcache.policy={policy}", shlex.join(["run", path.name, *arguments]),
        "cat /prof/pcache")))
    run = boot("--no-bench", "--cpus", 1, "--pcache", size, "--pcache-ways", 4, "--memory-nodes",
               nodes, "--file", path, "--file", lines, "--file", lines.parent / "few", *steps)
    assert (run.out / "stdout").read_bytes() == expected * len(policies)
    logs = read_run(str(run.out))
    for policy, table in zip(policies, logs.node().printings["pcache"]):
        assert f"policy {policy}" in table.title
        assert table.rows["evictions"].values["nr"] > 0.7 * table.rows["misses"].values["nr"]
    for node in range(1, nodes + 1):
        assert logs.value("points", "memory_read_page", "nr", f"memory{node}") > 0


@pytest.fixture
def scan(boot, default_image):
    def run(*options, mode="read"):
        program = (default_image.parent / "usr/scan", PAGES * 4096, PASSES, mode)
        return read_run(str(boot("--no-bench", "--deterministic", "--pcache", "1M",
                                 "--pcache-policy", "fifo", *options, "--", *program).out))
    return run


def buffer_misses(logs):
    rows = logs.table("pcache_mappings").rows
    return next(row.values for case, row in rows.items() if case.endswith(f"+{PAGES * 4}K"))


def test_a_cyclic_scan_through_fifo_misses_every_page_each_pass(scan):
    logs = scan()
    assert buffer_misses(logs)["remote"] == PASSES * PAGES
    assert buffer_misses(logs)["zerofill"] == PAGES
    assert next(iter(logs.table("pcache_functions").rows)).startswith("scan_pages@")


def test_counters_points_and_the_memory_node_agree(scan):
    logs = scan()
    counts, points = logs.table("pcache").column("nr"), logs.table("points").column("nr")
    assert counts["misses"] == points["pcache_alloc"]
    # The first write to a page of the program's file is one fault, and two misses or none.
    assert abs(points["pcache_handle_fault"] - counts["misses"]) < 10
    assert counts["misses_remote"] == points["pcache_fill"] == points["memory_read_page"]
    assert counts["misses_zerofill"] == points["pcache_zerofill"]
    assert counts["evictions"] == points["pcache_evict"] == points["pcache_unmap"]
    assert counts["evictions"] == counts["misses"] - 256
    assert counts["write_backs"] == points["pcache_flush"]
    assert counts["write_backs"] + counts["preloaded"] == points["memory_write_page"]
    assert points["rpc_handler"] == points["memory_read_page"] + points["memory_write_page"]
    assert points["pcache_rpc"] + counts["write_backs"] == points["rpc_handler"]
    assert logs.value("summary", "misses", "nr") == counts["misses"]


def test_only_dirty_lines_are_written_back(scan):
    assert PAGES <= scan().value("pcache", "write_backs", "nr") < PAGES + 100
    assert scan(mode="write").value("pcache", "write_backs", "nr") > (PASSES + 1) * PAGES - 256


def test_one_thread_interrupts_no_other_cpu_to_evict(scan):
    logs = scan("-c", "echo all reset > /prof/kpctl")
    assert logs.value("points", "flush_tlb_others", "nr") <= 1  # when its stack is freed


def test_prefetch_saves_misses_and_reports_its_use(scan):
    logs = scan("--prefetch", 7)
    counts = logs.table("pcache").column("nr")
    saved = PASSES * PAGES - buffer_misses(logs)["remote"]
    assert saved > PASSES * PAGES * 0.85
    assert saved <= counts["prefetch_used"] <= counts["prefetched"] < saved + 200


def test_a_slower_link_adds_its_delay_to_each_miss(scan):
    fast, slow = scan(), scan("-c", "echo link delay 20000 > /prof/kpctl")
    added = (slow.value("summary", "remote_miss_p50", "time")
             - fast.value("summary", "remote_miss_p50", "time"))
    assert added == pytest.approx(20000, rel=0.1)
    assert slow.value("summary", "remote_wait", "share") > 95


def test_lru_keeps_a_hot_page_that_fifo_evicts(boot, program):
    scenes = program("scenes", "gcc", "-static", "-O0")
    run = boot("--no-bench", "--deterministic", "--pcache", "256K", "--file", scenes,
               "-c", "run scenes hot_page", "-c", "cat /prof/pcache",
               "-c", "set pcache.policy=fifo", "-c", "run scenes hot_page")
    lru, fifo = (next(row.values["nr"] for case, row in table.rows.items()
                      if case.startswith("anon") and case.endswith("+4K"))
                 for table in read_run(str(run.out)).node().printings["pcache_mappings"])
    assert fifo >= 2048 // 64
    assert lru < fifo / 2


def test_the_sample_programs_run(boot, default_image):
    samples = default_image.parent / "usr"
    run = boot("--no-bench", "--pcache", "512K", "--file", samples / "random",
               "-c", "run random 2M 5000", "--", samples / "hashtable", 4, 4000)
    assert "stdout| 5000 updates" in run.stdout
    assert "stdout| 4 threads stored and found 4000 keys" in run.stdout


@pytest.mark.parametrize("options, reason", [
    (("--pcache", "100K"), "multiple of 32K"), (("--pcache", "4K"), "from 32K to 2G"),
    (("--pcache-ways", 2), "give 4 to 64"), (("--pcache-policy", "mru"), "fifo, lru, random"),
])
def test_a_bad_geometry_or_policy_is_refused(boot, options, reason):
    run = boot("--no-bench", *options, status=None)
    assert run.status and reason in run.error
