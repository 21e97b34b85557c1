"""The exact profile, held to programs whose calls and instructions are known."""

import re

import pytest
from exact_runs import COUNTED, build_calls, folded, line_of, tables
from known_answers import commands, kpctl

# One thread; four on CPUs of their own; and four that preempt each other.
THREADS = pytest.mark.parametrize("threads, cpus", [(1, 1), (4, 4), (4, 1)])
SPIN_EXTRA = 1  # its return


@pytest.fixture
def scene(boot, program):
    def run(name, amount, threads=1, cpus=2, *options, flags=()):
        return boot(*COUNTED, "--cpus", cpus, *options, "--", build_calls(program, *flags), name,
                    threads, amount)
    return run


def assert_adds_up(found, tolerance=0.0):
    clock = found["exact_clock"]
    assert clock["unaccounted"]["time"] == 0
    for table in ("exact", "exact_lines"):
        assert sum(row["self"] + row["wait"] for row in found[table].values()) \
            == pytest.approx(clock["clock"]["time"], rel=1e-12, abs=tolerance)


@THREADS
def test_calls_through_recursion_and_preemption(scene, threads, cpus):
    found = tables(scene("recursion", 28, threads, cpus))
    fib = found["exact"]["fib"]
    assert fib["calls"] == threads * (2 * 514229 - 1)
    # What it has beyond its own is the kernel's: interrupts and faults.
    assert fib["self"] < fib["inclusive"] < 1.01 * fib["self"]
    assert fib["self"] % threads == 0
    assert_adds_up(found)
    runnable = sum(row["runnable"] for stack, row in found["exact_sleeps"].items()
                   if ";fib;" in stack)
    assert (runnable > fib["self"]) == (threads > cpus)


@THREADS
def test_tail_calls_are_counted_and_do_not_pile_up(scene, threads, cpus):
    run = scene("tails", 3_000_000, threads, cpus)
    found = tables(run)["exact"]
    assert (found["is_even"]["calls"], found["is_odd"]["calls"]) \
        == (threads * 1_500_001, threads * 1_500_000)
    assert max(stack.count(";is_") for stack in folded(run)) == 2


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-static-pie", "-fPIE")])
def test_mutual_recursion_keeps_each_callers_inclusive_cost(boot, program, flags):
    path = program("calls", "gcc", "-O2", "-g", *flags, *["-static"] * ("-fPIE" not in flags))
    run = boot(*COUNTED, "--", path, "mutual", 2, 1_000_000)
    found = tables(run)
    spin, inner, outer = (found["exact"][name] for name in ("spin", "inner", "outer"))
    assert spin["self"] == 2 * (3_000_000 + SPIN_EXTRA)
    assert (inner["calls"], outer["calls"]) == (2000, 2002)
    assert spin["inclusive"] < inner["inclusive"] < outer["inclusive"] < 1.02 * spin["inclusive"]
    assert inner["inclusive"] == sum(cost for stack, cost in folded(run).items()
                                     if ";inner" in stack)
    assert any(re.search(r"calls\.c:\d+ outer$", case) for case in found["exact_lines"])


def test_longjmp_unwinds(scene):
    run = scene("jumps", 1000, 2)
    assert tables(run)["exact"]["dive"]["calls"] == 2 * 1000 * 5
    spins = {stack: cost for stack, cost in folded(run).items() if stack.endswith(";spin")}
    assert all(stack.endswith(";jumps;spin") and "dive" not in stack for stack in spins)
    assert sum(spins.values()) == 2 * 1000 * (300 + SPIN_EXTRA)


def test_changing_stacks_keeps_counts_right_and_stacks_short(scene):
    run = scene("coroutines", 2000)
    found = tables(run)
    assert found["exact"]["hand_over"]["calls"] == found["exact"]["spin"]["calls"] == 4000
    assert max(stack.count(";hand_over") for stack in folded(run)) <= 2
    assert_adds_up(found)


@THREADS
def test_an_instruction_that_faults_counts_once(scene, threads, cpus):
    run = scene("faults", 500, threads, cpus, "--pcache", "256K")
    found = tables(run)
    assert found["exact"]["touch"]["self"] == threads * 2 * (4 * 500 + 1)
    faults = sum(cost for stack, cost in folded(run).items() if ";touch;exception_entry" in stack)
    assert faults > threads * 2 * 500 * 1000
    assert found["exact"]["pcache_fault"]["calls"] == found["points"]["pcache_alloc"]["nr"]
    assert found["exact"]["store_read_page"]["calls"] == found["points"]["memory_read_page"]["nr"]
    assert_adds_up(found)


@THREADS
def test_lines_with_inlined_code(scene, threads, cpus):
    found = tables(scene("lines", 100_000, threads, cpus))["exact_lines"]
    for text, function, nops in (("/* three */", "lines", 3), ("/* seven */", "seven", 7)):
        ending = f"calls.c:{line_of('tests/programs/calls.c', text)} {function}"
        assert [row["self"] for case, row in found.items() if case.endswith(ending)] \
            == [threads * nops * 100_000]


def test_a_spin_is_waiting_and_a_sleep_is_neither(scene):
    found = tables(scene("waits", 5_000_000, 3, 3))
    spinning = found["exact"]["await_flag"]
    assert spinning["self"] < 200 and spinning["wait"] == pytest.approx(2 * 5_000_000, rel=0.02)
    (sleep,) = (row for stack, row in found["exact_sleeps"].items()
                if ";doze;" in stack and "sleep" in stack)
    assert (sleep["sleeps"], sleep["asleep"]) == (1, pytest.approx(5_000_000, rel=0.001))
    assert_adds_up(found)


def test_a_thread_that_is_renamed(scene):
    spins = {stack.partition(";")[0]: cost for stack, cost in folded(scene("renames", 1000)).items()
             if stack.endswith(";spin")}
    assert spins == {"first": 3001, "se:c?ond": 9001}


def test_an_emulated_rdtsc_is_one_instruction(scene):
    found = tables(scene("counters", 1000))
    assert found["exact"]["exception_entry"]["calls"] < 500
    assert_adds_up(found)


def test_a_slower_link_is_waiting_at_the_line_that_waits_and_no_work(scene):
    quick, slow = (tables(scene("faults", 500, 1, 1, "--pcache", "256K", "--link-delay", delay,
                                "--append", "pcache.write_back=wait"))
                   for delay in ("10us", "50us"))
    for function in ("rpc_wait", "spin_for_peer_check", "pcache_fault"):
        assert slow["exact"][function]["self"] \
            == pytest.approx(quick["exact"][function]["self"], rel=0.03, abs=200)
    line = f"net/rpc_client.c:{line_of('net/rpc_client.c', 'spin_skip(')} wait"
    more = slow["exact_lines"][line]["link"] - quick["exact_lines"][line]["link"]
    # A write-back overlaps its fetch. Only the first few misses need neither.
    waits = slow["pcache"]["misses"]["nr"] + slow["pcache"]["preloaded"]["nr"]
    assert more == pytest.approx(40_000 * waits, rel=0.05)


BUSY = ("--machine", "legoos", "--pcache", "256K", "--memory-nodes", 2, "--trace", "all",
        *commands(kpctl("optimer all on"), kpctl("lockstat on"), "load mixed 5"),
        "--append", "rpc.runs=20", "--", "hashtable", 6, 2000)


def test_the_log_and_the_streams_are_the_same_with_and_without(boot):
    plain, exact = boot(*BUSY), boot("--exact", *BUSY)
    for name in ("processor.log", "processor.samples", "processor.trace", "stdout"):
        assert (plain.out / name).read_bytes() == (exact.out / name).read_bytes()
    assert not (plain.out / "processor.exact").exists()


def test_the_parts_add_up_to_every_cpus_clock(boot):
    run = boot("--exact", *BUSY)
    found = tables(run)
    assert_adds_up(found, tolerance=1)
    seconds = float(re.search(r"\[ *([\d.]+)\] Power off", run.log)[1])
    assert found["exact_clock"]["clock"]["time"] \
        == pytest.approx((4 + 2 * 2) * seconds * 1e9, rel=0.01)


def test_the_machines_costs_stand_at_their_lines(boot):
    found = tables(boot("--exact", *BUSY))
    for file, text, function, ns in (
            ("arch/x86/kernel/apic.c", "sim_do_send_ipi", None, 213),
            ("arch/x86/kernel/traps.c", "sim_cost(ipi_deliver)", "handle_interrupt", 1184),
            ("arch/x86/kernel/traps.c", "sim_cost(fault)", "handle_exception", 400)):
        (cost,) = (row["machine"] for case, row in found["exact_lines"].items()
                   if case.startswith(f"{file}:{line_of(file, text)} "))
        assert cost > 0 and cost % ns == 0
        assert not function or cost == ns * found["exact"][function]["calls"]


def test_a_panic_leaves_a_whole_profile(boot, tests_image):
    run = boot(*COUNTED, "-c", "fault panic", image=tests_image, status=1)
    assert tables(run)["exact_clock"]["unaccounted"]["time"] == 0


def test_more_stacks_than_are_kept_leave_every_functions_costs_right(boot, program):
    run = boot(*COUNTED, "--", build_calls(program), "maze", 1, 150_000)
    found = tables(run)
    assert found["exact"]["spin"]["self"] == 150_000 * (30 + SPIN_EXTRA)
    assert found["exact"]["maze"]["inclusive"] > sum(
        row["self"] for name, row in found["exact"].items() if name.startswith(("room", "spin")))
    assert any(";[cut];spin" in stack for stack in folded(run))
    assert_adds_up(found)
