"""The in-kernel tests, the console, printk, and the reports of the profile points."""

import re

import pytest

from harness import commands
from legoprof.logs import read_run

MACHINES = {"two machines": (), "one CPU": ("--cpus", 1), "deterministic": ("--deterministic",),
            "two pollers": ("--cpus", 2, "--append", "rpc.pollers=2")}

BAD_COMMANDS = {
    "frobnicate": "unknown command 'frobnicate'",
    "cat /prof/nothing": "no file '/prof/nothing'",
    "cat /prof/points/nothing": "no profile point 'nothing'",
    "echo x > /prof/points": "read-only",
    "echo frob > /prof/kpctl": "unknown verb 'frob'",
    "echo point nothing off > /prof/kpctl": "no profile point matches 'nothing'",
    "echo point kmalloc of > /prof/kpctl": "usage: point NAME|all on|off|reset",
    "echo 'open": "a quote is not closed",
    "sleep soon": "must be a number",
    "bench nothing": "unknown benchmark 'nothing'",
    "load": "name a workload",
    "set rpc.threads=1,0": "numbers from 1 to 64",
    "set node=2": "only at boot",
    "on 2 help": "must be a number from 0 to 1",
    "on 1 frobnicate": "on node 1: unknown command",
    "on 1 poweroff": "give poweroff to node 0",
}


@pytest.mark.parametrize("machine", MACHINES)
def test_in_kernel_tests_pass(boot, tests_image, machine):
    run = boot("--no-bench", *MACHINES[machine], "-c", "test", image=tests_image, status=None)
    ktap = "\n".join(re.findall(r"^\[[ \d.]+\] ((?:1\.\.|ok |not ok |# \w+: ).*)", run.log, re.M))
    planned = int(re.search(r"^1\.\.(\d+)", ktap, re.M)[1])
    assert len(re.findall(r"^ok \d+ ", ktap, re.M)) == planned >= 25, ktap
    run.expect(0)


@pytest.fixture
def mistakes(boot):
    return boot("--no-bench", *commands(*BAD_COMMANDS, "echo still here"), status=1)


@pytest.mark.parametrize("command", BAD_COMMANDS)
def test_a_bad_command_names_its_cause(mistakes, command):
    following = mistakes.log.split(f"lego> {command}\n")[1].splitlines()[0]
    assert "] error: " in following and BAD_COMMANDS[command] in following


def test_bad_commands_fail_the_run_but_not_what_follows(mistakes):
    assert "] still here\n" in mistakes.log and "frobnicate" in mistakes.error
    assert re.search(r" on +kmalloc ", mistakes.log)


@pytest.fixture
def loaded(boot):
    return boot("--no-bench", *commands(
        "echo point all reset > /prof/kpctl", "echo point alloc_* off > /prof/kpctl",
        "load mixed 200", "cat /prof/points_percpu", "cat /prof/points/load_compute", "help", "ls"))


def test_load_mixed_keeps_all_cpus_and_the_rpc_path_busy(loaded):
    logs = read_run(str(loaded.out))
    steps = logs.value("points", "load_compute", "nr")
    each = [logs.value("points_percpu", f"load_compute/cpu{cpu}", "nr") for cpu in range(4)]
    assert sum(each) == steps == logs.value("points", "rpc_handler", "nr", "memory1")
    assert sum(logs.table("point_histogram").column("nr").values()) == steps


def test_a_point_row_is_consistent_and_one_that_is_off_is_empty(loaded):
    row = read_run(str(loaded.out)).table("points").rows["load_compute"].values
    assert row["min"] <= row["p50"] <= row["p99"] <= row["p99.9"] <= row["max"]
    assert row["avg"] == pytest.approx(row["total"] / row["nr"], abs=1)
    assert re.search(r" off +alloc_pages +0\.0{9} +0 ", loaded.log)
    assert re.search(r"# Probe cost: [1-9]\d* ns a span", loaded.log)


def test_help_and_ls_list_the_interface(loaded):
    for word in ("dmesg", "ls", "cat", "echo", "bench", "load", "run", "sleep", "on", "poweroff"):
        assert f"]   {word} " in loaded.log
    for name in ("kpctl", "points", "heatmap", "pcache", "syscalls"):
        assert f"] /prof/{name} " in loaded.log


def test_lines_from_all_cpus_stay_whole_and_dmesg_counts_what_it_lost(boot, tests_image):
    run = boot("--no-bench", "--memory-nodes", 0, *commands("load chatter 800", "dmesg"),
               image=tests_image)
    printed, replay = run.log.split("] dmesg: begin, ")
    chatter = [line for line in printed.splitlines() if "chatter" in line][1:]
    assert len(chatter) == 4 * 800
    assert all(re.fullmatch(r"\[[ \d.]+\] chatter (\d)\1{99}", line) for line in chatter)
    kept, overwritten = map(int, re.match(r"(\d+) lines, (\d+) overwritten", replay).groups())
    replayed = replay.split("] dmesg: end")[0].splitlines()[1:-1]
    assert overwritten > 0 and len(replayed) in (kept, kept - 1)
    assert replayed == printed.splitlines()[-1 - len(replayed):-1]


@pytest.mark.parametrize("fault, cause", [
    ("oops", r"page fault on address 0x0+dead000 in fault_oops\+0x"),
    ("stack", r"double fault \(stack overflow\?\) in fault_stack"),
    ("panic", "asked for by")])
def test_a_panic_shows_registers_and_a_symbolised_backtrace(boot, tests_image, fault, cause):
    run = boot("--no-bench", "--memory-nodes", 0, "-c", f"fault {fault}", image=tests_image,
               status=1)
    assert re.search(cause, run.error)
    assert re.search(rf"RIP: 0008:ffffffff8\w+ fault_{fault}\+0x.*R15: \w{{16}}", run.log, re.S)
    frames = re.findall(r"\[<ffffffff8\w+>\] (\w+)", run.log.split("Call trace:")[1])
    assert frames[0] == f"fault_{fault}"
    assert fault == "stack" or frames[-2:] == ["init_thread", "thread_first_run"]


def test_a_missing_memory_node_is_named(boot):
    run = boot("--no-bench", "--cpus", 1, "--memory-nodes", 2, "--append",
               "memory_nodes=3 peer_timeout=2000", status=1)
    assert re.search(r"memory node \d did not answer within 2000 ms", run.error)
