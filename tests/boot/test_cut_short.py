"""A run that is cut short keeps its results, and says that they are partial."""

import asyncio
import re
import signal
import subprocess

import pytest
from harness import LEGOPROF, WAIT_SECONDS, commands, wait_until

from legoprof.cluster import cut_short
from legoprof.cluster.launch import run_cluster
from legoprof.cluster.machine import Extension
from legoprof.cluster.options import RunOptions
from legoprof.errors import Interrupted
from legoprof.logs import read_run

SMALL = ("--no-bench", "--cpus", 2)
SAMPLED = commands("echo optimer all on > /prof/kpctl", "echo opstart > /prof/kpctl")


@pytest.fixture
def endless(launch, program):
    def start(options, *arguments):
        path = program("endless", "gcc", "-O2", "-static")
        launched = launch(*options, "--", path, *arguments).wait_for("lego> run ")
        wait_until(lambda: (launched.out / "stderr").read_text(), "the program to start")
        return launched
    return start


def stop(launched, number):
    launched.process.send_signal(number)
    launched.process.wait(WAIT_SECONDS)  # with its input still open
    run = launched.finish().expect(128 + number)
    assert f"stopped by {number.name}" in run.error
    return run


@pytest.fixture
def legoprof(shared_folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_folder))  # builds the trace tool once
    return lambda *arguments: subprocess.run([LEGOPROF, *arguments], capture_output=True,
                                             text=True, timeout=WAIT_SECONDS)


def assert_partial(run, reason, *tables):
    boot = read_run(run.out)
    assert not boot.problems and set(boot.nodes) == set(run.logs)
    for node in boot.nodes.values():
        assert (node.cut_short, node.status) == (reason, 1)
        assert node.tables["points"].partial and node.tables["heatmap"].partial
    assert all(boot.table(name).partial for name in tables)
    return boot


@pytest.mark.parametrize("number, options, mode", [
    (signal.SIGINT, ("--deterministic",), "spin"),
    (signal.SIGTERM, ("--deterministic",), "block"),
    (signal.SIGINT, ("--memory-nodes", 2), "read"),
    (signal.SIGTERM, ("--transport", "loopback"), "miss"),
    (signal.SIGINT, ("--transport", "roce"), "miss"),
])
def test_signal_ends_the_program_and_keeps_the_reports(endless, number, options, mode):
    launched = endless((*SMALL, "--pcache", "256K", *options), mode, 3)
    run = stop(launched, number)
    boot = assert_partial(run, number.name, "summary", "pcache", "syscalls")
    assert boot.value("summary", "misses", "nr") == boot.value("pcache", "misses", "nr") > 0
    assert sorted(re.findall(r"Thread (\d+) of /endless. Call trace:", run.log)) == [
        "100", "101", "102"]
    assert re.search(rf"\] (\? )?endless_{mode}\+0x", run.log)
    assert "Partial run: " in run.stderr


def test_samples_and_traces_are_whole(endless, legoprof):
    launched = endless((*SMALL, "--pcache", "256K", "--trace", "pcache", *SAMPLED), "miss")
    wait_until(lambda: b"endless_miss" in (launched.out / "processor.samples").read_bytes(),
               "a sample")
    run = stop(launched, signal.SIGINT)
    boot = assert_partial(run, "SIGINT", "stacks", "trace")
    folded = legoprof("export", run.out, "--format", "folded", "-o", "-")
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == int(
        boot.table("stacks").facts["kept"]) > 0
    trace = legoprof("trace", run.out, "--summary", "--format", "csv")
    assert trace.returncode == 0, trace.stderr
    emitted = [int(row.split(",")[2]) for row in trace.stdout.splitlines()[1:3]]
    assert emitted == list(boot.table("trace").column("emitted").values()) and sum(emitted)
    assert "Partial run: " in legoprof("report", run.out).stdout
    assert legoprof("compare", run.out, run.out, "--check").returncode == 2


def test_hundreds_of_spinning_threads_do_not_hold_it_up(endless):
    run = stop(endless(("--no-bench", "--cpus", 1, "--transport", "loopback"), "spin", 200),
               signal.SIGINT)
    assert_partial(run, "SIGINT", "summary")
    assert run.log.count(" of /endless. Call trace:") == 16


@pytest.mark.parametrize("options", [("--deterministic",), ()])
def test_boot_benchmarks_stop_and_no_command_starts(launch, options):
    launched = launch("--cpus", 2, *options, "-c", "echo late", "--append",
                      "tlb.runs=10 rpc.runs=1000000 rpc.budget_ms=600000")
    run = stop(launched.wait_for("RPC benchmark: "), signal.SIGINT)
    boot = assert_partial(run, "SIGINT", "rpc")
    assert not boot.table("tlb_cpus").partial and len(boot.table("rpc").rows) < 14
    assert "lego> " not in run.log and "error: " not in run.log


def test_poweroff_during_a_program_is_a_failure(endless):
    launched = endless(SMALL, "spin")
    launched.ctl("poweroff")
    run = launched.finish().expect(1)
    assert "processor was cut short: poweroff" in run.error
    assert_partial(run, "poweroff", "summary")


def test_hung_kernel_shows_where_and_prints_its_reports(tests_image, tmp_path, monkeypatch):
    class SignalOnceHung(Extension):
        async def serve(self, nodes):
            while b"lego> fault hang" not in nodes[0].log_path.read_bytes():
                await asyncio.sleep(0.05)
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(cut_short, "SILENCE_SECONDS", 2)
    options = RunOptions(kernel=tests_image, out=tmp_path, accel="tcg", cpus=1, memory_nodes=0,
                         bench=False, commands=["fault hang"], quiet=True)
    with pytest.raises(Interrupted):
        run_cluster(options, [SignalOnceHung()])
    log = (tmp_path / "processor.log").read_text()
    assert re.search(r"Cut short: SIGTERM\n.*Call trace:\n.*fault_hang\+0x", log)
    assert read_run(tmp_path).table("points").partial and log.endswith("Power off: status 2\n")


def test_trace_file_stays_within_its_limit(boot, legoprof):
    run = boot("--no-bench", "--deterministic", "--cpus", 1, "--pcache", "256K", "--trace", "all",
               "--append", "trace.limit_mb=2 trace.ring_size=65536 trace.drain_ms=1",
               "--", "scan", "4M", 6)
    assert 800 << 10 < (run.out / "processor.trace").stat().st_size <= 2 << 20
    assert "trace: the file is at its limit, trace.limit_mb=2" in run.log
    row = read_run(run.out).table("trace").rows["cpu0"].values
    trace = legoprof("trace", run.out, "--summary", "--format", "csv")
    assert trace.returncode == 0 and row["lost"] > 0
    assert trace.stdout.splitlines()[1].split(",")[2:5] == [
        str(int(row[name])) for name in ("emitted", "kept", "lost")]


@pytest.mark.parametrize("options", [("--deterministic",), ("--trace", "all")])
def test_full_disk_is_named_and_the_reports_still_fit(default_image, program, tmp_path, options):
    small = tmp_path / "small"
    small.mkdir()
    script = 'mount -t tmpfs -o size=8m none small && "$@"; ended=$?; cp -r small out; exit $ended'
    run = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", LEGOPROF, "run", "-q",
         "--kernel", default_image, "--accel", "tcg", "--out", small, *map(str, SMALL), *options,
         "--", program("endless", "gcc", "-O2", "-static"), "flood"],
        cwd=tmp_path, capture_output=True, text=True, timeout=WAIT_SECONDS)
    assert run.returncode == 1
    assert run.stderr.startswith(f"legoprof: error: cannot write to {small}: No space left on ")
    boot = read_run(tmp_path / "out")
    # Simulated time flies while nothing runs, so there the kernel's own deadline can come first.
    assert {(node.cut_short, node.status) for node in boot.nodes.values()} in (
        {("full disk", 1)}, {("output not taken", 1)})
    assert boot.table("summary").partial
