"""A panic prints the profiles gathered so far, whatever was held or broken when it struck."""

import pytest

from harness import commands

from legoprof.logs import read_run

ALL_ON = [f"echo {words} > /prof/kpctl"
          for words in ("lockstat on", "optimer all on", "trace all on", "opstart")]
KERNEL_TABLES = {"points", "heatmap", "stacks", "lockstat", "contention", "trace"}


def panicked(boot, image, *lines, options=()):
    run = boot("--no-bench", "--cpus", 2, "--transport", "loopback", *options,
               *commands(*ALL_ON, "load split 200", *lines), image=image, status=1)
    assert run.log.count("Kernel panic: ") == 1 and run.log.endswith("Power off: status 2\n")
    return run


def tables_after_the_panic(run):
    line = run.log[:run.log.index("Kernel panic: ")].count("\n")
    return {name for name, table in read_run(run.out).node().whole_tables.items()
            if table.line > line}


def check_profiles(run):
    assert tables_after_the_panic(run) >= KERNEL_TABLES and "flight: end" in run.log
    tables = read_run(run.out)
    assert tables.value("heatmap", "load_sixty", "nr") > 0
    assert tables.value("points", "alloc_pages", "nr") > 0
    stacks = tables.table("stacks")
    assert any(case.endswith(";load_sixty") for case in stacks.rows)
    # A CPU may have been stopped in the middle of a sample.
    assert 0 <= int(stacks.facts["taken"]) - int(stacks.facts["kept"]) - stacks.lost <= 2


@pytest.mark.parametrize("fault", ["panic", "stack"])
def test_a_panic_prints_every_profile(boot, tests_image, fault):
    run = panicked(boot, tests_image, "run /scan 1M 1", f"fault {fault}",
                   options=("--file", tests_image.parent / "usr/scan"))
    check_profiles(run)
    assert tables_after_the_panic(run) >= {"pcache", "syscalls", "summary"}
    assert "A report is missing" not in run.log


@pytest.mark.parametrize("lock, command", [
    ("stack_stream", "cat /prof/stacks"),
    ("profile_control_mutex", "cat /prof/flight"), ("log_report_mutex", "cat /sys/store"),
    ("page_lock", "cat /prof/heatmap")])
def test_a_panic_under_a_lock_that_the_reports_need(boot, tests_image, lock, command):
    run = panicked(boot, tests_image, f"fault panic_holding {lock}", command)
    assert f"asked for while {lock} is held" in run.error
    check_profiles(run)


def test_a_panic_inside_printk(boot, tests_image):
    run = panicked(boot, tests_image, "fault panic_printing")
    assert "asked for inside printk" in run.error
    check_profiles(run)


def test_a_report_that_panics_costs_only_itself(boot, tests_image):
    run = panicked(boot, tests_image, "fault report", "fault panic")
    assert run.log.count("A report is missing or cut short here: BUG at ") == 1
    check_profiles(run)
