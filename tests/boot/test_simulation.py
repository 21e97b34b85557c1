"""Simulated CPUs, against workloads whose time is known."""

import re

import pytest

import harness
from legoprof.logs import read_run

SCENES = ["compute 1 8000000", "compute 4 8000000", "compute 8 8000000",
          "sleeps 1 1000000", "sleeps 4 1000000", "relay 4 100000", "counter 4 10000",
          "registers 8 100000", "mutex 1 80000", "mutex 2 80000", "mutex 4 80000",
          "spinlock 1 20000", "spinlock 2 20000", "spinlock 4 20000"]
ROUND = {"instruction": "0.5 ns", "fault": "700 ns", "ipi_send": "300 ns", "ipi_deliver": "900 ns",
         "invlpg": "50 ns", "full_flush": "200 ns", "link_latency": "1 us",
         "link_bandwidth": "32 Gb/s", "link_request": "1500 ns", "link_reply": "2500 ns"}


@pytest.fixture
def clocks(program):
    return program("clocks", "gcc", "-static", "-O2")


@pytest.fixture
def machine(shared_folder):
    """machine(fault="1 us") gives the file of a machine with round costs, but for that one."""
    def write(**changes):
        def into(folder):
            (folder / "round").write_text("".join(f"{key} {value}\n"
                                                  for key, value in (ROUND | changes).items()))
            return folder / "round"
        return harness.once(shared_folder, ("machine", changes), into)
    return write


@pytest.fixture
def play(boot, clocks):
    """What each scene printed, by its arguments."""
    def run(scenes, *options, repeat=0):
        result = boot("--no-bench", *options, "--file", clocks,
                      *harness.commands(*(f"run /clocks {scene}" for scene in scenes)),
                      repeat=repeat)
        return dict(zip(scenes, map(int, (result.out / "stdout").read_text().split()), strict=True))
    return run


@pytest.fixture
def times(play):
    return play(SCENES, "--deterministic")


def near(value):
    return pytest.approx(value, rel=0.02)


def test_threads_run_side_by_side_while_there_are_cpus(times):
    assert times["compute 1 8000000"] == near(8_000_000)
    assert times["compute 4 8000000"] == near(8_000_000)
    assert times["compute 8 8000000"] == near(16_000_000)


def test_a_cpu_that_falls_idle_takes_a_thread_that_waits(boot, program):
    """Three threads on two CPUs. Whichever is the short one, the two long ones then run at once."""
    uneven = program("uneven", "gcc", "-static", "-O1")
    times = [read_run(boot("--no-bench", "--deterministic", "--cpus", 2, "--", uneven, short).out)
             .value("summary", "run", "time") for short in range(3)]
    assert times == near([min(times)] * 3) and max(times) < 9_000_000


@pytest.mark.parametrize("lock, held", [("mutex", 80000), ("spinlock", 20000)])
def test_a_lock_held_half_the_time_allows_a_speedup_of_two(times, lock, held):
    alone = times[f"{lock} 1 {held}"]
    assert alone == near(240 * 2 * held)
    assert [alone / times[f"{lock} {threads} {held}"] for threads in (2, 4)] == near([2, 2])


def test_a_sleep_takes_its_time(times, play):
    on_machine = play(["sleeps 1 1000000", "sleeps 4 1000000"], "--machine", "legoos")
    assert [times["sleeps 1 1000000"], times["sleeps 4 1000000"],
            *on_machine.values()] == near([1_000_000] * 4)


def test_a_spinning_thread_gets_the_flag_and_not_before_its_time(times):
    assert 400_000 <= times["relay 4 100000"] == near(400_000)


def test_an_instruction_takes_the_machines_time(play, machine):
    assert play(["compute 4 8000000"], "--machine", machine()) == {
        "compute 4 8000000": near(4_000_000)}


def test_misses_take_as_long_beside_other_threads(boot, clocks):
    def run(threads):
        result = boot("--no-bench", "--deterministic", "--", clocks, "miss", threads, 200_000)
        summary = read_run(result.out).table("summary").rows
        return (int((result.out / "stdout").read_text()),
                summary["remote_miss_p50"].values["time"], summary["remote_wait"].values["share"])

    alone, together = run(1), run(4)
    assert together[:2] == near(alone[:2])
    assert together[2] < 8


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("delay", [20_000, 400_000])
def test_run_time_rises_by_the_link_delay_of_each_miss(boot, clocks, threads, delay):
    def run(*options):
        result = boot("--no-bench", "--machine", "cxl", *options,
                      "--", clocks, "miss", threads, 2000)
        return int((result.out / "stdout").read_text())

    assert run("--link-delay", delay) - run() == near(64 * delay)


def test_two_boots_are_identical(boot, clocks):
    def run(repeat):
        out = boot("--machine", "legoos", "--memory-nodes", 2, "--pcache", "256K", "--trace", "all",
                   *harness.commands("echo optimer period 20 > /prof/kpctl",
                                     "echo optimer all on > /prof/kpctl"),
                   "--", "hashtable", 4, 3000, repeat=repeat).out
        return [(out / f"processor.{kind}").read_bytes() for kind in ("log", "trace", "samples")]

    assert run(0) == run(1)


def test_the_tables_come_out_of_the_costs(boot, machine):
    """The code's own instructions are what the same rows read with no other costs."""
    def tables(path):
        return read_run(boot("--machine", path, "-c", "bench floor").out)

    free = dict.fromkeys(ROUND.keys() - {"instruction"}, "0") | {"link_bandwidth": "100000 Gb/s"}
    code, whole = tables(machine(**free)), tables(machine())

    def cost(table, case, metric="latency"):
        return whole.value(table, case, metric) - code.value(table, case, metric)

    assert cost("floor", "page_fault", "p50") == near(700)
    assert cost("tlb_cpus", 3) == near(3 * 300 + 900 + 200)
    assert cost("tlb_pages", 20) == near(300 + 900 + 20 * 50)
    assert cost("tlb_pages", 40) == near(300 + 900 + 200)
    assert cost("rpc", "s32-r4096-t1", "p50") == near(2000 + 1500 + 2500 + (32 + 4096) / 4)
    # Four callers queue for the direction of the replies.
    assert whole.value("rpc", "s32-r4096-t4", "calls_per_s") == near(1e9 / (2500 + 4096 / 4))


def test_a_memory_node_with_one_cpu_queues_its_callers(boot):
    def calls_per_second(cpus):
        run = boot("--no-bench", "--machine", "cxl", "--memory-cpus", cpus, "--append",
                   "inject.rpc_handler_ns=20000 rpc.threads=4 rpc.send=32 rpc.reply=4",
                   "-c", "bench rpc")
        return read_run(run.out).value("rpc", "s32-r4-t4", "calls_per_s")

    assert [calls_per_second(1), calls_per_second(2)] == near([50_000, 100_000])


def test_the_largest_machine_runs_a_program_and_reports_on_every_cpu(boot, clocks):
    run = boot("--no-bench", "--machine", "legoos", "--cpus", 64, "--memory-nodes", 8,
               "--memory", "64M", "--trace", "rpc", "--file", clocks,
               *harness.commands("run /clocks miss 64 1000", "run /clocks compute 64 2000000",
                                 "cat /prof/mpstat", "cat /prof/points_percpu"))
    tables = read_run(run.out)
    assert "oversubscribed" not in run.log
    assert int((run.out / "stdout").read_text().split()[1]) < 2 * 400_000
    assert len(tables.table("mpstat").rows) == 64 + 8 * 2 + 1
    readers = {int(re.search(r"\d+$", case)[0]) for case in tables.table("points_percpu").rows
               if case.startswith("memory_read_page")}
    assert {(cpu - 64) // 2 for cpu in readers} == set(range(8))


def test_every_table_names_the_machine_and_no_profile_the_simulator(boot):
    run = boot("--no-bench", "--machine", "legoos", "--pcache", "256K",
               *harness.commands("echo optimer period 10 > /prof/kpctl",
                                 "echo optimer all on > /prof/kpctl", "echo opstart > /prof/kpctl"),
               "--", "hashtable", 4, 3000)
    assert (run.log.count("Times are simulated, on the machine legoos.")
            == run.log.count("] End of ") > 5)
    stacks = read_run(run.out).table("stacks")
    assert int(stacks.facts["kept"]) > 1000 and stacks.facts["missed"] == "0"
    assert not [case for case in stacks.rows if re.search(r";sim_|_gate\b|elapse", case)]


def test_an_image_without_the_option_has_no_simulator_and_says_so(boot, build_image):
    image = build_image("CONFIG_SIMULATION=n")
    assert b"sim_sync_gate" not in image.read_bytes() and b"sim_costs" not in image.read_bytes()
    assert "CONFIG_SIMULATION" in boot("--deterministic", image=image, status=2).error
    boot("--no-bench", "--cpus", 2, "--", "scan", "1M", image=image)


def test_a_real_clock_is_not_taken_for_a_counter(boot):
    assert "-icount" in boot("--no-bench", "--memory-nodes", 0, "--append", "clock=instructions",
                             status=1).error
