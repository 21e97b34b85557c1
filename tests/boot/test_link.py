"""The link under many callers, under a delay, and across a suspension of the host."""

import os
import re
import signal
import time

import pytest

import harness
from legoprof.cluster.options import parse_time
from legoprof.errors import UsageError
from legoprof.logs import read_run

COUNTED = ("--no-bench", "--deterministic")
MOST_THREADS = 511  # and the main one


def crowd(boot, program, threads, milliseconds, *options):
    run = boot(*COUNTED, "--cpus", 1, *options, "--",
               program("crowd", "gcc", "-static", "-O2"), threads, milliseconds)
    found = re.findall(r"(\w+): (\d+)", (run.out / "stdout").read_text())
    return {name: int(value) for name, value in found}


def test_a_crowd_is_served_in_turn_at_nearly_the_same_cost(boot, program):
    few, many = (crowd(boot, program, *case, "--link-delay", "2us")
                 for case in ((4, 30), (MOST_THREADS, 250)))
    assert many["fewest"] > many["most"] / 3
    assert many["each"] <= few["each"] + 2200  # two switches, and the queue for a slot


def test_a_rare_miss_costs_what_a_frequent_one_does(boot):
    rare, frequent = (boot(*COUNTED, "--pcache", "256K", "--", "trickle", "512K", gap)
                      for gap in (2000, 1))
    times = [int((run.out / "stdout").read_text().split()[3]) for run in (rare, frequent)]
    assert times[0] == pytest.approx(times[1], rel=0.02)


def test_a_crowd_gets_through_a_tiny_pcache(boot, program):
    assert crowd(boot, program, 100, 100, "--pcache", "256K")["fewest"] > 0


@pytest.mark.parametrize("cpus", [1, 4])
def test_a_miss_that_writes_back_pays_each_delay_once(boot, default_image, cpus):
    delays = (1000, 2000, 3000, 3200, 20000)
    run = boot(*COUNTED, "--cpus", cpus, "--pcache", "256K",
               "--file", default_image.parent / "usr/random",
               *harness.commands(*(line for delay in delays for line in (
                   f"echo link delay {delay} > /prof/kpctl", "run random 1M 1500",
                   "cat /prof/summary"))))
    means = [int(mean) for mean in re.findall(r"remote_miss_avg +(\d+)", run.log)][:len(delays)]
    # The first hides the start of the write-back, which outlasts a fetch with no delay.
    assert [mean - means[0] + delays[0] for mean in means] == pytest.approx(delays, rel=0.03)


def test_threads_on_one_cpu_wait_out_their_delays_together(boot, program):
    slow = crowd(boot, program, 8, 10, "--link-delay", "100us")
    assert 100_000 / 8 * 0.7 < slow["each"] < 100_000 / 3


def test_the_option_delays_misses_and_is_in_the_log(boot):
    fast, slow = (boot(*COUNTED, "--link-delay", delay, "--", "scan", "1M", 2, "cold")
                  for delay in (0, "7.5us"))
    before, after = (read_run(str(run.out)).value("summary", "remote_miss_avg", "time")
                     for run in (fast, slow))
    assert after - before == pytest.approx(7500, rel=0.03)
    assert "legoprof: link delay: 7500 ns" in slow.log


def test_times_are_read_with_their_unit():
    texts = ("0", "800", "800ns", "2.5us", "100ms")
    assert [parse_time("-t", text) for text in texts] == [0, 800, 800, 2500, 10**8]
    for text in ("", "-1", "1s", "us", "1e3", "5us,"):
        with pytest.raises(UsageError, match="is not a time"):
            parse_time("-t", text)


@pytest.mark.parametrize("transport", ["shm", "roce", "loopback"])
def test_a_run_outlives_a_suspension_longer_than_its_deadlines(launch, program, transport):
    launched = launch("--no-bench", "--transport", transport, "--pcache", "1M",
                      "--append", "rpc.timeout_ms=2000 roce.timeout_ms=2000",
                      "--", program("endless", "gcc", "-O2", "-static"), "crawl")
    launched.wait_for_progress()
    # The memory node stops first and wakes last, so that a call is out all the while.
    pids = [pid for _, pid in sorted(launched.qemus().items())]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.1)
    time.sleep(2.2)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.6)
    launched.wait_for_progress()
    assert "error: " not in launched.log()
