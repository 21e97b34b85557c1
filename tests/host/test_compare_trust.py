"""A comparison gives no verdict that its logs cannot bear, and says what was compared."""

import json
import random

import made_logs as made
import pytest
from made_logs import legoprof

from legoprof import logs

OFF = "Power off: status 0"
SIMULATED = "simulated, one for each CPU"


def run(time=1000, unit="instructions", rows=("run", "wait"), more=(), **header):
    return [*made.header(unit=unit, **header), *more,
            *made.generic("summary", ["time(ns)"], {row: [time] for row in rows}, unit),
            *made.points(unit), OFF]


def on(machine, time=1000, costs="instruction=0.4 fault=600", **header):
    return run(time, "ns", machine=machine, clock=SIMULATED, **header,
               more=[f"legoprof: machine costs: {costs}", "legoprof: machine costs: ipi=900"])


@pytest.fixture
def compare(tmp_path_factory):
    def sides(a, b, *options):
        folder = tmp_path_factory.mktemp("runs")
        return legoprof("compare", *(
            made.save_runs(folder / name, [boots] if isinstance(boots[0], str) else boots, False)
            for name, boots in (("a", a), ("b", b))), *options)
    return sides


@pytest.fixture
def report(tmp_path):
    def of(lines, *options):
        (tmp_path / "my.log").write_text(made.stamped(lines))
        return legoprof("report", tmp_path / "my.log", *options)
    return of


ENDINGS = {
    "failed (error: /half was killed": ["error: /half was killed by SIGSEGV",
                                        "Power off: status 1"],
    "crashed (Kernel panic: oops)": ["Kernel panic: oops", "Power off: status 2"],
    "was cut short (timeout)": ["Cut short: timeout", "Power off: status 1"],
    "stops before its power-off": []}


@pytest.mark.parametrize("why", ENDINGS)
@pytest.mark.parametrize("time", [500, 1000, 2000])
@pytest.mark.parametrize("side", "AB")
def test_a_run_that_is_not_whole_gives_no_verdict(compare, why, time, side):
    sides = [run(), run(time)[:-1] + ENDINGS[why]][::1 if side == "B" else -1]
    result = compare(*sides, "--check", "--table", "summary", "--format", "json")
    found = json.loads(result.out)
    assert result.status == 2 and why in result.err and not found["verdict_possible"]
    assert found["summary"].startswith(f"No verdict: on side {side}, ")
    assert {row["verdict"] for row in found["rows"]} == {"no verdict"}


def test_no_cut_of_a_log_passes_the_check(compare):
    whole = run()
    assert compare(whole, whole, "--check").status == 0
    assert {compare(whole, whole[:n], "--check").status for n in range(1, len(whole))} == {2}


def test_a_partial_table_is_enough(compare):
    partial = [line + " partial=1" * line.startswith("End of summary") for line in run()]
    assert "was cut short" in compare(run(), partial, "--check").err


def test_a_boot_that_died_before_its_first_table_is_not_left_out(compare, tmp_path):
    died = [*made.header(unit="instructions"), "Kernel panic: no memory", "Power off: status 2"]
    result = compare([run()] * 2, [run(), died], "--check")
    assert result.status == 2 and "boot2/processor.log crashed" in result.err
    folder = made.save_runs(tmp_path, [run(), run()])
    (folder / "boot2/processor.log").write_text("")
    assert "boot2 stops before" in legoprof("compare", folder / "boot1", folder, "--check").err


def test_a_memory_node_counts_too(tmp_path):
    folder = made.save_runs(tmp_path, [run(), run()])
    (folder / "boot2/memory1.log").write_text(made.stamped(made.header("1 memory", "instructions")))
    result = legoprof("compare", folder / "boot1", folder / "boot2", "--check")
    assert result.status == 2 and "memory1.log stops before its power-off" in result.err


def test_the_copy_of_a_log_that_reaches_the_power_off_counts():
    cut, whole = made.stamped(run()[:-1]), made.stamped(run())
    for text in (cut + whole, whole + cut):
        (boot,) = logs.parse_text(text)
        assert boot.node().failure is None


def test_the_run_before_in_a_hidden_folder_is_no_boot(tmp_path):
    made.save_runs(tmp_path, [run(), run(5)])
    (tmp_path / "boot2").rename(tmp_path / ".previous")
    assert len(logs.read_boots(tmp_path)) == 1


@pytest.mark.parametrize("b, named", [
    (run(rows=["run"]), "1 judged row that A has: summary wait"),
    ([*made.header(unit="instructions"), *made.points("instructions"), OFF],
     "2 judged rows that A has: summary run and 1 more"),
    ([line.replace("time(ns)", "      nr") for line in run()], "2 judged rows")])
def test_what_has_vanished_does_not_pass(compare, b, named):
    result = compare(run(), b, "--check")
    assert result.status == 2 and named in result.err and "No verdict on the whole" in result.out
    assert named in compare(run(), b, "--format", "csv").err
    assert compare(run(), b, "--check", "--table", "points").status == 0


def test_a_new_row_and_a_point_that_no_longer_runs_pass(compare):
    assert compare(run(rows=["run"]), run(), "--check").status == 0
    a, b = ([*made.header(unit="instructions"),
             *made.points("instructions", {"p": (5, 70), "q": q}), OFF] for q in ((9, 9), (0, 0)))
    assert compare(a, b, "--check").status == 0


@pytest.mark.parametrize("what, a, b", [
    ("version of QEMU differs (7.2.22 in A, 10.0.3 in B)",
     "legoprof: qemu: 7.2.22", "legoprof: qemu: 10.0.3"),
    ("APIC mode differs", "legoprof: apic: xapic", "legoprof: apic: x2apic"),
    ("pcache differs", "legoprof: pcache: 64 KiB, 8 ways", "legoprof: pcache: 128 KiB, 8 ways"),
    ("link delay differs ((unset) in A, 3000 ns in B)", "up", "legoprof: link delay: 3000 ns"),
    ("program differs (/scan 1M in A, /scan 2M in B)", "lego> run /scan 1M", "lego> run /scan 2M"),
    ("commands differs", "lego> load mixed", "lego> load split")])
def test_another_experiment_is_named(compare, report, what, a, b):
    (warning,) = json.loads(compare(run(more=[a]), run(more=[b]), "--format", "json").out)[
        "warnings"]
    assert what in warning
    value = b.rpartition(": ")[2].removeprefix("lego> ").removeprefix("run ")
    same = compare(run(more=[b]), run(more=[b])).out
    assert "Warning" not in same and value in same
    for form in ("text", "json", "benchstat"):
        assert value in report(run(more=[b]), "--format", form).out


def test_a_log_that_does_not_know_its_qemu_gets_no_warning(compare):
    assert "Warning" not in compare(run(), run(qemu="7.2.0", apic="xapic")).out


def test_a_replay_and_typing_add_no_program():
    lines = run(more=["lego> run /scan 1M"])[:-1]
    replay = ["dmesg: begin, 9 lines, 0 overwritten", *lines, "dmesg: end"]
    for text in (made.stamped(lines + replay), made.stamped(replay),
                 "\r\x1b[Klego> run /sc\r\x1b[K".join(made.stamped(lines).splitlines(True))):
        assert logs.parse_text(text)[0].node().work == {"program": ["/scan 1M"]}


def test_one_simulated_boot_a_side_is_enough(compare):
    result = compare(on("legoos"), on("legoos", 1005), "--check")
    assert result.status == 1 and "+5 ns  regression" in result.out
    assert "Simulated on the machine 'legoos'" in result.out
    assert "Warning" not in result.out and "emulator" not in result.out
    assert compare(on("legoos"), on("legoos"), "--check").status == 0


@pytest.mark.parametrize("other", [run(unit="ns"), run(), run(machine="instructions")])
def test_simulated_ns_are_compared_with_nothing_else(compare, other):
    result = compare(on("legoos"), other)
    assert (result.status, result.out) == (2, "") and "cannot be compared" in result.err


@pytest.mark.parametrize("b, warning", [
    (on("cxl", costs="instruction=0.4 fault=300"),
     "(legoos in A, cxl in B) in its costs: fault 600 against 300; so"),
    (on("legoos", costs="instruction=0.3 fault=600"), "costs: instruction 0.4 against 0.3; so"),
    (on("copy"), "only in its name")])
def test_another_machine_gets_a_warning(compare, b, warning):
    assert warning in compare(on("legoos"), b).out


def test_a_log_with_the_shared_clock_is_compared_with_a_warning(compare):
    old = run(clock="instructions of all CPUs together, in step on all CPUs")
    result = compare(old, run(clock=SIMULATED, machine="instructions"), "--check")
    assert result.status == 0
    assert f"clock differs (instructions of all CPUs together in A, {SIMULATED} in B)" in result.out


@pytest.mark.parametrize("form", ["text", "csv", "json", "benchstat", "html"])
def test_every_report_names_the_machine_and_says_what_is_partial(report, form):
    result = report([*on("legoos")[:-1], "Cut short: SIGINT"], "--format", form)
    said = (result.out + result.err).replace("&#x27;", "'")
    assert "Simulated on the machine 'legoos'" in said and "emulator" not in said
    assert "Partial run: processor was cut short (SIGINT)" in said
    assert form in ("csv", "benchstat") or ("600" in said and "900" in said)


def sampled(rows):
    return [*made.header(unit="instructions"), *made.heatmap("instructions", rows), OFF]


def test_shares_are_ordered_by_points_and_only_where_the_samples_can_tell(compare):
    a = {"big": 600, "middle": 190, "small": 20, "steady": 179, "rare": 1}
    b = {"big": 300, "middle": 390, "small": 110, "steady": 186, "rare": 4}
    text = compare(sampled(a), sampled(b)).out
    assert [(line.split()[1], line.split()[-2]) for line in text.splitlines()
            if line.endswith(" points")] == [("big", "-30.00"), ("middle", "+20.00"),
                                             ("small", "+9.00")]
    assert "cannot tell whether 2 more moved" in text


def test_samples_of_one_profile_seldom_show_a_move(compare):
    dice = random.Random(1)
    names = [f"f{i}" for i in range(15)]

    def draw():
        drawn = dice.choices(names, [1 / (i + 1) for i in range(15)], k=400)
        return sampled({name: drawn.count(name) for name in names})

    assert sum(" points\n" in compare(draw(), draw()).out for _ in range(60)) <= 3


def test_legoos_heading_of_april_2018():
    rule = "-------  --------------------  ----------------  ----------------  ----------------"
    boot = made.read(["Kernel Profile Points",
                      " status                  name     total        nr    avg.ns", rule,
                      "     on            some_point       0.000021000         7      3000", rule])
    assert boot.table("points").rows["some_point"].values == {"total": 21000, "nr": 7, "avg": 3000}
