"""Stack sampling and mpstat, on workloads whose answer is known, and under abuse."""

import itertools
import re
from collections import Counter

import pytest
from known_answers import DETERMINISTIC, assert_share, commands, kpctl

from legoprof.logs import parse_text, read_run
from legoprof.stacks import profile, stream

LOAD = "load;thread_first_run;load_thread"
CHAIN = f"{LOAD};chain_step;load_chain_outer;load_chain_inner;load_chain_leaf"
START, STOP, CLEAR = kpctl("opstart"), kpctl("opstop"), kpctl("opclear")
BAD_VERBS = ["optimer 2 on", "optimer -1 on", "optimer zero off", "optimer 1 of", "optimer all",
             "optimer period 0", "optimer period 1000001", "optimer period 1.5", "optimer period",
             "optimer all on now", "opstrat", "opstart now"]
STEPS = {
    "chosen": [kpctl("stop"), kpctl("optimer period 50"), kpctl("optimer 1 on"), "load mixed 2",
               "load trace_me", "echo early > /prof/kpoprofile"],
    "bad_verbs": [*map(kpctl, BAD_VERBS), "echo > /prof/kpoprofile", "echo on > /prof/mpstat"],
    "one_cpu": [START, "load mixed 20", STOP],
    "no_timer": [CLEAR, kpctl("optimer all off"), START, "load split 5", "load trace_me 7",
                 "echo 'End of stacks: rows=0' > /prof/kpoprofile", kpctl("pause"),
                 "load trace_me", kpctl("resume"), STOP, "load trace_me"],
    "flood": [CLEAR, START, "load trace_me 3000", STOP],
    "irqoff": [CLEAR, kpctl("optimer 1 on"), START, "load irqoff 80", STOP],
    "duty": [CLEAR, START, "load duty 80", STOP],
    "irq": [CLEAR, "echo reset > /prof/mpstat", START, "load irq 80", STOP, "cat /prof/mpstat"],
    "chain": [CLEAR, "cat /sys/resources", START, "load chain 80", STOP, "cat /sys/resources"],
}
KNOWN = (*DETERMINISTIC, *commands(*(line for step in STEPS.values()
                                     for line in (*step, "cat /prof/stacks /prof/optimer"))))


@pytest.fixture(scope="module")
def run(boot):
    return boot(*KNOWN, status=1)


@pytest.fixture(scope="module")
def log(run):
    """The reader takes a table that equals the last one for a replay, so read each step alone."""
    parts = run.log.split("lego> cat /prof/stacks /prof/optimer\n")[1:]
    return {step: parse_text(part.split("lego> ")[0].split("Kernel Profile Points")[0])[0]
            for step, part in zip(STEPS, parts)}


def share_in_load(table, stack):
    counts = {case: n for case, n in table.column("nr").items() if case.startswith("load;")}
    return counts[stack], sum(counts.values())


def samples_in(folder, node="processor"):
    loaded = profile.load_run(str(folder), 0 if node == "processor" else 1)
    return loaded, [stream.Sample.of(record) for event in loaded.file.events(loaded.first_offset)
                    if isinstance(event, stream.Samples) for record in event.records]


def test_nothing_is_collected_before_opstart(run, log):
    assert list(log["chosen"].node().tables) == ["stacks", "optimer"]
    assert log["chosen"].table("stacks").facts["taken"] == "0"
    assert "The marker is not recorded" in run.log


def test_a_bad_verb_gets_the_usage_and_changes_nothing(run, log):
    errors = re.findall(r"error: (.*)", run.log)
    assert len(errors) == len(BAD_VERBS) + 2 and all("usage: " in error for error in errors)
    assert log["bad_verbs"].table("optimer").rows == log["chosen"].table("optimer").rows
    assert log["bad_verbs"].table("optimer").column("on") == {"cpu0": 0, "cpu1": 1}


def test_a_cpu_whose_timer_is_off_takes_no_interrupts(log):
    before, after, later = (log[step].table("optimer").column("interrupts")
                            for step in ("chosen", "one_cpu", "no_timer"))
    assert after["cpu0"] == before["cpu0"] and after["cpu1"] > before["cpu1"] + 10
    assert later == after
    assert log["one_cpu"].value("optimer", "cpu0", "taken") == 0
    row = log["one_cpu"].table("optimer").rows["cpu1"].values
    assert row["taken"] + row["idle"] + row["missed"] >= 0.9 * 20_000 / 50


def test_trace_me_and_markers_need_no_timer(log):
    tables = log["no_timer"]
    assert tables.table("stacks").facts["taken"] == "0"
    (stack, count), = tables.table("trace_me").column("nr").items()
    assert count == 7 and stack.startswith("init;thread_first_run;init_thread;")
    assert stack.endswith(";load_trace_me;load_traced_spot")
    assert list(tables.table("markers").rows) == ["1: End of stacks: rows=0"]


def test_what_does_not_fit_is_counted(log):
    table = log["flood"].table("trace_me")
    kept = int(table.facts["kept"])
    assert table.lost > 0 and kept + table.lost == int(table.facts["taken"]) == 3000
    assert sum(table.column("nr").values()) == kept
    assert f"Samples: {kept} kept + {table.lost} lost = 3000 taken." in table.notes


@pytest.mark.parametrize("step, stack, share", [
    ("irqoff", "irqoff_step;load_irqs_off", 0.3),
    ("duty", "duty_step;load_on_duty", 0.2),
    ("irq", "irq_step;load_interrupted;interrupt_entry;handle_interrupt;timer_interrupt;"
            "load_in_handler", 0.25),
])
def test_planted_shares(log, step, stack, share):
    assert_share(*share_in_load(log[step].table("stacks"), f"{LOAD};{stack}"), share)


def test_a_known_chain_comes_back_from_every_instruction(run, log):
    stacks = [case for case in log["chain"].table("stacks").rows if "load_chain" in case
              and "interrupt_entry" not in case and "vector_stubs" not in case]
    assert len(stacks) == 3 and all(CHAIN.startswith(stack) for stack in stacks)
    loaded, _ = samples_in(run.out)
    start, size = next((start, size) for start, (size, name) in loaded.file.functions.items()
                       if name == "load_chain_leaf")
    hit = {stack.frames[-1].address for stack in loaded.stacks}
    assert start in hit and start + size - 1 in hit


def test_the_file_holds_what_the_log_counts(run, log):
    loaded, samples = samples_in(run.out)
    assert loaded.warnings == [] and {sample.cpu for sample in samples} == {1}
    assert {";".join(names): count for names, count in loaded.folded(stream.TIMER).items()} == \
        log["chain"].table("stacks").column("nr")


def test_the_period_is_jittered_around_its_setting(run):
    times = [sample.time for sample in samples_in(run.out)[1]]
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert sum(gaps) / len(gaps) == pytest.approx(50_000, rel=0.03)
    for fifth in range(5):
        low = 25_000 + 10_000 * fifth
        assert_share(sum(low <= gap < low + 10_000 for gap in gaps), len(gaps), 0.2)


def test_memory_is_fixed(run):
    before, after = re.findall(r"pages_free +(\d+)\n.*objects +(\d+)", run.log)
    assert before == after


def test_mpstat_of_a_known_load(run):
    table = read_run(run.out).table("mpstat")
    idle, busy = table.rows["cpu0"].values, table.rows["cpu1"].values
    # The sampler's own NMIs, one every 50 us, are interrupt time too.
    assert 25 <= busy["irq_share"] <= 30 and busy["kernel_share"] > 68 and busy["user"] == 0
    assert idle["idle_share"] > 90
    for row in idle, busy:
        assert 80e6 <= row["irq"] + row["kernel"] + row["idle"] <= 83e6


def test_a_deterministic_run_repeats_exactly(boot, run):
    again = boot(*KNOWN, status=1, repeat=1)
    assert again.log == run.log
    assert (again.out / "processor.samples").read_bytes() == \
        (run.out / "processor.samples").read_bytes()


@pytest.fixture(scope="module")
def program_run(boot, program):
    return boot("--no-bench", "--deterministic", "--cpus", 1, *commands(
        kpctl("optimer period 20"), kpctl("optimer all on"), START, "echo reset > /prof/mpstat",
        "set stacks.top=1000", "run /chain", STOP, "cat /prof/mpstat"),
        "--file", program("chain", "gcc", "-static", "-O2", "-fno-omit-frame-pointer"))


def test_a_programs_stacks(program_run):
    loaded, _ = samples_in(program_run.out)
    in_program = Counter()
    for stack, count in loaded.stacks.items():
        names = [frame.name for frame in stack.frames if 0 < frame.address < stream.KERNEL_HALF]
        if names and names[-1] in ("leaf", "inner", "outer", "ask_kernel"):
            in_program[";".join(names).rpartition("__libc_start_call_main;")[2]] += count
    assert set(in_program) == {"main;outer", "main;outer;inner", "main;outer;inner;leaf",
                               "main;ask_kernel"}
    folded = loaded.folded(stream.TIMER)
    in_syscall = [names for names in folded if "syscall_entry" in names]
    assert sum(folded[names] for names in in_syscall if "ask_kernel" in names) > 100
    assert all(names[1] != "syscall_entry" for names in in_syscall)
    assert {names[-2] for names in folded if names[-1] == "spin_with_frame_pointer"} == {"corrupt"}
    deepest = ("chain", "[cut]", *["descend"] * 127)
    assert folded[deepest] > 20
    assert read_run(program_run.out).value("stacks", ";".join(deepest), "nr") == folded[deepest]


def test_user_time_agrees_with_the_samples(program_run):
    _, samples = samples_in(program_run.out)
    samples = [sample for sample in samples if sample.cpu == 0]
    in_user = sum(stream.addresses(sample.frames)[0] < stream.KERNEL_HALF for sample in samples)
    row = read_run(program_run.out).table("mpstat").rows["cpu0"].values
    # mpstat counts the entry code as user time, and no sample falls in an NMI.
    assert in_user / len(samples) == pytest.approx(row["user"] / (row["user"] + row["kernel"]),
                                                   abs=0.1)


@pytest.mark.parametrize("nmi", [1, 0])
def test_thousands_of_starts_and_stops_under_load(boot, tests_image, nmi):
    run = boot("--no-bench", "--cpus", 2, "--memory-nodes", 0, "--append", f"sampler.nmi={nmi}",
               *commands(kpctl("optimer all on"), "opstorm 2000"), image=tests_image)
    assert "Call trace" not in run.log
    loaded, _ = samples_in(run.out)
    for source, name in profile.TABLES.items():
        table = read_run(run.out).table(name)
        kept, taken = int(table.facts["kept"]), int(table.facts["taken"])
        assert loaded.kept(source) == kept == taken - table.lost > 0


def test_a_memory_node_samples_too(boot):
    run = boot("--no-bench", "--cpus", 1, "--memory-cpus", 1, *commands(
        *(f"on 1 {kpctl(verb)}" for verb in ("optimer all on", "opstart")),
        "on 1 load split 300"))
    loaded, samples = samples_in(run.out, "memory1")
    assert len(samples) == int(read_run(run.out).table("stacks", "memory1").facts["kept"])
    assert tuple(f"{LOAD};split_step;load_sixty".split(";")) in loaded.folded(stream.TIMER)
    assert not (run.out / "processor.samples").exists()
