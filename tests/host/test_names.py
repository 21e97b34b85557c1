"""Demangling, and lining up the rows of one function."""

import random

import made_logs as made
import made_samples
import pytest

from legoprof import names
from legoprof.cluster import http_routes
from legoprof.cluster.http_request import Request
from legoprof.compare import judge
from legoprof.compare.model import Settings, Side
from legoprof.locks.model import LockLog
from legoprof.locks.rows import add_line

RUST = "_ZN4shop5count17h{:016x}E".format


@pytest.mark.parametrize("text, expected", [
    ("in _ZN4shop4sellEi+0x1f/0x40 at", "in shop::sell(int)+0x1f/0x40 at"),
    ("t;_ZL4workl@a.cc~2;_Z1fv.", "t;work(long)@a.cc~2;f()."),
    (RUST(0x123456789abcdef0) + ".llvm.42", "shop::count"),
    ("_RNvCs1234_4shop5count@0x401000", "shop::count@0x401000"),
    ("_Z1fv.cold", "f() [clone .cold]"),
    ("_ZN4shop3buyIiEEvPKNS_4Ite...0123abcd", "shop::buy<int>...0123abcd"),
    ("CONFIG_ROCE=y _Zebra _RESET x_Z1fv", "CONFIG_ROCE=y _Zebra _RESET x_Z1fv")])
def test_demangle(text, expected):
    assert names.demangle(text) == expected


def test_without_cxxfilt_names_stay_and_one_warning_says_why(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(names, "_demangled", {})
    monkeypatch.setattr(names, "_broken", False)
    assert [names.demangle("_Z1fv"), names.demangle("_Z1gv")] == ["_Z1fv", "_Z1gv"]
    assert capsys.readouterr().err.count("binutils") == 1


@pytest.mark.parametrize("name, expected", [
    ("f.constprop.0.isra.0", "f"), ("f.part.12.cold@a.c~2", "f@a.c~2"), ("f.llvm.99@0x4010", "f"),
    ("f(int) [clone .isra.0] [clone .cold]", "f(int)"), ("lock.3", "lock"),
    ("main.cold_start", "main.cold_start"), ("f()...01234567.cold", "f()...01234567"),
    ("f::{closure#0}", "f::{closure#0}"), ("f@v1.2.c", "f@v1.2.c")])
def test_identity(name, expected):
    assert names.identity(name) == expected


def test_abbreviations_fit_and_differ():
    dice = random.Random(1)
    for _ in range(300):
        first = "".join(dice.choices("ab<>:", k=dice.randrange(1, 300)))
        place = dice.randrange(len(first))
        short = names.abbreviate([first, f"{first[:place]}X{first[place + 1:]}"], 48)
        assert short[0] != short[1] and max(map(len, short)) <= 48


def heatmap(rows, hidden=0):
    """A name that starts with `user:` is a program's."""
    lines = [f"{'0000000000' if name.startswith('user:') else 'ffffffff80'}401000  "
             f"{name.removeprefix('user:')}  {count}  0.00"
             for name, count in sorted(rows.items(), key=lambda row: -row[1])]
    return ["Kernel Heatmap (top #200)", *lines, f"{sum(rows.values()) + hidden}  100.00",
            *[f"# Not shown: {hidden} samples in 9 more functions."] * bool(hidden),
            *made.end("heatmap", len(rows), "instructions")]


def compared(a, b, **settings):
    sides = [Side("", [made.read([*made.header(unit="instructions"), *lines,
                                  "Power off: status 0"])]) for lines in (a, b)]
    comparison = judge.compare(*sides, Settings(**settings))
    assert not comparison.a.only and not comparison.b.only and not comparison.vanished
    return comparison


def changes(a, b, metric="percent", table=None, **settings):
    return {line.case: (line.a.median, line.b.median) for line in compared(a, b, **settings).lines
            if line.metric == metric and table in (None, line.table)}


@pytest.mark.parametrize("a, b, expected", [
    ({"f.constprop.0": 60, "f.cold": 10, "g": 30}, {"f": 50, "g.isra.0": 50},
     {"f": (70, 50), "g": (30, 50)}),
    ({RUST(0x123456789a): 100}, {RUST(0xfedcba9876): 60, RUST(0x13579bdf02): 40},
     {"shop::count": (100, 100)}),
    ({"w@a.c": 75, "w@b.c": 25}, {"w@a.c": 25, "w@b.c": 75},
     {"w@a.c": (75, 25), "w@b.c": (25, 75)}),
    ({"w": 100}, {"w@a.c": 99, "w@b.c": 1}, {"w": (100, 100)}),
    ({"w": 100}, {"w": 40, "w@b.c": 60}, {"w": (100, 40), "w@b.c": (0, 60)}),
    ({"memcpy": 100}, {"memcpy": 30, "user:memcpy": 70},
     {"memcpy@kernel": (100, 30), "memcpy": (0, 70)}),
    ({"old": 100}, {"new": 100}, {"old": (100, 0), "new": (0, 100)})])
def test_heatmap_rows_line_up(a, b, expected):
    assert changes(heatmap(a), heatmap(b)) == expected


def test_a_function_below_the_top_rows_is_not_said_to_be_gone():
    comparison = compared(heatmap({"f": 70000, "g": 10000}, hidden=20000),
                          heatmap({"f": 30000, "new": 40000, "h": 10100}, hidden=19900))
    lines = {line.case: line for line in comparison.lines}
    assert lines["g"].b.interval == (0, pytest.approx(10.1)) and lines["g"].within_noise
    assert lines["new"].points == 40 and not lines["new"].within_noise


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html"])
def test_timed_boots_show_a_new_function_with_its_number(tmp_path, form):
    def boots(name, **new):
        return made.save_runs(tmp_path / name, [
            [*made.header(), *made.heatmap("ns", {"f": 600 + i, **new, f"rare{i % 2}": 5})]
            for i in range(6)])

    result = made.legoprof("compare", boots("a"), boots("b", fresh=385), "--format", form)
    assert "fresh" in result.out and "38.4" in result.out and "Only in" not in result.out


def test_many_instances_of_one_generic_are_all_read():
    table = made.read(heatmap({RUST(0x123456789a + i): 1 for i in range(99)})).table("heatmap")
    assert len(table.rows) == 99 and "shop::count#99" in table.rows


def test_pcache_rows_line_up():
    def tables(function, address, size):
        return [*made.generic("pcache_functions", ["nr"], {f"{function}@{address}": [size]}),
                *made.generic("pcache_mappings", ["nr"], {f"[code]@{address}+{size}K": [5],
                                                          f"anon@{address}+64K": [7]})]

    assert changes(tables("touch", "0x4010", 8), tables("touch.part.0", "0x4020", 12), "nr") == {
        "touch": (8, 12), "[code]": (5, 5), "anon+64K": (7, 7)}


def test_stacks_line_up():
    a = ["lego> run /one", *made_samples.table({"one;main;f;f.part.0;g.cold": 80, "x.1;h": 20})]
    b = ["lego> run /two 1", *made_samples.table({"two;main;f;g": 100})]
    assert changes(a, b, tables=["stacks"]) == {"[program];main;f;g": (80, 100), "x.1;h": (20, 0)}


def test_locks_line_up_and_their_means_are_weighted():
    def contention(*rows):
        return ["Kernel Lock Contention",
                *(f"{count} {total} ns 9 ns 1 ns spinlock {caller}+0x10"
                  for count, total, caller in rows), *made.end("contention", len(rows), "ns")]

    a = contention((1, 9, "f.isra.0"), (9, 11, "f"), (5, 5, "g@cpu.c"), (1, 1, "g@net.c"))
    b = contention((10, 30, "f.part.0"), (1, 1, "g@net.c"))
    assert changes(a, b, "contended") == {
        "f spinlock": (10, 10), "g@cpu.c spinlock": (5, 0), "g@net.c spinlock": (1, 1)}
    assert changes(a, b, "wait_avg")["f spinlock"] == (2, 3)


def test_a_semicolon_in_a_name_does_not_split_a_stack(tmp_path):
    symbol = "_ZN17$u5b$u8$u3b$$u5d$1f17h0123456789abcdefE"
    run = made_samples.save_run(tmp_path / "run", {f"t;main;{symbol}": 3})
    for source in run, run / "processor.log":
        assert made.legoprof("export", source, "--format", "folded", "-o", "-").out == \
            "t;main;[u8:]::f 3\n"


def lock_row(address, acquired, contended, tries=0, frame="f"):
    return (f"0xffffffff803000{address} spin {acquired} {contended} {tries} {contended} 1 1 "
            f"{acquired} 1 1 0 0xffffffff8020{acquired:04} [{frame}+0x10]")


def test_the_lock_log_has_every_backtrace_of_a_contended_lock(tmp_path):
    rows = [lock_row(10, 30, 5, frame="_Z4takev"), lock_row(20, 99, 0), lock_row(10, 70, 0),
            lock_row(10, 0, 0, tries=4), lock_row(20, 0, 0, tries=1)]
    route = http_routes.find(Request("/lockstat/log", {}))
    lines = route.present(["Kernel Lock Statistics", *rows]).lines
    assert lines == [rows[0], rows[2], "", rows[3]]

    (tmp_path / "log").write_text("\n".join(lines))
    listing = made.legoprof("lockstat", tmp_path / "log")
    totals = listing.out.splitlines()[1].split()
    assert (totals[2], totals[3], totals[-1]) == ("100", "5", "4")
    assert "[take()+0x10]" in listing.out and "never contended are absent" in listing.err
    (tmp_path / "log").write_text("\n".join(rows))
    assert made.legoprof("lockstat", tmp_path / "log").err == ""


def test_a_thread_named_like_a_lock_row_is_a_thread():
    log = LockLog()
    assert add_line(log, "by thread: type=mutex wait=1/2/2/2 id=7 name=0x1 spin 1")
    assert [thread.name for thread in log.threads] == ["0x1 spin 1"]
