"""Follows Documentation/tutorial.md, and checks each thing that it says the reader will see."""

import re

import pytest
import reader

# Their order changes from build to build, and the page says to look past them.
POLLING = ("wait_for_lock", "rpc_wait", "rpc_worker")


@pytest.fixture(params=["printed", "shown"])
def output(tutorial, request):
    """A command's output as it is today, and as the page has it: both must bear the text out."""
    return lambda words: getattr(reader.step(tutorial[1], words), request.param)


def number(text, row):
    return int(re.search(rf"^ +{row} [ -]*(\d+)", text, re.M)[1])


def test_misses_are_as_many_but_far_slower(output):
    lru, slow = (output(f"runs/{name} --table summary") for name in ("lru", "slow"))
    assert number(slow, "misses") < 1.5 * number(lru, "misses")
    assert number(slow, "remote_miss_avg") > 8 * number(lru, "remote_miss_avg")


def test_the_breakdown_blames_eviction(output):
    parts = output("--misses")
    assert number(parts, "eviction and shootdown") > number(parts, "whole miss") / 2
    assert number(parts, "handler") < number(parts, "whole miss") / 50


def test_the_heatmap_names_the_function(output):
    rows = re.findall(r"^  (\w+) +\d+ +([\d.]+)$", output("--table heatmap"), re.M)
    name, percent = next(row for row in rows if row[0] not in POLLING)
    assert name == "times_evicted" and float(percent) > 20


def test_the_flame_graph_has_its_callers_below_it(tutorial):
    page = (tutorial[0] / "runs/slow.html").read_text()
    boxes = [(name, *map(float, place.split()))
             for name, place in re.findall(r'data-name="(\w+)" data-place="([^"]+)"', page)]
    _, _, left, width = max((box for box in boxes if box[0] == "spin_lock_slow"),
                            key=lambda box: box[3])
    below = sorted((box for box in boxes if box[2] <= left + width / 2 <= box[2] + box[3]
                    and box[3] >= width), key=lambda box: box[1])
    assert re.search(r" table_check .*pcache_fault choose_by_history times_evicted spin_lock_slow",
                     " ".join(box[0] for box in below))


def test_the_lock_table_names_the_lock_and_its_holder(output):
    locks = re.findall(r" [0-9a-f]{16} +(\w+)", output("runs/slow -l"))
    assert locks == ["history_lock", "address_space"]
    assert re.findall(r"(\w+)\+0x", output("runs/slow -o -E"))[0] == "times_evicted"


def test_the_comparison_proves_the_gain(output):
    change = re.search(r"hashtable 3 4000: runs (\S+)% faster", output("make compare"))
    assert float(change[1]) > 80 and "policy_history.c:" in output("make compare")


def test_the_point_has_a_span_for_each_eviction(output):
    rows = output("grep")
    spans = int(re.search(r"choose_victim +[\d.]+ +(\d+)", rows)[1])
    assert spans == int(re.search(r"evictions +(\d+)", rows)[1]) > 1000


def test_everything_is_put_back_and_the_default_kernel_has_no_plant(tutorial):
    status, symbols = (step.printed for step in tutorial[1][-2:])
    assert status == "" and "pcache_fault" in symbols and "times_evicted" not in symbols
