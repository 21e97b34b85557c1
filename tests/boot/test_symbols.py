"""Awkward names, from a program's symbols through the log to reports, comparisons and exports."""

import csv
import re
import shutil
import subprocess
from collections import Counter

import harness
import pytest
from known_answers import commands, kpctl

from legoprof.guest import debug_link
from legoprof.logs import parse_text, read_run

SAMPLED = ("--no-bench", "--deterministic", "--cpus", 1, *commands(
    kpctl("optimer period 50"), kpctl("optimer all on"), kpctl("startclr"), kpctl("opstart"),
    "set heatmap.top=200", "set stacks.top=1000"))
SELL = "shop::sell(" + "int, " * 300
FORGER = "x?Kernel?panic:?forged?End?of?heatmap:?rows=0?lost=0?unit=ns?y"


def tool(*words, folder=None, check=True):
    return subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True,
                          timeout=harness.BUILD_SECONDS, check=check).stdout


@pytest.fixture(scope="module")
def stripped(shared_folder):
    """Its symbols are in .debug/shop.debug."""
    def build(folder):
        sources = harness.ROOT / "tests/programs"
        gcc = ("gcc", "-O1", "-g", "-fno-omit-frame-pointer")
        for which in "first", "second":
            tool(*gcc, "-c", f"-DPOINTER={which}_work", "-o", folder / f"{which}.o",
                 sources / "namesake.c")
        tool(*gcc, "-static", "-pthread", "-o", "shop", sources / "namesakes.c", "first.o",
             "second.o", folder=folder)
        program = folder / "shop"
        program.write_bytes(re.sub(rb"!(Kernel panic|End of)", rb"\n\1", program.read_bytes()))
        (folder / ".debug").mkdir()
        tool("objcopy", "--only-keep-debug", "shop", ".debug/shop.debug", folder=folder)
        tool("objcopy", "--strip-all", "--add-gnu-debuglink=.debug/shop.debug", "shop",
             folder=folder)
        return program
    return harness.once(shared_folder, "namesakes", build)


@pytest.fixture(scope="module")
def run(boot, stripped):
    return boot(*SAMPLED, "--", stripped, 3, 1)


def test_the_heatmap_tells_them_all_apart(run):
    counts = read_run(run.out).table("heatmap").column("nr")
    huge = [count for case, count in counts.items()
            if re.fullmatch(r"shop::buy\(int, .*\)\.\.\.[0-9a-f]{8}", case)]
    shares = {"work@namesake.c": 3, "work@namesake.c~2": 1, f"{SELL}char)": 2, f"{SELL}bool)": 1,
              "shop::count": 1, FORGER: 1}
    one = counts["plain"]
    assert one > 50
    assert {case: counts[case] / one for case in shares} == pytest.approx(shares, rel=0.2)
    assert [count / one for count in huge] == pytest.approx([2, 1], rel=0.2)
    assert counts["bare"] == pytest.approx(2 * 3_000_000 / 50_000, rel=0.25)
    assert "[user]" not in counts


def test_the_log_keeps_symbols_and_the_terminal_shows_names(run):
    assert "_ZN4shop5count17h0123456789abcdefE" in run.log and "shop::" not in run.log
    assert "shop::count" in run.stdout and "_ZN" not in run.stdout
    (piped,) = parse_text(run.stdout)
    assert piped.table("heatmap").rows == read_run(run.out).table("heatmap").rows


def test_no_name_forges_a_line(run):
    log = read_run(run.out).node()
    assert not log.errors and not log.problems
    assert not re.search(r"\] (Kernel panic|error)|\033", run.log)
    assert any(case.startswith("a?error: ?[2J:b;") and case.endswith(";inherit;plain")
               for case in log.tables["stacks"].rows)


def test_only_a_stack_that_ends_early_is_cut(run):
    stacks = [case.split(";") for case in read_run(run.out).table("stacks").rows]
    assert [stack for stack in stacks if "[cut]" in stack and "main" in stack] == []
    assert [stack for stack in stacks if "[cut]" in stack and "inherit" in stack] == []


def test_without_frame_pointers_a_stack_is_whole(boot, program):
    run = boot(*SAMPLED, "--", program("chain", "gcc", "-static", "-O2", "-fomit-frame-pointer"))
    in_leaf = [case for case in read_run(run.out).table("stacks").rows if case.endswith(";leaf")]
    assert in_leaf and all(re.fullmatch("chain;_start;.*;main;outer;inner;leaf", case)
                           for case in in_leaf)


def test_perf_follows_a_threads_name(run, tmp_path):
    tool(harness.LEGOPROF, "export", run.out, "--format", "perf", "-o", tmp_path / "perf.data")
    script = tool("perf", "--buildid-dir", tmp_path / "cache", "script", "-i",
                  tmp_path / "perf.data", "-G", "-F", "comm,ip,sym")
    seen = Counter(re.findall(r"(?m)^ *(\S.*?) +[0-9a-f]+ (.*)$", script))
    in_log = Counter()
    for case, count in read_run(run.out).table("stacks").column("nr").items():
        in_log[case.split(";")[0], case.split(";")[-1]] += count
    for key in ("first", "work@namesake.c"), ("second", "shop::count"), ("second", f"{SELL}char)"):
        assert seen[key] == in_log[key] > 0
    for name in "first", "second":
        assert sum(n for (thread, _), n in seen.items() if thread == name) == \
            sum(n for (thread, _), n in in_log.items() if thread == name)


@pytest.mark.parametrize("source", ["", "processor.log"])
def test_pprof_keeps_overloads_apart(run, tmp_path, source):
    tool(harness.LEGOPROF, "export", run.out / source, "--format", "pprof", "-o", tmp_path / "out")
    top = tool("go", "tool", "pprof", "-top", tmp_path / "out")
    assert f"{SELL}char)" in top and f"{SELL}bool)" in top


def test_twins_that_trade_places_are_seen_to(run, boot, stripped):
    other = boot(*SAMPLED, "--", stripped, 1, 3)
    rows = csv.DictReader(tool(harness.LEGOPROF, "compare", run.out, other.out, "--format", "csv",
                               check=False).splitlines())
    moved = {row["case"]: float(row["b_median"]) / float(row["a_median"]) for row in rows
             if row["table"] == "heatmap" and row["case"].startswith("work")}
    assert moved == pytest.approx({"work@namesake.c": 1 / 3, "work@namesake.c~2": 3}, rel=0.25)


def test_the_debug_file_of_another_build_is_not_used(stripped, tmp_path, capsys):
    program = tmp_path / "shop"
    shutil.copy(stripped, program)
    assert debug_link.symbols(program, program.read_bytes()) is None
    debug = (stripped.parent / ".debug/shop.debug").read_bytes()
    (tmp_path / "shop.debug").write_bytes(debug)
    assert b"namesake.c" in debug_link.symbols(program, program.read_bytes())
    assert not capsys.readouterr().err
    (tmp_path / "shop.debug").write_bytes(debug + b"\0")
    assert debug_link.symbols(program, program.read_bytes()) is None
    assert "not from this build" in capsys.readouterr().err


def test_a_locks_backtrace_is_cut_unless_it_reaches_its_start(boot, stripped):
    run = boot("--no-bench", "--deterministic", "--cpus", 1, "--append", "lockstat=on",
               "--", stripped, 0, 0)
    listing = tool(harness.LEGOPROF, "lockstat", run.out)
    traces = [re.findall(r"\[(\w+)", line) for line in listing.splitlines() if "% [" in line]
    deep = [trace for trace in traces if len(trace) >= 12]
    assert {trace[-1] for trace in deep} >= {"cut"}
    assert not any("thread_first_run" in trace and "cut" in trace for trace in traces)
    assert not any("cut" in trace for trace in traces if trace not in deep)
