"""Races that the soak has found, each made likely."""

import re

from harness import commands

from legoprof.logs import read_run


def test_no_listing_prints_into_a_table(boot, tests_image):
    run = boot("--no-bench", "--memory-nodes", 0, "--cpus", 2, *commands(
        "echo trace lock on > /prof/kpctl", "echo opstart > /prof/kpctl",
        "crowd 15 'cat /prof/flight /prof/trace_events /prof/kpctl' 'cat /prof/points'"),
        image=tests_image)
    tables = re.findall(r"Kernel Profile Points.*?End of points", run.log, re.DOTALL)
    assert len(tables) == 16 and run.log.count("flight: end") == 15
    assert len({table.count("\n") for table in tables}) == 1 and not read_run(run.out).problems


def test_a_summary_is_of_one_program(boot, tests_image):
    """A reader waits behind other tables, for long enough that the next program ends."""
    run = boot("--no-bench", "--transport", "loopback", "--cpus", 2, "--pcache", "128K",
               "--file", tests_image.parent / "usr/scan", *commands(
                   "run /scan 4K 1",
                   "crowd 15 'cat /prof/summary /prof/summary' 'run /scan 128K 1' "
                   "'cat /prof/points /prof/points' 'cat /prof/points /prof/points'"),
               image=tests_image)
    summaries = read_run(run.out).node().printings["summary"]
    assert len(summaries) > 1
    for summary in summaries:
        times, share = summary.column("time"), summary.rows["remote_wait"].values["share"]
        assert abs(100 * times["remote_wait"] / times["threads_active"] - share) < 0.006
        assert (times["remote_miss_avg"] * summary.rows["remote_misses"].values["nr"]
                <= 1.001 * times["remote_wait"])


def test_a_benchmarks_pass_for_the_points_does_not_deadlock_with_a_report(boot, tests_image):
    run = boot("--no-bench", "--memory-nodes", 0, "--cpus", 2, "--append", "tlb.runs=3", *commands(
        "stir start 1", *["bench tlb"] * 12, "stir stop"), image=tests_image)
    assert len(read_run(run.out).node().printings["tlb_pages"]) == 12
