"""--probe, by the plugin in a simulated run and by a patched entry in any other."""

import shutil

import pytest
from exact_runs import command, tables
from known_answers import commands, kpctl

from legoprof.logs import read_run

WORK = ("--no-bench", "--pcache", "256K", "--", "hashtable")
PROBES = ("--probe", "pcache_fault", "--probe", "store_read_page", "--probe", "rpc_call")
# It records into the probe's own histogram, takes arguments on the stack, and runs in an NMI.
AWKWARD = ("--probe", "histogram_add", "--probe", "out_line", "--probe", "handle_nmi",
           "--probe", "mutex_lock")


@pytest.fixture
def patchable(build_image):
    return build_image("probes.config")


@pytest.fixture
def without_plugins(tmp_path):
    path = tmp_path / "qemu"
    path.write_text('#!/bin/sh\n'
                    'case "$*" in *-plugin*) echo "-plugin: invalid option"; exit 1; esac\n'
                    f'exec {shutil.which("qemu-system-x86_64")} "$@"\n')
    path.chmod(0o755)
    return {"LEGOPROF_QEMU": str(path)}


def points(run, node=None):
    return {case: row.values for case, row in read_run(run.out).table("points", node).rows.items()}


@pytest.mark.parametrize("threads", [1, 6])
def test_a_simulated_probe_is_a_row_that_costs_nothing(boot, threads):
    run = boot("--deterministic", "--exact", *PROBES, *WORK, threads, 3000)
    found, exact = points(run), tables(run)["exact"]
    assert found["pcache_fault"]["nr"] == found["pcache_alloc"]["nr"] > 1000
    # The point begins a little further out, and also maps files' pages.
    assert 1 < found["pcache_handle_fault"]["total"] / found["pcache_fault"]["total"] < 1.25
    reads = exact["store_read_page"]
    assert (found["store_read_page"]["nr"], found["store_read_page"]["total"]) \
        == (reads["calls"], reads["inclusive"] + reads["inclusive_wait"])
    # A point has that name already.
    assert found["rpc_call()"]["nr"] == exact["rpc_call"]["calls"] < found["rpc_call"]["nr"]


def test_a_probe_obeys_the_points_switches(boot):
    run = boot("--deterministic", "--no-bench", "--probe", "sleep_ns", *commands(
        "sleep 1", kpctl("points reset"), "sleep 2", kpctl("point sleep_ns off"), "sleep 3",
        "cat /prof/points/sleep_ns"))
    row = points(run)["sleep_ns"]
    assert (row["nr"], row["total"]) == (1, pytest.approx(2e6, rel=0.002))
    assert not (run.out / "processor.exact").exists()


@pytest.mark.parametrize("threads", [1, 6])
def test_a_timed_probe_counts_every_call_on_every_node(boot, patchable, threads):
    run = boot(*PROBES, *AWKWARD, "--append", "lockstat=on", *WORK, threads, 3000, image=patchable)
    processor, memory = points(run), points(run, "memory1")
    assert processor["pcache_fault"]["nr"] == processor["pcache_alloc"]["nr"] > 1000
    assert memory["store_read_page"]["nr"] == memory["memory_read_page"]["nr"] > 100
    assert processor["histogram_add"]["nr"] > 100 and not read_run(run.out).problems
    assert not [case for case in read_run(run.out).table("lock_owners").rows
                if "function_probe" in case]


def test_a_patched_probe_times_what_the_plugin_does(boot, launch, patchable, without_plugins):
    words = ("--deterministic", *PROBES, "-c", kpctl("heatmap off"), *WORK, 1, 3000)
    exact = points(boot(*words, image=patchable))["store_read_page"]
    patched = points(launch(*words, image=patchable, env=without_plugins).finish().expect(0))
    assert patched["store_read_page"]["nr"] == exact["nr"]
    assert 0 < patched["store_read_page"]["min"] - exact["min"] <= 40


def test_backtraces_pass_through_a_patched_probe(launch, patchable, without_plugins):
    run = launch("--deterministic", "--no-bench", "--probe", "load_sixty", *commands(
        kpctl("optimer period 100"), kpctl("optimer all on"), kpctl("opstart"), "load split 20"),
        image=patchable, env=without_plugins).finish().expect(0)
    stacks = command("export", run.out, "--format", "folded", "-o", "-").stdout
    assert ";split_step;function_probe_call;load_sixty " in stacks and "[cut]" not in stacks


@pytest.mark.parametrize("words, status, message", [
    (("--probe", "printk"), 2, "make probes.config all"),
    (("--deterministic", "--probe", "a,b"), 2, "one to each --probe"),
    (("--deterministic", *(f"--probe=f{i}" for i in range(9))), 2, "at most 8"),
    (("--deterministic", "--probe", "submit"), 1, "mark it noinline"),
    (("--exact",), 2, "add --machine legoos")])
def test_refusals(boot, words, status, message):
    assert message in boot("--no-bench", *words, status=status).error


def test_assembly_cannot_be_patched(boot, patchable):
    assert "is assembly" in boot("--probe", "switch_stacks", image=patchable, status=1).error


def test_a_qemu_without_plugins(launch, without_plugins):
    for option in (("--exact",), ("--probe", "printk")):
        run = launch("--deterministic", *option, env=without_plugins).finish().expect(1)
        assert "needs a QEMU that loads TCG plugins" in run.error and not run.out.exists()
    launch("--deterministic", "--no-bench", env=without_plugins).finish().expect(0)
