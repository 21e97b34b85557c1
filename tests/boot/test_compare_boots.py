"""Comparisons of real boots, where the answer is exact: under instruction counting."""

import json
import re
import subprocess

import pytest
from exact_runs import line_of
from harness import BUILD_SECONDS, GIT, LEGOPROF, clone

from legoprof import logs
from legoprof.compare import judge
from legoprof.compare.model import Side, Verdict

SMALL = "rpc.runs=300 tlb.runs=20"
# Sixteen bytes in all, so that the compiler's padding after them stays as it was.
FIVE_INSTRUCTIONS = '\tasm volatile(".nops 3; .nops 3; .nops 3; .nops 3; .nops 4");\n'


@pytest.fixture
def counted(boot):
    return lambda words="", **more: boot("--deterministic", "--append", f"{SMALL} {words}",
                                         "-c", "bench overhead", **more)


def legoprof(*arguments):
    return subprocess.run([LEGOPROF, *arguments], capture_output=True, text=True,
                          timeout=BUILD_SECONDS)


def test_two_deterministic_boots_give_identical_tables(counted):
    first, second = (legoprof("report", counted(repeat=n).out, "--format", "csv") for n in (0, 1))
    assert (first.returncode, first.stderr) == (0, "") and first.stdout == second.stdout
    rows = [line.split(",") for line in first.stdout.splitlines()[1:]]
    assert {"tlb_cpus", "tlb_pages", "rpc", "points", "overhead"} <= {row[1] for row in rows}
    assert {row[5] for row in rows if row[3] in ("latency", "avg", "p50")} == {"instructions"}


@pytest.mark.parametrize("parameter, row, untouched", [
    ("inject.rpc_handler_ns", ("rpc", "s32-r4-t1", "p50"), "tlb"),
    ("inject.tlb_flush_ns", ("tlb_pages", "1", "latency"), "rpc")])
def test_a_planted_delay_is_found_in_its_table_alone(counted, parameter, row, untouched):
    base = logs.read_run(counted().out)
    delay = round(base.value(*row) / 10)
    slow = logs.read_run(counted(f"{parameter}={delay}").out)
    comparison = judge.compare(Side("base", [base]), Side("slow", [slow]))

    def verdicts(prefix):
        return [line.verdict for line in comparison.judged if line.table.startswith(prefix)]

    assert set(verdicts(row[0][:3])) == {Verdict.REGRESSION}
    assert set(verdicts(untouched)) == {Verdict.SAME}
    assert slow.value(*row) - base.value(*row) >= delay
    assert comparison.differences == [(f"parameter {parameter}", "(unset)", str(delay))]


def test_a_timed_boot_is_read_whole_and_never_compared_with_a_counted_one(boot, counted):
    timed = boot("--append", SMALL, "-c", "cat /prof/points", "-c", "dmesg")
    (saved,), (streamed,) = logs.read_boots(timed.out), logs.parse_text(timed.stdout)
    assert not saved.problems and list(saved.nodes) == ["processor", "memory1"]
    assert len(saved.node().printings["rpc"]) == 1 and len(saved.table("rpc").rows) == 14
    assert [table.rows for _, table in streamed.whole_tables()] \
        == [table.rows for _, table in saved.whole_tables()]
    result = legoprof("compare", timed.out, counted().out)
    assert result.returncode == 2 and "cannot be compared" in result.stderr


def insert(path, after, text):
    patched, places = re.subn(after, lambda start: start[0] + text, path.read_text())
    assert places == 1
    path.write_text(patched)


def make_compare(tree, arguments):
    """Whether the check passed, and the comparison."""
    result = subprocess.run(
        ["env", "-u", "MAKEFLAGS", "make", "-s", "compare", "BASE=HEAD",
         f"ARGS=--check --format json {arguments}"],
        cwd=tree, capture_output=True, text=True, timeout=BUILD_SECONDS)
    assert "error:" not in result.stderr, result.stderr
    assert not result.returncode or "] Error 1" in result.stderr, result.stderr
    comparison = json.loads(result.stdout)
    assert (comparison["a"]["boots"], comparison["b"]["boots"]) == (1, 1)
    return not result.returncode, comparison


def causes(finding):
    return [(each["function"], each["file"], each["line"], each["instructions"])
            for each in finding["causes"]]


def added(comparison, table, metric):
    return {row["case"]: row["b_median"] - row["a_median"] for row in comparison["rows"]
            if (row["table"], row["metric"]) == (table, metric)}


def check_that_moving_all_code_changes_no_row(tree):
    rules = tree / "scripts/kbuild/kernel.mk"
    before = rules.read_text()
    rules.write_text(before.replace("init kernel mm lib drivers net managers",
                                    "managers net drivers lib mm kernel init"))
    assert rules.read_text() != before
    profilers = " ".join(f"-c 'echo {verb} > /prof/kpctl'" for verb in (
        "lockstat on", "heatmap period 100", "optimer all on", "optimer period 100", "opstart"))
    passed, comparison = make_compare(
        tree, f"--deterministic -- --no-bench --pcache 256K {profilers} -- hashtable 3 2000")
    assert passed and {"heatmap", "lockstat", "summary"} <= {r["table"] for r in comparison["rows"]}
    assert [row for row in comparison["rows"] if row["a_values"] != row["b_values"]] == []
    assert comparison["findings"] == []
    assert [entry["name"] for entry in comparison["differences"]] == ["revision", "build id"]
    rules.write_text(before)


def check_that_five_instructions_are_found(tree):
    # Both the request and the reply pass through it.
    transport = tree / "net/rpc_core.h"
    before = transport.read_text()
    insert(transport, r"(?<=void rpc_link_send)[^{;]*\{\n", FIVE_INSTRUCTIONS)
    passed, comparison = make_compare(tree, "--deterministic --table rpc --table 'tlb*'")
    moved = [row for row in comparison["rows"] if row["verdict"] in ("regression", "improvement")]
    assert not passed and {row["table"] for row in moved} == {"rpc"}
    calls = added(comparison, "rpc", "p50")
    assert calls["s32-r4-t1"] == calls["s4200-r4096-t1"] == 2 * 5
    (finding,) = comparison["findings"]
    assert causes(finding) == [("rpc_link_send", "net/rpc_core.h", line_of(transport, ".nops"), 5)]
    transport.write_text(before)


def check_that_a_slower_partner_is_one_finding_in_every_format(tree):
    store = tree / "managers/memory/store.c"
    before = store.read_text()
    insert(store, r"\nint store_read_page\([^{;]*\{\n",
           "\tfor (int i = 0; i < 100; i++) /* <b>planted</b> */\n\t\tasm volatile(\"nop\");\n")
    passed, comparison = make_compare(tree, "")
    (finding,) = comparison["findings"]
    ((function, file, line, instructions),) = causes(finding)
    assert not passed and (function, line) == ("store_read_page", line_of(store, "planted"))
    assert 3 * 100 <= instructions <= 3 * 100 + 4
    assert {"scan 2M 1 cold", "scan 12M 1 write"} <= {each["name"] for each in finding["effects"]}
    assert comparison["a"]["schedules"] == 3
    assert any(row["within_spread"] for row in comparison["rows"])

    def again(*options):
        return legoprof("compare", *(tree / "build/compare/latest" / side for side in "ab"),
                        *options).stdout
    text = again()
    assert len(text.splitlines()) < 16 and "(--all shows them)" in text
    assert re.search(rf"\n    \+30\d  store_read_page  {file}:{line}  ", text)
    assert len(again("--all").splitlines()) > 200
    assert f"| {file}:{line} |" in again("--format", "markdown").partition("<details>")[0]
    page = again("--format", "html")
    assert "&lt;b&gt;planted" in page and "Differential flame graph: exact" in page
    store.write_text(before)


def check_that_counts_and_unedited_lines_are_named(tree):
    quick = ("--deterministic -- --no-bench --pcache 256K --append pcache.fetch=copy "
             "-- scan 1M 2 cold")
    backing = tree / "managers/processor/pcache/backing.c"
    before = backing.read_text()
    insert(backing, r"\nvoid backing_read\([^{;]*\{\n",
           "\tbacking_discard(1U << call->node, page->space, 1UL << 40, (1UL << 40) + 4096);\n")
    (finding,) = make_compare(tree, quick)[1]["findings"]
    first = finding["causes"][0]
    assert (first["function"], first["rpcs"]) == ("backing_read", 1)
    (count,) = (each for each in finding["effects"][0]["counts"] if each["name"] == "RPCs")
    assert count["b"] - count["a"] == first["passes"]
    backing.write_text(before)

    # No line of code is edited: only a constant.
    insert(backing, r"\nvoid backing_read\([^{;]*\{\n",
           "#define TURNS 100\n\tfor (volatile int i = 0; i < TURNS; i++)\n\t\tcontinue;\n")
    subprocess.run([*GIT, "commit", "-qam", "loop"], cwd=tree, check=True)
    backing.write_text(backing.read_text().replace("TURNS 100", "TURNS 300"))
    (finding,) = make_compare(tree, quick)[1]["findings"]
    assert [(cause["line"], cause["edited"]) for cause in finding["causes"]] \
        == [(line_of(backing, "i < TURNS"), False)]
    subprocess.run([*GIT, "reset", "-q", "--hard", "HEAD~"], cwd=tree, check=True)


def check_that_slower_misses_are_found_by_default(tree):
    insert(tree / "managers/processor/pcache/fault.c", r"\nbool pcache_fault\([^{;]*\{\n",
           "\tndelay(20000);\n")
    passed, comparison = make_compare(tree, "-- --no-bench")
    assert not passed and comparison["experiment"]["program"].endswith("; /scan 12M 1 write")
    first = comparison["findings"][0]["causes"][0]
    assert (first["function"], first["wait"]) == ("pcache_fault", pytest.approx(20000, rel=0.01))
    (misses,) = (row["a_median"] for row in comparison["rows"]
                 if (row["table"], row["case"]) == ("summary", "misses"))
    assert misses > 2 * 3072  # each page of the buffer, to fill it and to scan it
    # Write-backs go on during the delay, so the misses no longer wait behind them.
    assert 0.97 < added(comparison, "summary", "time")["run"] / (20000 * misses) < 1.01


def test_make_compare_from_one_boot_a_side(tmp_path):
    """One test, so that its parts share the builds."""
    tree = tmp_path / "tree"
    clone(tree)
    check_that_moving_all_code_changes_no_row(tree)
    check_that_five_instructions_are_found(tree)
    check_that_a_slower_partner_is_one_finding_in_every_format(tree)
    check_that_counts_and_unedited_lines_are_named(tree)
    check_that_slower_misses_are_found_by_default(tree)
    assert subprocess.check_output(["git", "-C", tree, "status", "--porcelain"]) \
        == b" M managers/processor/pcache/fault.c\n"
    assert not (tree / ".config").exists()
