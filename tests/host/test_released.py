"""What users saved with an earlier release opens whole. Never write those files again.

Commit 88e2f21 wrote tests/released/: log format 1, trace format 1, samples LEGOSMP1 and a .config.

    legoprof run --out timed --cpus 2 --append 'rpc.runs=200 tlb.runs=10' --pcache 256K \\
        -- scan 512K 1
    legoprof run --out deterministic --deterministic --no-bench --cpus 2 --pcache 64K \\
        --trace pcache,rpc -c 'echo optimer all on > /prof/kpctl' \\
        -c 'echo optimer period 100 > /prof/kpctl' -- scan 128K 1
"""

import json
import lzma
import re
import shutil
import subprocess

import pytest
from harness import LEGOPROF, ROOT, RUN_SECONDS, make
from made_traces import sanitised_legoprof

from legoprof import logs

HERE = ROOT / "tests/released"


def legoprof(*arguments):
    result = subprocess.run([LEGOPROF, *arguments], capture_output=True, text=True,
                            timeout=RUN_SECONDS)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def run(tmp_path):
    folder = shutil.copytree(HERE / "deterministic", tmp_path / "run")
    packed = folder / "processor.trace.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    packed.unlink()
    return folder


@pytest.mark.parametrize("name, numbers", [("timed", 985), ("deterministic", 384)])
def test_every_number_of_a_log_is_read(name, numbers):
    boot = logs.read_run(HERE / name)
    assert not boot.problems and not any(node.failure for node in boot.nodes.values())
    assert sum(len(row.values) for _, table in boot.whole_tables()
               for row in table.rows.values()) == numbers


def test_a_timed_log():
    boot = logs.read_run(HERE / "timed")
    assert (boot.unit, boot.exact, list(boot.nodes)) == ("ns", False, ["processor", "memory1"])
    assert boot.node().header["revision"] == "88e2f2186ee4"
    assert boot.node().setup["program"] == "/scan 512K 1"
    assert boot.value("tlb_cpus", 1, "latency") == 96521
    assert boot.value("tlb_pages", 1, "p99", node="memory1") == 4144171
    assert boot.value("rpc", "s32-r4-t2", "avg") == (46087 + 43748) / 2
    assert boot.value("rpc", "pcache_miss", "p50") == 3897
    assert boot.value("summary", "run", "time") == 436420232
    assert "times are the emulator's" in legoprof("report", HERE / "timed")


def test_a_deterministic_log():
    boot = logs.read_run(HERE / "deterministic")
    assert (boot.unit, boot.exact) == ("instructions", True)
    assert boot.value("points", "pcache_handle_fault", "total") == 1523641
    assert boot.value("heatmap", "rpc_worker", "percent") == pytest.approx(100 * 20 / 86)
    assert boot.value("summary", "remote_wait", "share") == 87.17
    assert "0 regressions" in legoprof("compare", "--check", boot.source, boot.source)


def test_samples(run):
    (run / "processor.log").unlink()  # or the stacks could come from there
    folded = legoprof("export", run, "--format", "folded", "-o", "-").splitlines()
    assert (len(folded), sum(int(line.split()[-1]) for line in folded)) == (31, 71)
    assert "rpc_worker;thread_first_run;rpc_worker 17" in folded


def test_a_trace(run, shared_folder, monkeypatch):
    sanitised_legoprof(shared_folder, monkeypatch)
    facts = json.loads(legoprof("trace", run, "--misses", "--format", "json"))
    assert [(cpu["kept"], cpu["lost"]) for cpu in facts["nodes"][0]["cpus"]] \
        == [(1344, 0), (2388, 0)]
    assert (facts["misses"]["remote"], facts["misses"]["local"]) == (205, 38)
    assert sum(facts["misses"]["slowest"][0]["parts"].values()) == 82488


@pytest.mark.parametrize("command", [
    ["trace", "--misses"], ["trace", "--summary", "--format", "csv"],
    *(["export", "--format", name, "-o", "/dev/null"] for name in ("perfetto", "perf", "pprof"))])
def test_views_and_exports_name_a_simulated_machine(run, command, shared_folder, monkeypatch):
    def said():
        result = with_tool(command[0], run, *command[1:])
        return result.stdout + result.stderr

    with_tool = sanitised_legoprof(shared_folder, monkeypatch)
    assert "Simulated" not in said()
    log = run / "processor.log"
    log.write_text(log.read_text().replace("accelerator: tcg", "machine: cxl"))
    assert "Simulated on the machine 'cxl'" in said()


def test_a_config_keeps_every_setting(tmp_path):
    def settings(path):
        return set(re.findall(r"(?m)^(?:CONFIG_.*|# CONFIG_\w+ is not set)$", path.read_text()))

    shutil.copy(HERE / "saved.config", tmp_path / ".config")
    assert "warning" not in make(tmp_path, "syncconfig")
    saved = settings(HERE / "saved.config")
    assert {"CONFIG_NR_CPUS=16", "# CONFIG_PROFILING_LOCKS is not set"} < saved
    # What was always built in then has an option now.
    assert saved | {"CONFIG_WORKLOADS=y", "CONFIG_FAULT_INJECTION=y"} <= \
        settings(tmp_path / ".config")
    assert "#define CONFIG_PCACHE_SIZE_KB 2048\n" in \
        (tmp_path / "obj/generated/autoconf.h").read_text()
