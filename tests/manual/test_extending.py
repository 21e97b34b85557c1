"""Follows Documentation/extending.md: its examples build without a warning, and do their jobs."""

import re

import reader

from legoprof.logs import read_run


def test_the_profiler_counts_what_a_point_beside_it_counts(extended):
    tree, _ = extended
    reader.shell(tree, "scripts/legoprof run --deterministic --no-bench -q --out runs/counted "
                       "-c 'echo pause > /prof/kpctl' -c 'echo all reset > /prof/kpctl' "
                       "-c 'echo resume > /prof/kpctl' "
                       "-c 'load mixed 20' -c 'echo pause > /prof/kpctl' -c 'load mixed 20'")
    boot = read_run(str(tree / "runs/counted"))
    requests = sum(boot.table("sizes").column("nr").values())
    assert requests == boot.value("points", "kmalloc", "nr") > 100
    assert boot.value("sizes", 4096, "nr") > 0


def test_the_benchmark_has_its_rows_and_its_ratio(extended):
    tree, steps = extended
    table = read_run(str(tree / "runs/kmalloc")).table("kmalloc")
    assert table.column("n") == {"object": 1000, "page": 1000}
    assert all(20 < time < 2000 for time in table.column("p50").values())
    assert re.search(r"page / object +[\d.]+ x +<= 3 .* 10 pairs",
                     reader.step(steps, "legoprof bench").printed)


def test_the_transport_carries_checked_calls_and_its_copies_cost(extended):
    tree, steps = extended
    assert read_run(str(tree / "runs/copy")).node().header["transport"] == "copy"
    assert "Of 6 rows: 6 regressions" in reader.step(steps, "legoprof compare").printed


def test_the_examples_keep_to_the_layers(extended):
    reader.shell(extended[0], "git add . && make lint ARGS=layers")
