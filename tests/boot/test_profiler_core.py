"""What the core gives every profiler alike, and `legoprof top`."""

import re
import subprocess

import harness
import pytest
from known_answers import commands, kpctl

from legoprof.logs import parse_text, read_run
from legoprof.report import live

DETERMINISTIC = ("--deterministic", "--no-bench")
PAGES = 256
SCAN = f"run /scan {4 * PAGES}K 1 cold"
SHOW = "cat /prof/points /prof/pcache /prof/syscalls /prof/summary"
# What is done before a scan, and how many scans have been counted once it has run.
PHASES = [([kpctl("all reset")], 1), ([], 2), ([kpctl("pause"), SCAN, kpctl("resume")], 3),
          ([kpctl("all off"), SCAN, kpctl("all on")], 4), ([kpctl("all reset")], 1)]


@pytest.fixture(scope="module")
def scan(default_image):
    return "--file", default_image.parent / "usr/scan"


def test_two_programs_pause_and_reset_count_alike_in_every_table(boot, scan):
    run = boot(*DETERMINISTIC, *scan, *commands(*(line for before, _ in PHASES
                                                  for line in (*before, SCAN, SHOW))))
    printings = read_run(run.out).node().printings
    for table, case, metric in (("points", "pcache_handle_fault", "nr"), ("pcache", "misses", "nr"),
                                ("syscalls", "exit_group", "calls")):
        counts = [each.rows[case].values[metric] for each in printings[table][:len(PHASES)]]
        assert counts == [counts[0] * times for _, times in PHASES], table
        assert counts[0] >= (1 if table == "syscalls" else PAGES)


def test_a_switch_reaches_the_memory_nodes_and_rpc_call_counts_every_rpc(boot, scan):
    run = boot("--no-bench", *scan, *commands(
        kpctl("pause"), SCAN, kpctl("all reset"), kpctl("resume"), SCAN, kpctl("all off"), SCAN))
    tables = read_run(run.out)
    fetched = tables.value("pcache", "misses_remote", "nr")
    assert PAGES <= fetched < 2 * PAGES
    assert tables.value("points", "memory_read_page", "nr", "memory1") == fetched
    handled = tables.value("points", "rpc_handler", "nr", "memory1")
    assert handled <= tables.value("points", "rpc_call", "nr") <= handled + 8


def test_the_benchmarks_show_in_the_points_on_their_paths(boot):
    points = read_run(boot("--deterministic").out).table("points")
    for name in ("flush_tlb_others", "rpc_call"):
        assert points.rows[name].values["nr"] >= 10 and points.rows[name].values["open"] == 0
        path, line = points.rows[name].source.split(":")
        assert name in (harness.ROOT / path).read_text().split("\n")[int(line) - 1]


def top(run, *arguments):
    return subprocess.run([harness.LEGOPROF, "top", *map(str, arguments)], env=run.env, text=True,
                          capture_output=True, timeout=harness.RUN_SECONDS)


def test_top_shows_the_last_interval_and_resets_nothing(launch, scan):
    run = launch("--no-bench", "--interactive", *scan, "-c", "echo begun").wait_for("] begun")
    assert run.ctl("run", "/scan", f"{4 * PAGES}K").returncode == 0
    idle = top(run, "-n", 1, "--interval", 0.2)
    assert idle.returncode == 0, idle.stderr
    assert re.findall(r"(?m)^Node (\d), in the last", idle.stdout) == ["0", "1"]
    assert "pcache_handle_fault" not in idle.stdout and "% idle" in idle.stdout
    run.type("run /scan 64M 1000\n")
    harness.wait_until(lambda: "misses/s" in top(run, "-n", 1, "--interval", 0.1).stdout, "misses")
    busy = top(run, "-n", 2, "--node", 0).stdout
    assert busy.count("Node 0") == 2 and "Node 1" not in busy
    assert re.search(r"(?m)^ *function +samples", busy)
    assert re.search(r"(?m)^ *pcache_handle_fault +[1-9]", busy)
    assert read_run(run.interrupt().out).value("syscalls", "exit_group", "calls") == 1
    assert "no cluster" in top(run).stderr


def test_top_gives_the_rates_between_two_readings(boot, scan):
    show = f"cat {live.CLOCK} {' '.join(live.FILES)}"
    log = boot(*DETERMINISTIC, *scan, *commands(SCAN, show, SCAN, SCAN, show)).log
    before, now = (parse_text(text.split("lego> ")[0])[0].node() for text in log.split(show)[1:])
    span = now.tables["uptime"].column("time")["uptime"] \
        - before.tables["uptime"].column("time")["uptime"]
    rate = f"{2 * before.tables['pcache'].column('nr')['misses'] * 1e9 / span:.0f}"
    view = "\n".join(live.view(0, before, now, 20))
    assert f" {rate} misses/s" in view and re.search(rf"pcache_alloc +{rate} ", view)
