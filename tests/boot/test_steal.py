"""Time that the host takes is not taken for remote memory's, nor the reverse."""

import os
import signal
import time

import pytest

from legoprof.logs import read_run

STOP_SECONDS = 1.5
TRICKLE = ("--no-bench", "--pcache", "256K")


@pytest.mark.parametrize("transport", ["shm", "roce"])
def test_a_memory_node_that_the_host_does_not_run_is_steal_time(launch, program, transport):
    launched = launch(*TRICKLE, "--transport", transport, "--",
                      program("endless", "gcc", "-O2", "-static"), "crawl")
    node = launched.wait_for_progress().qemus()["memory1"]
    os.kill(node, signal.SIGSTOP)
    time.sleep(STOP_SECONDS)
    os.kill(node, signal.SIGCONT)
    times = read_run(launched.wait_for_progress().interrupt().out).table("summary").column("time")
    assert times["remote_wait"] + times["host_steal"] < times["threads_active"]
    assert times["host_steal"] > 0.9 * STOP_SECONDS * 1e9


@pytest.mark.parametrize("slower", [("--append", "inject.rpc_handler_ns=1000000"),
                                    ("--link-delay", "1ms")])
def test_a_slow_handler_or_link_is_remote_wait(boot, slower):
    summary = read_run(boot(*TRICKLE, *slower, "--", "trickle", "512K", 1).out).table("summary")
    assert summary.column("time")["remote_wait"] >= 1e6 * summary.column("nr")["remote_misses"]


def test_a_counted_run_has_no_steal_time(boot):
    run = boot("--no-bench", "--deterministic", "--pcache", "256K", "--", "trickle", "512K", 1)
    assert "host_steal" not in read_run(run.out).table("summary").rows
