"""`legoprof compare` on made-up boots whose differences are known."""

import csv
import io
import json

import made_logs as made
import pytest
from made_logs import legoprof

from legoprof.compare.options import DEFAULT_BOOTS


def boots(first_seed, count=DEFAULT_BOOTS, make=made.ours, **noise):
    return [make(made.noisy(seed, **{"shared": 0.01, "own": 0.01, **noise}))
            for seed in range(first_seed, first_seed + count)]


@pytest.fixture
def compare(tmp_path_factory):
    def run(a, b, *options):
        folder = tmp_path_factory.mktemp("runs")
        return legoprof("compare", made.save_runs(folder / "a", a), made.save_runs(folder / "b", b),
                        *options)
    return run


def rows(result, verdict):
    return [row for row in json.loads(result.out)["rows"] if row["verdict"] == verdict]


@pytest.mark.parametrize("make, count", [(made.ours, 28), (made.legoos, 14)])
def test_a_slower_table_is_found_and_no_other(compare, make, count):
    result = compare(boots(0, make=make), boots(100, make=make, rpc=1.1), "--check",
                     "--format", "json")
    slower = rows(result, "regression")
    assert result.status == 1 and not rows(result, "improvement")
    assert len(slower) == count and {row["table"] for row in slower} == {"rpc"}
    changes = [row["change_percent"] for row in slower]
    assert changes == sorted(changes, reverse=True) and 7 < changes[-1] < changes[0] < 13
    assert json.loads(result.out)["rows"][:count] == slower


def test_text_has_only_the_counts_that_moved_most(compare):
    a, b = ([made.ours(unit="instructions") + made.generic(
        "odd", ["nr"], {f"row{i}": [100 + step * i] for i in range(1, 31)}, "instructions")]
        for step in (0, 1))
    text = compare(a, b).out
    assert " row11 " in text and " row10 " not in text and "Not shown: 10 more" in text
    assert ",row1," in compare(a, b, "--format", "csv").out


def test_a_busy_host_gets_a_warning_and_a_few_missed_samples_none(compare):
    def boot(seed, missed=0, note=""):
        *rows, _ = made.heatmap("ns")
        return [*made.header(), *made.rpc("ns", made.noisy(seed))[:-1], *[note] * bool(note),
                made.rpc("ns")[-1], *rows,
                f"# Missed: {missed} samples fell due while the host ran something else.",
                *made.end("heatmap", len(made.HOT), "ns", lost=missed)]

    result = compare([boot(0, 5), boot(1, 30)],
                     [boot(2, 200), boot(3, note="# Stalled: 9 waits"), boot(4)],
                     "--format", "json")
    assert json.loads(result.out)["warnings"] == ["on side B, the host was busy in 2 of 3 boots"]


def test_pairs_see_through_a_host_that_drifts(compare):
    a, b = ([made.ours(made.noisy(first + i, 0.005, 0.005, tlb=1.05**i, rpc=rpc * 1.05**i))
             for i in range(DEFAULT_BOOTS)] for first, rpc in ((0, 1), (100, 1.1)))
    assert compare(a, b, "--check").status == 0
    slower = rows(compare(a, b, "--paired", "--format", "json"), "regression")
    assert len(slower) == 28 and all(9 < row["change_percent"] < 12 for row in slower)
    assert "as many boots" in compare(a, b[1:], "--paired").err


def test_a_faster_table_passes_the_check(compare):
    result = compare(boots(0), boots(100, tlb=0.8), "--check")
    assert result.status == 0 and "0 regressions, 45 improvements" in result.out


def test_a_sure_change_below_the_threshold_is_the_same(compare):
    a, b = boots(0, shared=0, own=0.001), boots(100, shared=0, own=0.001, rpc=1.015)
    result = compare(a, b, "--check", "--format", "json")
    assert result.status == 0 and not rows(result, "unclear")
    assert compare(a, b, "--check", "--threshold", "1%").status == 1


def test_noise_is_unclear_and_not_the_same(compare):
    result = compare(boots(0, own=0.3), boots(100, own=0.3), "--table", "rpc", "--format", "json")
    assert len(rows(result, "unclear")) == 28


def test_too_few_boots_show_the_change_and_a_number_that_is_enough(compare):
    a, b = boots(0), boots(100, overhead=2)
    result = compare(a[:1], b[:1], "--format", "json")
    needed = json.loads(result.out)["boots_needed"]
    assert result.status == 0 and not json.loads(result.out)["verdict_possible"]
    assert rows(result, "no verdict")[0]["change_percent"] == pytest.approx(100, abs=10)
    checked = compare(a[:3], b[:3], "--check")
    assert checked.status == 2 and f"need {needed} boots a side" in checked.err
    assert "No verdict is possible" in checked.out
    assert needed <= DEFAULT_BOOTS and compare(a[:needed], b[:needed], "--check").status == 1


def counted(instructions):
    return [made.header(unit="instructions")
            + made.generic("path", ["avg(ns)", "max(ns)", "nr", "rate(1/s)"],
                           {"call": [instructions, 2 * instructions, instructions,
                                     10**9 // instructions], "other": [50, 60, 1, 9]},
                           "instructions")]


def test_one_deterministic_boot_a_side_is_enough(compare):
    result = compare(counted(9000), counted(9005), "--check")
    assert result.status == 1 and "1 regression, 0 improvements, 1 same" in result.out
    assert "+5  regression" in result.out and "instructions, not time" in result.out
    assert compare(counted(9000), counted(9000), "--check").status == 0
    disagreeing = compare(counted(9000) + counted(9010), counted(9005), "--check")
    assert disagreeing.status == 0 and "do not agree" in disagreeing.out


@pytest.mark.parametrize("avg, p50, options, regressions", [
    (1002, 990, (), 0), (1002, 990, ("--threshold", "0"), 1), (1005, 995, (), 2),
    (1020, 990, (), 1)])
def test_a_tick_that_moves_a_mean_is_no_regression(compare, avg, p50, options, regressions):
    a, b = ([made.generic("path", ["avg(ns)", "p50(ns)"], {"call": row}, "instructions")]
            for row in ([1000, 990], [avg, p50]))
    assert len(rows(compare(a, b, "--format", "json", *options), "regression")) == regressions


@pytest.mark.parametrize("cpus, options, regressions", [
    ((1, 2), (), 1), ((1, 1), (), 0), ((1, 1), ("--metric", "avg"), 1)])
def test_a_time_slice_in_a_mean_is_no_regression(compare, cpus, options, regressions):
    def boot(mean):
        return [[*made.header(unit="instructions"),
                 "RPC Profile. [Peer node: 1. nr_threads: 2. nr_run/case: 300. send: 32 reply 4]",
                 *(f"    CPU {cpu} Profile: s  32-r   4. Avg: {mean} ns. p50: 900 ns."
                   for cpu in cpus),
                 "    All threads: calls/s: 5000. p50: 900 ns.",
                 *made.end("rpc", 2, "instructions")]]

    result = compare(boot(1000), boot(1300), "--format", "json", *options)
    assert len(rows(result, "regression")) == regressions
    assert len(rows(result, "same")) == (0 if options else 1)


@pytest.mark.parametrize("options, verdicts", [
    ((), {"avg": "regression", "nr": "not judged"}),
    (("--metric", "nr", "--metric", "max"), {"nr": "regression", "max": "regression"}),
    (("--metric", "rate"), {"rate": "regression"})])
def test_what_is_judged(compare, options, verdicts):
    result = compare(counted(100), counted(200), "--format", "csv", *options)
    assert {row["metric"]: row["verdict"] for row in csv.DictReader(io.StringIO(result.out))
            if row["case"] == "call"} == verdicts


@pytest.mark.parametrize("a, b", [(counted(5), boots(0, 1)),
                                  (counted(5) + boots(0, 1), counted(5))])
def test_instructions_are_never_compared_with_time(compare, a, b):
    result = compare(a, b)
    assert (result.status, result.out) == (2, "") and "cannot be compared" in result.err


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_differences_warnings_and_lone_rows(compare, form):
    b = made.ours(config="CONFIG_NR_CPUS=8", cpus=2, accelerator="kvm", transport="roce")
    result = compare([made.ours()], [b + made.generic("extra", ["nr"], {"newcomer": [1]})],
                     "--format", form)
    for text in ("CONFIG_NR_CPUS", "CPU count differs (4 in A, 2 in B)", "accelerator differs",
                 "transport differs", "newcomer"):
        assert text in result.out
    assert "CONFIG_PROFILING" not in result.out


def test_a_side_that_is_mixed_or_copied_gets_a_warning(compare):
    text = compare([made.ours()] * 2, [made.ours(), made.ours(made.noisy(1), revision="f00")]).out
    assert "side A has timed boots with identical numbers" in text
    assert "side B are not alike: they differ in revision" in text


def test_a_cut_table_does_not_pass_the_check(compare):
    result = compare(boots(0), [lines[:70] for lines in boots(100, rpc=2)], "--check")
    assert result.status == 2 and "processor.log:70: the rpc table is cut short" in result.err
    assert "Only in A: rpc" in result.out


def test_markdown_keeps_a_name_as_text(compare):
    log = [made.generic("odd", ["avg(ns)"], {"<b>|__x__[a](b)@c": [1]})]
    assert r"&lt;b&gt;\|\_\_x\_\_\[a\](b)\@c" in compare(log, log, "--format", "markdown").out


@pytest.mark.parametrize("options, message", [
    (("--table", "rcp"), "choose from tlb_cpus"), (("--metric", "p98"), "choose from latency"),
    (("--alpha", "nan"), "not a number from"), (("--threshold", "-1"), "not a number from")])
def test_bad_options(compare, options, message):
    result = compare([made.ours()], [made.ours()], *options)
    assert result.status == 2 and message in result.err


def test_sides_with_nothing_in_common(compare):
    result = compare([made.tlb(None)], [made.rpc(None)])
    assert result.status == 2 and "no whole row in common" in result.err
