"""Processes, signals, files and sockets: the same binary here and on the host, and its profile."""

import math
import re
import subprocess

import harness
import pytest

from legoprof.logs import read_run

SCENES = {"processes": "forks sharing execs masks interruptions faults groups limits affinity "
                       "clocks usage".split(),
          "files": "names mapped_files locks pipes sockets events".split()}
BUILDS = {"dynamic": ("gcc",), "static": ("gcc", "-static"), "musl": ("musl-gcc", "-static")}
COUNT = ("cat /sys/resources", "on 1 cat /sys/resources")


@pytest.fixture
def processes(program):
    return program("processes", *BUILDS["static"], "-O1")


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("build, options", [
    ("dynamic", ("--memory-nodes", 2, "--memory-cpus", 1, "--prefetch", 2)),
    ("static", ("--machine", "legoos")),
    ("musl", ("--transport", "loopback", "--cpus", 1))])
def test_they_behave_as_on_the_host(boot, program, tmp_path, name, build, options):
    path = program(name, *BUILDS[build], "-O1")
    expected = subprocess.run([path, *SCENES[name]], cwd=tmp_path, capture_output=True,
                              check=True, timeout=harness.RUN_SECONDS).stdout
    run = boot("--no-bench", "--pcache", "256K", *options, "--", path, *SCENES[name], status=None)
    assert (run.out / "stderr").read_text() == ""
    assert (run.expect(0).out / "stdout").read_bytes() == expected


@pytest.mark.parametrize("options", [("--cpus", 1), ("--cpus", 4), ("--deterministic",)])
def test_each_process_has_its_own_misses(boot, processes, options):
    logs = read_run(boot("--no-bench", "--append", "processes.top=1000", *options, "-c",
                         "echo heatmap period 100 > /prof/kpctl", "--", processes,
                         "known_misses").out)
    rows = logs.table("processes")
    own = {name: rows.rows[name].values["misses"] - rows.rows[name].values["remote_misses"]
           for name in rows.rows}
    assert [own[f"processes/{100 + n}"] for n in (1, 2, 3)] == pytest.approx(
        [500, 1000, 1500], abs=3)
    assert sum(rows.column("misses").values()) == logs.value("summary", "misses", "nr")
    assert sum(rows.column("active").values()) == pytest.approx(
        logs.value("summary", "threads_active", "time"), abs=10)
    misses, calls = logs.table("process_misses").column("nr"), logs.table("process_syscalls")
    assert sum(misses.values()) == logs.value("summary", "misses", "nr")
    for n in (1, 2, 3):
        assert misses[f"processes/{100 + n};known_misses"] == pytest.approx(500 * n, abs=3)
        assert calls.rows[f"processes/{100 + n};getppid"].values["nr"] == 500 * n
    assert any(case.startswith("processes/103;") for case in logs.table("process_heatmap").rows)


def test_two_busy_processes_make_linuxs_load_average(boot, processes):
    run = boot("--no-bench", "--", processes, "load")
    assert (run.out / "stdout").read_text().split()[0] == f"{2 * (1 - math.exp(-5 / 60)):.2f}"


def test_forks_that_fill_a_node_end_in_an_error_and_leave_nothing(boot, processes):
    run = boot("--no-bench", "--memory", "64M", "--file", processes, *harness.commands(
        "run processes fill_by_forks", *COUNT, "run processes forks",
        "run processes fill_by_forks", *COUNT), status=1)
    assert "was ended: memory node 1 is full" in run.error
    assert "forks: ok" in (run.out / "stdout").read_text()
    assert harness.resources_are_steady(run.log)


def test_a_fork_bomb_ends_in_an_error_and_leaves_nothing(boot, processes):
    run = boot("--no-bench", "--deterministic", "--file", processes, *harness.commands(
        "run processes bomb", COUNT[0], "run processes forks execs groups", "run processes bomb",
        COUNT[0]), status=1)
    assert "keeps asking for more processes or threads; the limit is 512" in run.error
    assert "groups: ok" in (run.out / "stdout").read_text()
    assert harness.resources_are_steady(run.log)


def test_strace_shows_each_call_with_its_result(boot, processes):
    run = boot("--no-bench", "--append", "strace=on", "--", processes, "execs")
    assert re.search(r'strace: 100 execve\("/no/such", 0x\w+, 0x\w+\) = -1 ENOENT\n', run.log)
    assert re.search(r"strace: 100 dup2\(1, 20\) = 20\n", run.log)
    assert len(re.findall(r"strace: \d+ wait4\(", run.log)) == read_run(run.out).value(
        "syscalls", "wait4", "calls")
