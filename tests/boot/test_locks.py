"""The lock profiler on workloads whose answers are known. Deterministic boots make them exact."""

import re
import subprocess

import pytest
from harness import LEGOPROF

from legoprof.locks import reader
from legoprof.logs import read_run

THREADS, TURNS, ROUNDS = 5, 200, 8
HOLD = 1_000_000  # what `load lock_duel` plants
COUNTED = ("--deterministic", "--no-bench", "--cpus", "3")
COUNT, DUEL = f"load lock_count {THREADS} {TURNS}", f"load lock_duel {ROUNDS}"


def lockstat(setting):
    return f"echo lockstat {setting} > /prof/kpctl"


def commands(*lines):
    return [word for line in lines for word in ("-c", line)]


def legoprof(*arguments):
    result = subprocess.run([LEGOPROF, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def function(frame):
    return frame.name.partition("+")[0]


def rows_of(log, caller, lock):
    return [trace for trace in log.backtraces
            if trace.callers and function(trace.callers[0]) == caller and trace.detail.name == lock]


def fields(run, *options):
    """The rows of `legoprof contention -x`, by their last two columns, without offsets."""
    rows = [line.split(", ") for line in legoprof("contention", run.out, "-x,", *options)
            .splitlines()[1:]]
    return {(row[4], row[5].partition("+")[0]): list(map(int, row[:4])) for row in rows}


@pytest.fixture(scope="module")
def run(boot):
    return boot(*COUNTED, *commands(lockstat("on"), COUNT, "cat /prof/lockstat", DUEL, "dmesg"))


@pytest.fixture(scope="module")
def log(run):
    return reader.read(str(run.out))


@pytest.mark.parametrize("caller, lock, kind", [
    ("count_spinlock", "counted_spinlock", "spinlock"), ("count_mutex", "counted_mutex", "mutex"),
    ("count_reader", "counted_rwlock", "rwlock:R"), ("count_writer", "counted_rwlock", "rwlock:W")])
def test_threads_times_turns_over_all_cpus(log, caller, lock, kind):
    (trace,) = rows_of(log, caller, lock)
    assert trace.acquisitions == trace.hold.number == THREADS * TURNS
    assert (trace.detail.type, trace.detail.several, trace.tries) == (kind, False, 0)
    assert 0 < trace.hold.least <= trace.hold.average <= trace.hold.most
    assert log.end["lost"] == "0"


def test_short_lived_locks_add_up_under_their_backtrace(log):
    traces = rows_of(log, "count_short_lived", "")
    assert [(t.acquisitions, t.hold.number, t.detail.several) for t in traces] == (
        [(THREADS * TURNS, THREADS * TURNS, True)] * 2)


@pytest.mark.parametrize("holder, lock", [
    ("duel_hold_spinlock", "duel_spinlock"), ("duel_hold_mutex", "duel_mutex"),
    ("duel_hold_reading", "duel_rwlock"), ("duel_hold_writing", "duel_rwlock")])
def test_planted_hold_and_the_wait_that_it_causes(log, holder, lock):
    (trace,) = rows_of(log, holder, lock)
    assert trace.acquisitions == trace.detail.blocking.number == ROUNDS and not trace.contended
    assert HOLD <= trace.hold.least and trace.hold.most < 1.2 * HOLD
    assert trace.detail.blocking.total == pytest.approx(ROUNDS * HOLD, rel=0.05)


def test_failed_tries_and_sleeps(log):
    (spin_tries,) = rows_of(log, "duel_try_spinlock", "duel_spinlock")
    assert (spin_tries.tries, spin_tries.acquisitions) == (3 * ROUNDS, 0)
    traces = rows_of(log, "duel_wait_mutex", "duel_mutex")
    assert [sum(getattr(trace, column) for trace in traces)
            for column in ("tries", "acquisitions", "contended", "sleeps")] == (
        [3 * ROUNDS, ROUNDS, ROUNDS, ROUNDS])
    assert all(trace.sleeps == 0 for trace in log.backtraces if trace.kind == "spin")


def test_two_callers_read_75_and_25(run):
    block = legoprof("lockstat", run.out).partition(" duel_spinlock\n")[2].splitlines()
    assert re.match(r" +75% \[duel_wrapper\S+ \[duel_wait_often\+", block[0])
    assert re.match(r" +25% \[duel_wrapper\S+ \[duel_wait_seldom\+", block[1])


def test_contention_names_callers_through_wrappers(run):
    rows = {key: row for key, row in fields(run).items() if key[1].startswith("duel")}
    assert {key: row[0] for key, row in rows.items()} == {
        ("spinlock", "duel_wait_often"): ROUNDS * 3 // 4,
        ("spinlock", "duel_wait_seldom"): ROUNDS // 4,
        ("mutex", "duel_wait_mutex"): ROUNDS,
        ("rwlock:R", "duel_wait_to_read"): ROUNDS, ("rwlock:W", "duel_wait_to_write"): ROUNDS,
        ("spinlock", "duel_wait_interrupted"): ROUNDS, ("spinlock", "duel_wait_in_handler"): ROUNDS}
    # A spinner naps for up to a quarter of its wait, so it notices the release late.
    for (_, caller), (_, _, _, average) in rows.items():
        planted = 3 * HOLD if caller == "duel_wait_interrupted" else HOLD
        assert 0.95 * planted < average < 1.5 * planted, caller


def test_no_caller_is_a_lock_or_scheduler_function(log):
    inside = re.compile(r"spin_|mutex_|(read|write)_(un)?lock|schedule|switch_to_next|preempt_|"
                        r"wake_up|prepare_to_wait|finish_|enqueue_|lockstat_(acq|wai|rel)")
    assert sum(bool(inside.match(trace.frames[0].name)) for trace in log.backtraces) > 10
    assert [trace.callers[0] for trace in log.backtraces
            if trace.callers and inside.match(trace.callers[0].name)] == []


def test_a_wait_in_an_interrupt_is_not_the_threads(run, log):
    threads = {name: row[0] for (_, name), row in fields(run, "-t").items()}
    assert (threads["[interrupt]"], threads["duel_waiter"]) == (ROUNDS, 5 * ROUNDS)
    (trace,) = rows_of(log, "duel_wait_in_handler", "duel_handler_lock")
    assert function(trace.frames[-1]) == "interrupt_entry"


def test_every_view_has_the_same_waits(run):
    def sums(*options):
        rows = [line.split(", ") for line in
                legoprof("contention", run.out, "-x,", *options).splitlines()[1:]]
        return sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows)

    assert sums() == sums("-t") == sums("-l") == sums("-v")


def test_kernel_and_host_print_the_same_table(run):
    rows = r"^(?:\[.*?\] )?( +\d+ +\d.*(?:spinlock|mutex|rwlock:.) .*)$"
    kernel = re.findall(rows, run.log.rpartition("Kernel Lock Contention")[2], re.M)
    assert len(kernel) >= 7
    host = re.sub(r"(?m)  \S+:\d+$", "", legoprof("contention", run.out))
    ours = re.findall(rows, host, re.M)
    # Rows with equal waits may come in either order.
    assert sorted(kernel) == sorted(ours)
    assert [row.split()[1:3] for row in kernel] == [row.split()[1:3] for row in ours]


def test_only_the_lock_that_is_held_across_an_rpc_is_flagged(run, log):
    assert [(trace.detail.name, trace.detail.rpc_holds) for trace in log.backtraces
            if trace.detail.rpc_holds] == [("duel_rpc_mutex", ROUNDS)]
    assert "# Held across an RPC: mutex duel_rpc_mutex, by duel_hold_across_rpc+0x" in run.log
    assert re.search(r"duel_hold_across_rpc\+0x\w+ \[held across RPC\]",
                     legoprof("contention", run.out, "-o"))


def test_per_cpu_locks_have_names(log):
    assert {"run_queue@cpu0", "run_queue@cpu1"} <= {trace.detail.name for trace in log.backtraces}


@pytest.fixture(scope="module")
def phases(boot):
    """The `lockstat` table after each phase."""
    phases = {
        "never on": [COUNT],
        "off": [lockstat("on"), COUNT, lockstat("off"), COUNT],
        "on again": [lockstat("on"), COUNT],
        "reset": [lockstat("reset"), "load lock_count 1 7"],
        "paused": ["echo pause > /prof/kpctl", COUNT, "echo resume > /prof/kpctl",
                   "load lock_count 1 2"],
        "contention": [lockstat("contention"), lockstat("reset"), DUEL]}
    run = boot(*COUNTED, *commands(*(line for lines in phases.values()
                                     for line in (*lines, "cat /prof/lockstat")),
                                   lockstat("sideways")), status=1)
    assert "usage: lockstat on|contention|off|reset" in run.error
    return dict(zip(phases, read_run(run.out).node().printings["lockstat"]))


def test_off_reset_and_pause(phases):
    assert not phases["never on"].rows
    assert {phase: phases[phase].rows["counted_mutex mutex"].values["acq"]
            for phase in ("off", "on again", "reset", "paused")} == {
        "off": THREADS * TURNS, "on again": 2 * THREADS * TURNS, "reset": 7, "paused": 9}


def test_contention_only_mode_has_the_waits_and_no_holds(phases):
    table = phases["contention"]
    values = table.rows["duel_mutex mutex"].values
    assert (values["contended"], values["sleeps"], values["tries"]) == (ROUNDS, ROUNDS, 3 * ROUNDS)
    assert "acq" not in table.units and "duel_rpc_mutex mutex" not in table.rows


def test_overflow_is_counted(boot):
    run = boot(*COUNTED, "--append", "lockstat=on lockstat.rows=4", *commands(COUNT))
    log = reader.read(str(run.out))
    kept = sum(trace.acquisitions for trace in log.backtraces)
    assert 0 < len(log.backtraces) <= (3 + 2) * (4 + 1)  # with the memory node's two CPUs
    assert int(log.end["lost"]) > 0 and kept + int(log.end["lost"]) >= 6 * THREADS * TURNS
    assert f"# Dropped: {log.end['lost']} events" in legoprof("lockstat", run.out)
