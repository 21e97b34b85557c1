"""Races that the soak has found, each made likely."""

import re

from harness import commands

from legoprof.logs import read_run


def test_the_flight_recorder_does_not_print_into_a_table(boot, tests_image):
    run = boot("--no-bench", "--memory-nodes", 0, "--cpus", 2, *commands(
        "echo trace lock on > /prof/kpctl", "echo opstart > /prof/kpctl",
        "crowd 15 'cat /prof/flight' 'cat /prof/points'"), image=tests_image)
    tables = re.findall(r"Kernel Profile Points.*?End of points", run.log, re.DOTALL)
    assert len(tables) == 16 and run.log.count("flight: end") == 15
    assert not any("flight: " in table for table in tables) and not read_run(run.out).problems
