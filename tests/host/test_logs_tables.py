"""The reader gives the numbers that a log holds, and never takes a broken table for a whole one."""

import random
import subprocess
import sys

import made_logs as made
import pytest
from harness import ROOT

from legoprof import logs
from legoprof.errors import UsageError

BOTH = pytest.mark.parametrize("make", [made.ours, made.legoos])


@BOTH
def test_known_numbers(make):
    boot = made.read(make())
    assert not boot.problems
    assert boot.table("tlb_cpus").column("latency") == {"3": 12090, "2": 8090, "1": 4090, "0": 90}
    assert boot.value("tlb_pages", 33, "latency") == 9600
    assert boot.table("tlb_pages").facts["ceiling"] == "33"
    assert len(boot.table("rpc").rows) == 14
    assert boot.value("rpc", "s32-r4-t4", "avg") == 4003  # of 4000, 4002, 4004 and 4006
    assert boot.value("rpc", "pcache_flush", "avg") == 6000
    assert boot.value("points", "flush_tlb_others", "total") == 45 * 66374
    assert boot.value("points", "never_ran", "nr") == 0
    assert boot.value("heatmap", "load_thirty", "percent") == pytest.approx(100 * 90 / 302)


def test_what_only_our_logs_have():
    boot = made.read(made.ours() + ["error: no such file", "Power off: status 1"])
    assert boot.value("rpc", "s32-r4-t2", "p50") == 1900  # of all threads, not of each
    assert boot.value("rpc", "s32-r4-t2", "n") == 2000
    assert [row.oversubscribed for row in boot.table("tlb_cpus").rows.values()] == [1, 1, 0, 0]
    assert boot.value("tlb_sweep", 32, "single") == 21700
    assert boot.value("overhead", "point_on", "p50") == 49.31
    assert boot.table("points").notes == ["Probe cost: 52 ns a span."]
    assert "p50" not in boot.table("points").rows["never_ran"].values
    node = boot.node()
    assert node.config == {"CONFIG_PROFILING": "y", "CONFIG_NR_CPUS": "64"}
    assert (node.header["cpus"], node.errors, node.status) == ("4", ["error: no such file"], 1)


def test_a_new_table_needs_no_code():
    rows = {"two words 7": ["1.5", 3, "12.50", "-"], "b": [2, -1, "0.00", 4096]}
    table = made.read(made.generic("novel", ["wait(us)", "nr", "share(%)", "size(B)"], rows,
                                   lost=4)).table("novel")
    assert table.units == {"wait": "ns", "nr": "count", "share": "%", "size": "B"}
    assert table.rows["two words 7"].values == {"wait": 1500, "nr": 3, "share": 12.5}
    assert (table.rows["b"].values["nr"], table.lost) == (-1, 4)


def test_a_message_that_ends_in_numbers_is_no_row():
    lines = made.generic("novel", ["nr"], {"a": [1], "b": [2]})
    lines.insert(4, "smp: woke CPU 3")
    assert made.read(lines).table("novel").column("nr") == {"a": 1, "b": 2}


def test_functions_of_one_name_both_stay():
    lines = made.heatmap("ns", {"step": 5, "pets": 3})
    table = made.read([line.replace("pets", "step") for line in lines]).table("heatmap")
    assert table.column("nr") == {"step": 5, "step#2": 3}


@pytest.mark.parametrize("keep_header", [True, False])
def test_a_deterministic_log_is_in_instructions(keep_header):
    lines = made.ours(unit="instructions")
    boot = made.read([line for line in lines if keep_header or not line.startswith("legoprof")])
    assert boot.unit == "instructions"
    assert {key[4] for key in made.numbers(boot)} == {"instructions", "count", "%", "1/Ginstr"}


def test_a_look_up_says_what_there_is():
    boot = made.read(made.legoos())
    for arguments, hint in [(("floor", "ipi", "p50"), "tlb_cpus"), (("rpc", "x", "avg"), "s32-r4"),
                            (("rpc", "pcache_miss", "p50"), "it has avg")]:
        with pytest.raises(UsageError, match=hint):
            boot.value(*arguments)


def whole_tables_agree(text, clean):
    """No table is whole unless all its numbers are the clean log's. Returns the boots."""
    try:
        boots = logs.parse_text(text)
    except UsageError:
        return []
    for boot in boots:
        for _, table in boot.whole_tables():
            assert table.rows == clean.table(table.name).rows, text[-300:]
    return boots


@BOTH
def test_a_log_cut_at_any_line_is_never_read_as_whole(make):
    lines = make()
    clean = made.read(lines)
    for count in range(len(made.header()) + 1, len(lines)):
        (boot,) = whole_tables_agree(made.stamped(lines[:count]), clean)
        between = lines[count].startswith(("Profile (", "Kernel ", "Report ")) \
            or "done" in lines[count - 1] and make is made.legoos \
            or lines[count - 1].startswith("End of")
        assert bool(boot.problems) != between, lines[count - 1]
        assert all(count - 1 <= problem.line <= count for problem in boot.problems)
        if make is made.ours:  # LegoOS's TLB table does not say how many CPUs it starts from
            whole_tables_agree(made.stamped(lines[count:]), clean)


@BOTH
def test_a_log_cut_inside_a_line_is_never_read_as_whole(make):
    text = made.stamped(make())
    clean = made.read(make())
    for size in random.Random(1).sample(range(len(text)), 150):
        whole_tables_agree(text[:size], clean)


@pytest.mark.parametrize("make, row", [
    *((make, row) for make in (made.ours, made.legoos) for row in (
        "nr_cpus:   2", "nr_pages:  41", "CPU10 Profile", "pcache_miss", "rpc_call", "load_ten")),
    (made.ours, "All threads"), (made.ours, "sweep_pages"), (made.ours, "point_on")])
@pytest.mark.parametrize("harm", [lambda line: line[:-6] + "?" + line[-5:],
                                  lambda line: line[:36] + "eth0: link up"])
def test_a_damaged_row_is_named(make, row, harm):
    lines = make()
    index = next(i for i, line in enumerate(lines) if row in line)
    lines[index] = harm(lines[index])
    (boot,) = whole_tables_agree(made.stamped(lines), made.read(make()))
    assert [problem.line for problem in boot.problems] == [index + 1]
    broken = next(name for name, table in boot.node().tables.items() if not table.whole)
    with pytest.raises(UsageError, match=f":{index + 1}: .*damaged row"):
        boot.table(broken)


@pytest.mark.parametrize("make, row", [
    *((make, row) for make in (made.ours, made.legoos) for row in (
        "nr_cpus:   2", "nr_cpus:   0", "nr_pages:   1", "CPU10 Profile", "nr_threads: 2",
        "pcache_miss", "TLB Shootdown", "load_ten")),
    *((made.ours, row) for row in ("rpc_call", "point_on", "All threads", "End of"))])
def test_a_missing_line_is_noticed(make, row):
    lines = make()
    del lines[[i for i, line in enumerate(lines) if row in line][row == "All threads"]]
    assert made.read(lines).problems


@BOTH
def test_random_harm_gives_a_result_or_a_message(make):
    dice = random.Random(2)
    text = made.stamped(make())
    noticed = 0
    for _ in range(200):
        at, size = dice.randrange(len(text)), dice.choice([0, 1, 3, 80, 500])
        junk = dice.choice(["", "\n", "9" * 400, "٣", "-", " ", ":", "\x1b[", "%s", "\r"])
        try:
            noticed += any(b.problems for b in logs.parse_text(text[:at] + junk + text[at + size:]))
        except UsageError:
            noticed += 1
    assert noticed > 100


def test_the_reader_needs_no_scientific_package():
    code = ("import sys, legoprof.logs, legoprof.commands.report, legoprof.commands.compare;"
            "print(sorted({'numpy', 'scipy', 'matplotlib'} & set(sys.modules)))")
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tools") == b"[]\n"
