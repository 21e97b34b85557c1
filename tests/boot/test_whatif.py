"""Predictions from a recording against real boots; objects and lines whose misses are known."""

import csv
import io
import json
import re
import statistics

import harness
import pytest
from exact_runs import command as legoprof
from exact_runs import line_of, tables

from legoprof.logs import read_run
from legoprof.pages import study
from legoprof.pages.predict import Predictor

SIMULATED = ("--no-bench", "--machine", "legoos")
SOURCE = "tests/programs/objects.c"


def rows(result):
    return [*csv.DictReader(io.StringIO(result.stdout))]


@pytest.fixture
def objects(boot, program):
    def run(threads, *options, link=("-static",)):
        return boot(*SIMULATED, *options, "--", program("objects", "gcc", "-O1", "-g", *link),
                    threads)
    return run


@pytest.mark.parametrize("threads, link", [(1, ("-static",)), (4, ())])
def test_the_planted_object_comes_first_with_its_line(objects, threads, link):
    run = objects(threads, "--pcache", "1M", "--record-pages", link=link)
    found = {(row["table"], row["case"].rpartition("/")[2]): float(row["value"])
             for row in rows(legoprof("report", run.out, "--format", "csv"))
             if row["metric"] == "nr"}
    data, code = ({case: count for (table, case), count in found.items() if table == name}
                  for name in ("pcache_objects", "pcache_lines"))
    assert [*data][:2] == [f"objects.c:{line_of(SOURCE, 'the allocation')}", "table"]
    assert [*data.values()][:2] == pytest.approx([20000, 5000], rel=0.002)
    assert code[f"objects.c:{line_of(SOURCE, 'the access')}"] == pytest.approx(25000, rel=0.002)
    assert sum(data.values()) == sum(code.values()) == found["pcache", "misses"]
    assert 2500 < found["summary", "footprint"] == found["pcache", "misses_cold"] < 2800
    assert found["pcache", "misses_capacity"] == pytest.approx(22500, rel=0.02)
    first = json.loads(legoprof("whatif", run.out, "--format", "json").stdout)["kept_local"][0]
    assert first["misses"] == pytest.approx(18000, rel=0.02) and 0.7 < first["share"] < 0.85


def test_recording_changes_nothing_in_the_guest(objects):
    assert objects(1, "--pcache", "1M", "--record-pages").log == objects(1, "--pcache", "1M").log


def test_pages_that_move_stay_in_the_footprint(boot, program):
    moves = program("moves", "gcc", "-static")
    logs = read_run(boot(*SIMULATED, "--record-pages", "--", moves).out)
    assert 2000 < logs.value("summary", "footprint", "nr") < 2100
    assert Predictor(logs).recording.footprint == logs.value("summary", "footprint", "nr")


def test_jobs_are_replayed_one_after_another_and_in_many_windows(boot, default_image):
    def run(size, *more):
        return read_run(boot(*SIMULATED, "--pcache", size, *more,
                             "--file", default_image.parent / "usr/scan",
                             *["-c", "run scan 2M 3"] * 3).out)

    predictor = Predictor(run("1M", "--record-pages"))
    guess = predictor.predict([predictor.cache._replace(size=4 << 20)], [0])[0]
    assert guess.run == pytest.approx(run("4M").value("summary", "run", "time"), rel=0.03)
    assert 90 <= len(study.own_replay(predictor).windows) <= 110


def test_the_working_sets_of_two_phases(objects):
    own = study.own_replay(Predictor(read_run(objects(0, "--record-pages").out)))
    pages = [window[2] for window in own.windows]
    assert statistics.mode(count for count in pages if count < 900) == pytest.approx(300, rel=0.02)
    assert statistics.mode(count for count in pages if count > 900) == pytest.approx(1500, rel=0.02)


def test_markers_split_the_misses_into_phases(objects):
    found = tables(objects(0, "--record-pages"))
    place = f"{harness.ROOT / SOURCE}:{line_of(SOURCE, 'the access')}"
    assert [found["pcache_phase_lines"][f"{phase}: {place}"]["nr"]
            for phase in ("small", "large")] == pytest.approx([300, 1200], abs=1)
    assert [*found["pcache_phases"]] == ["[start]", "small", "large"]
    assert sum(row["nr"] for row in found["pcache_phases"].values()) \
        == found["pcache"]["misses"]["nr"]


@pytest.mark.parametrize("options", [("--cpus", 2), ("--deterministic",)])
def test_markers_split_the_kernels_own_tables(boot, default_image, options):
    scan = default_image.parent / "usr/scan"
    logs = read_run(boot(
        "--no-bench", "--pcache", "4M", *options, "--append", "pcache.top=1000", "--", "sh", "-c",
        f"echo small > /prof/kpoprofile; {scan} 1M 1; echo large > /prof/kpoprofile; {scan} 8M 1; "
        f"echo small > /prof/kpoprofile; {scan} 2M 1").out)
    counts = logs.table("pcache_phase_counts").column("nr")
    filled = {case.partition("@")[0]: count
              for case, count in logs.table("pcache_phase_functions").column("nr").items()}
    assert [filled["small: fill_pages"], filled["large: fill_pages"]] \
        == pytest.approx([256 + 512, 2048], abs=2)
    for name, counter in (("functions", "misses"), ("mappings", "misses"), ("sets", "evictions")):
        rows = logs.table(f"pcache_phase_{name}").column("nr")
        assert sum(rows.values()) == logs.value("pcache", counter, "nr")
        assert sum(count for case, count in rows.items() if case.startswith("large: ")) \
            == counts[f"large: {counter}"]


def test_the_page_leads_with_the_answer(objects):
    run = objects(1, "--pcache", "1M", "--record-pages")
    for command in ("report", "whatif"):
        page = legoprof(command, run.out, "--format", "html").stdout
        assert re.findall(r"<h2>(.*?)</h2>", page)[0] == "The answer"
        assert "Times are simulated" not in page and "Simulated on the machine" in page
        assert "would save" in page and "% of the footprint</text>" in page


@pytest.mark.parametrize("words, error", [
    (("--pcache", "100K"), "not two or more whole sets"), (("--local", "25"), "write it like 25%"),
    (("--pcache-policy", "mru"), "choose from fifo, lru"), (("--pcache-ways", "2"), "4 to 64"),
    (("--link-delay", "1,,2"), "is not a time")])
def test_bad_lists_are_refused(objects, words, error):
    run = objects(1, "--pcache", "1M", "--record-pages")
    assert error in legoprof("whatif", run.out, *words, status=2).stderr


@pytest.mark.parametrize("words, misses_within, time_within", [
    (("--", "sh", "-c", "seq 40000 | sort -r > sorted"), 0.1, 0.1),
    (("--", "random", "4M", "10000"), 0.01, 0.03),
    (("--threads", 4, "--", "hashtable", "{threads}", "20000"), 0.1, 0.1),
    (("--", "SHARING", "lock"), 0.1, 0.1), (("--", "SHARING", "barrier"), 0.1, 0.1)])
def test_predictions_match_boots(build_image, program, tmp_path, words, misses_within, time_within):
    policies = "lru" if "SHARING" in words else "lru,fifo"
    words = [program("sharing", "gcc", "-O1", "-fopenmp") if word == "SHARING" else word
             for word in words]
    *lists, split = words[:words.index("--") + 1]
    found = rows(legoprof(
        "sweep", *lists, "--local", "30%,65%", "--pcache-policy", policies, "--link-delay", "3us",
        "--format", "csv", "--jobs", 1, "--", "--kernel", build_image(), *words[len(lists):],
        folder=tmp_path))
    assert len(found) >= 2
    for row in found:
        assert float(row["predicted_misses"]) == pytest.approx(float(row["misses"]), misses_within)
        assert float(row["predicted_run"]) == pytest.approx(float(row["run"]), time_within)


def test_a_sweep_keeps_the_rest_of_a_failed_point_and_goes_on(build_image, tmp_path):
    runner = tmp_path / "runner"
    runner.write_text('#!/bin/sh\necho "$*" >> boots\n'
                      'case "$*" in *"policy random"*) test -e fixed || exit 9;; esac\nexec "$@"\n')
    runner.chmod(0o755)

    def sweep(status):
        return legoprof("sweep", "--pcache", "512K", "--pcache-policy", "random,lru", "--runner",
                        runner, "--format", "csv", "--", "--kernel", build_image(), "--", "scan",
                        "1M", 2, status=status, folder=tmp_path)

    first = sweep(1)
    assert "1 of 2 points have failed" in first.stderr
    assert [(row["error"], bool(row["misses"])) for row in rows(first)] == [
        ("ended with status 9", False), ("", True)]
    (tmp_path / "boots").rename(tmp_path / "fixed")
    assert all(row["misses"] for row in rows(sweep(0)))
    assert (tmp_path / "boots").read_text().count("\n") == 1


def test_a_sweep_changes_each_technique_alone(build_image, tmp_path):
    def sweep(kind):
        return legoprof("sweep", "--pcache", "512K", "--one-at-a-time", "--prefetch", "0,16",
                        "--set", "pcache.victims=0,256", "--set", "rpc.yield=1", "--format", kind,
                        "--", "--kernel", build_image(), "--", "scan", "1M", 4, folder=tmp_path)

    swept = rows(sweep("csv"))
    assert [bool(row["predicted_run"]) for row in swept] == [True, False, False]
    assert re.findall(r"\S+=\d+", sweep("text").stdout) == ["prefetch=16", "pcache.victims=256"]
    assert [(row["prefetch"], row["pcache.victims"]) for row in swept] == [
        ("0", "0"), ("16", "0"), ("0", "256")]
    plain, *others = (float(row["slowdown"]) for row in swept)
    assert all(other < plain for other in others)
