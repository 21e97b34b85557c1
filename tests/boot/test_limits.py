"""The kernel at the limits that the manual states, with profiling and without."""

import re

import pytest

import harness
from legoprof.logs import read_run

CALLS = ("most_mappings", "neighbours_merge", "most_descriptors")


@pytest.fixture
def limits(program):
    return program("limits", "gcc", "-static", "-O1")


@pytest.fixture
def play(boot, limits):
    def run(scenes, *options, image=None):
        result = boot("--no-bench", *options, "--", limits, *scenes, image=image, status=None)
        assert (result.out / "stderr").read_text() == ""
        assert (result.expect(0).out / "stdout").read_text() == "".join(
            f"{scene}: ok\n" for scene in scenes)
        return result
    return run


@pytest.mark.parametrize("options", [("--deterministic", "--cpus", 2), ("--cpus", 2)])
def test_only_living_threads_count(play, options):
    play(("threads_in_turn", "most_threads"), *options)


@pytest.mark.parametrize("settings", [(), ("noprofiling.config",)])
def test_calls_at_the_limits_do_not_depend_on_profiling(play, build_image, settings):
    play(CALLS, "--deterministic", image=build_image(*settings))


def test_page_tables_are_freed_while_the_program_runs(launch, limits):
    run = launch("--no-bench", "--cpus", 2, "--", limits, "neighbours_merge", "wait_for_input",
                 "unmapping_frees_tables", "moving_frees_tables", "wait_for_input")
    free = []
    for scene in ("neighbours_merge", "moving_frees_tables"):
        output = run.out / "stdout"
        harness.wait_until(lambda: output.exists() and scene in output.read_text(), scene)
        free.append(int(re.search(r"pages_free +(\d+)", run.ctl("cat /sys/resources").stdout)[1]))
        run.type("x")
    run.finish().expect(0)
    assert free[0] - free[1] < 20  # of the 2000 tables that each scene made


def test_mappings_that_merge_or_move_keep_their_rows(play):
    rows = read_run(str(play(("rows",), "--deterministic").out)).table("pcache_mappings").rows
    assert rows["anon@0x10000000000+12K"].values["zerofill"] == 3
    assert rows["anon@0x10000003000+20K"].values["zerofill"] == 6
    assert rows["anon@0x10000003000+20K"].values["remote"] == 5
