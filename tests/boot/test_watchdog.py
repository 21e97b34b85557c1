"""The watchdog names a stuck CPU, and no CPU that only looks stuck."""

import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from harness import WAIT_SECONDS, commands, wait_until

from legoprof.logs import read_run

ALONE = ("--no-bench", "--memory-nodes", 0)
NO_SAMPLER = "echo stop > /prof/kpctl"
REPORT = re.compile(r"error: watchdog: CPU (\d+) has been stuck for (\d+) ms with (\w+) off, "
                    r"in (\w+)\+0x")


def stall(launch, image, cpus, *lines, words="watchdog.ms=300"):
    return launch(*ALONE, "--cpus", cpus, "--append", words, *commands(*lines), image=image)


@pytest.mark.parametrize("cpus, sampler, how, cpu, off, function", [
    (3, False, "irqs_off", 0, "interrupts", "stall_irqs_off"),
    (3, False, "preempt_off", 2, "preemption", "stall_preempt_off"),
    (3, False, "handler", 2, "interrupts", "spin_in_timer"),
    (1, False, "preempt_off", 0, "preemption", "stall_preempt_off"),
    (1, True, "irqs_off", 0, "interrupts", "stall_irqs_off")])
def test_a_stuck_cpu_is_reported_once_with_its_backtrace(launch, tests_image, cpus, sampler, how,
                                                         cpu, off, function):
    # The sleep lets the watchdog come to rest, so it has to be woken. It panics only after several
    # more looks at the CPU, none of which may report again.
    run = stall(launch, tests_image, cpus, *[NO_SAMPLER] * (not sampler), "sleep 200",
                f"fault stall {how} {cpu} 600000", words="watchdog.ms=300 watchdog.panic=1")
    log, panic, _ = run.finish().expect(1).log.partition("Kernel panic")
    assert panic
    (report,) = REPORT.findall(log)
    assert (int(report[0]), *report[2:]) == (cpu, off, function) and int(report[1]) >= 300
    assert log.count("Call trace:") == 1 and f"] CPU {cpu}, thread " in log
    frames = re.findall(r"\[<ffffffff8\w+>\] (\w+)", log)
    assert frames[0] == function
    assert ("timer_interrupt" if how == "handler" else "fault_stall") in frames


def test_a_stall_that_ends_fails_the_run_which_goes_on(launch, tests_image):
    run = stall(launch, tests_image, 2, "fault stall irqs_off 1 2000", "echo went on",
                words="watchdog.ms=100").finish().expect(1)
    assert "watchdog: CPU 1 has been stuck" in run.error
    assert "] went on" in run.log and "Power off: status 1" in run.log


def test_a_stall_can_be_a_panic_with_profiles(launch, tests_image):
    """CPU 0 waits for CPU 1 to answer a call. Whichever panics, CPU 1 has reported."""
    run = stall(launch, tests_image, 2,
                "crowd 100000 'echo reset > /prof/mpstat' 'fault stall irqs_off 1 600000'",
                words="watchdog.ms=600 watchdog.panic=1").finish().expect(1)
    assert re.search(r"panicked: watchdog: CPU \d has been stuck", run.error)
    assert ("1", "stall_irqs_off") in [(cpu, at) for cpu, _, _, at in REPORT.findall(run.log)]
    assert read_run(run.out).value("heatmap", "stall_irqs_off", "nr") > 0


def test_a_cpu_that_is_stuck_in_printk_panics(launch, tests_image):
    run = stall(launch, tests_image, 2, "fault hang_printing").finish().expect(1)
    assert "panicked: watchdog: CPU" in run.error and "fault_hang_printing" in run.log


@pytest.mark.parametrize("sampler", [True, False])
def test_no_alarm_for_busy_idle_or_absent_cpus(launch, tests_image, sampler):
    run = stall(launch, tests_image, 3, *[NO_SAMPLER] * (not sampler), "sleep 300",
                "fault stall preemptible 2 800", "load irqoff 600",
                "fault stall absent_peer 0 1200").finish().expect(0)
    assert "watchdog: " not in run.log and "Call trace" not in run.log


def test_no_alarm_when_the_machine_was_stopped_in_a_short_stall(launch, tests_image):
    for _ in range(5):
        launched = launch(*ALONE, "--cpus", 2, "--append", "watchdog.ms=2500", "--interactive",
                          "--http-port", 0, "-c", "fault stall announced 1 600", image=tests_image)
        qemu = launched.wait_for("stall: half way").qemus()["processor"]
        os.kill(qemu, signal.SIGSTOP)
        time.sleep(3)
        os.kill(qemu, signal.SIGCONT)
        log = launched.wait_for("stall: stopped for").finish().expect(0).log
        assert "watchdog: " not in log
        if int(re.search(r"stall: stopped for (\d+) ms", log)[1]) > 2500:
            return
    pytest.fail("the machine was never stopped during the stall")


def test_no_alarm_at_a_breakpoint(launch, tests_image):
    launched = launch(*ALONE, "--cpus", 2, "--gdb", "--append", "watchdog.ms=1000",
                      "-c", "fault stall irqs_off 1 200", image=tests_image)
    hint = wait_until(lambda: re.search(r"debug processor with: (.*)\n", launched.stderr), "gdb")
    steps = ("hbreak stall_irqs_off", "continue", "delete", "stepi 20", "shell sleep 1.5", "detach")
    session = subprocess.run([*shlex.split(hint[1]), "-nx", "-batch",
                              *(word for step in steps for word in ("-ex", step))],
                             capture_output=True, text=True, timeout=WAIT_SECONDS)
    assert re.search(r"Breakpoint 1, .*stall_irqs_off", session.stdout), session
    assert "watchdog: " not in launched.finish().expect(0).log


@pytest.mark.parametrize("options", [("--append", "watchdog.ms=0"),
                                     ("--deterministic", "--append", "watchdog.ms=100")])
def test_it_can_be_off(boot, tests_image, options):
    run = boot(*ALONE, "--cpus", 1, *options, "-c", "fault stall preempt_off 0 300",
               image=tests_image)
    assert "watchdog: " not in run.log


@pytest.mark.parametrize("work", ["sleep 1500", "bench tlb"])
def test_it_ticks_on_a_busy_node_and_rests_when_idle_or_in_a_benchmark(launch, tests_image, work):
    """Each of its ticks takes the timer queue's lock, and there would be 160 a second."""
    run = stall(launch, tests_image, 2, NO_SAMPLER, "echo lockstat on > /prof/kpctl", work,
                "cat /prof/lockstat", "echo lockstat reset > /prof/kpctl", "load split 300",
                words="watchdog.ms=100 bench.probes=1 tlb.runs=100000 tlb.budget_ms=500")
    resting, busy = (
        sum(map(int, re.findall(r"\] 0x\w+ spin (\d+) .*\[timer_start\+.*\[watchdog_tick\+", part)))
        for part in run.finish().expect(0).log.split("End of lockstat")[:2])
    assert resting < 30 and busy > 0
