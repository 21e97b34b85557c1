"""Stacks, the trace and lock statistics under the core's switches, and with full tables."""

from collections import Counter

import pytest
from known_answers import DETERMINISTIC, commands, kpctl
from traces import Legoprof

from legoprof.locks import reader
from legoprof.logs import read_run
from legoprof.stacks import profile, stream

THREADS, TURNS, PASSES = 3, 20, 7
WORK = [f"load lock_count {THREADS} {TURNS}", f"load trace_me {PASSES}", "load split 5"]
SHOW = "cat /prof/stacks /prof/trace /prof/lockstat"
NAMES = ("stacks", "trace", "lockstat")


def each(action):
    return [kpctl(f"{name} {action}") for name in NAMES]


# The verbs, and how often the work has been counted once it has run after them.
PHASES = [(each("on"), 1), (each("off"), 1), (each("on"), 2),
          ([kpctl("pause"), *WORK, kpctl("resume")], 3), (each("reset"), 1),
          ([kpctl("all off"), kpctl("all reset"), *WORK, kpctl("all on")], 1)]


@pytest.fixture(scope="module")
def run(boot):
    return boot(*DETERMINISTIC, *commands(*(line for verbs, _ in PHASES
                                            for line in (*verbs, *WORK, SHOW))))


def printed(run, table):
    return read_run(run.out).node().printings[table][:len(PHASES)]


def test_switches_count_the_work_alike(run):
    times = [count for _, count in PHASES]
    assert [int(table.facts["kept"]) for table in printed(run, "trace_me")] == [
        PASSES * count for count in times]
    assert [table.rows["counted_mutex mutex"].values["acq"] for table in
            printed(run, "lockstat")] == [THREADS * TURNS * count for count in times]
    for table, count in zip(printed(run, "stacks"), times, strict=True):
        assert sum(nr for case, nr in table.column("nr").items() if "split_step" in case) == \
            pytest.approx(5 * count, abs=2)
    # Each turn takes six locks, and each of those makes two events. The reports take some too.
    for table, count in zip(printed(run, "trace"), times, strict=True):
        assert 12 * THREADS * TURNS * count <= sum(table.column("kept").values()) \
            < 12 * THREADS * TURNS * (count + 0.9) * 2


def test_the_files_are_whole_after_switches(run, shared_folder):
    loaded = profile.load_run(str(run.out), 0)
    assert loaded.warnings == [] and loaded.kept(stream.TRACE_ME) == PASSES
    legoprof = Legoprof(XDG_CACHE_HOME=shared_folder / "cache")
    events = legoprof.events(run.out, "--event=lock_acquire")
    # A reset takes nothing out of the trace file. The work ran five times while it was on.
    assert Counter(event.values["lock"] for event in events)["counted_mutex"] == 5 * THREADS * TURNS


def test_a_full_table_of_stacks_keeps_one_that_is_hot_late(boot, program):
    run = boot(*DETERMINISTIC[:2], "--cpus", 1, *commands(
        kpctl("optimer period 20"), kpctl("stacks on"), "run /many_stacks", kpctl("stacks off")),
        "--file", program("many_stacks", "gcc", "-static", "-O2", "-fno-omit-frame-pointer"))
    table = read_run(run.out).table("stacks")
    saved = profile.load_run(str(run.out), 0).folded(stream.TIMER)
    (hot,) = (names for names in saved if names[-1] == "late_and_hot")
    assert len(saved) > 8192 and table.lost > 0
    assert table.rows[";".join(hot)].values["nr"] == saved[hot] > 300
    assert all(nr <= saved[tuple(case.split(";"))] for case, nr in table.column("nr").items())
    assert int(table.facts["kept"]) + table.lost == sum(saved.values())


@pytest.mark.parametrize("threads", [1, 4])
def test_a_full_lock_table_keeps_the_backtraces_that_are_hot_late(boot, threads):
    run = boot(*DETERMINISTIC, "--append", "lockstat=on lockstat.rows=16",
               *commands("load mixed 5", "cat /prof/lockstat", f"load lock_count {threads} 500",
                         kpctl("lockstat off")))
    before, after = read_run(run.out).node().printings["lockstat"]
    assert before.lost > 0
    for lock in ("counted_spinlock spinlock", "counted_mutex mutex", "counted_rwlock rwlock:W"):
        assert 0.95 * threads * 500 <= after.rows[lock].values["acq"] <= threads * 500
    assert all(trace.hold.number <= trace.acquisitions
               for trace in reader.read(str(run.out)).backtraces if trace.kind == "spin")
