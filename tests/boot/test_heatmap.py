"""The heatmap, on workloads whose answer is known. The boots are deterministic."""

import re
import subprocess
from decimal import ROUND_HALF_UP, Decimal

import pytest
from known_answers import DETERMINISTIC, assert_share, commands, kpctl

from legoprof.logs import read_run

SHOW = "cat /prof/heatmap"
STEPS = {
    "split": [kpctl("optimer period 50"), kpctl("startclr"), "load split 100", kpctl("stop"),
              "cat /prof/heatmap_percpu /prof/heatmap/load_sixty"],
    "stopped": ["load duty 10", "set heatmap.top=2"],
    "resumed": ["set heatmap.top=20", kpctl("start"), "load split 50", kpctl("stop")],
    "cleared": [kpctl("clear")],
    "irqoff": [kpctl("start"), "load irqoff 100", kpctl("stop")],
    "duty": [kpctl("startclr"), "load duty 100", kpctl("stop")],
    "idle_irq": [kpctl("startclr"), "load idle_irq 100", kpctl("stop")],
    "paused": [kpctl("pause"), kpctl("startclr"), "load split 10"],
    "mixed": [kpctl("resume"), "load split 5", kpctl("optimer period 200"), "load split 5",
              kpctl("stop")],
    "slower": [kpctl("optimer period 40"), kpctl("heatmap period 100"), kpctl("optimer all on"),
               kpctl("opstart"), kpctl("startclr"), "load split 100", kpctl("stop"),
               kpctl("opstop")],
}


@pytest.fixture(scope="module")
def run(boot):
    return boot(*DETERMINISTIC, *commands(*(line for step in STEPS.values()
                                            for line in (*step, SHOW))))


@pytest.fixture(scope="module")
def heatmaps(run):
    return dict(zip(STEPS, read_run(run.out).node().printings["heatmap"]))


def busy(table):
    return int(table.facts["samples"])


def test_a_known_split_reads_so(heatmaps):
    table = heatmaps["split"]
    assert list(table.rows)[:3] == ["load_sixty", "load_thirty", "load_ten"]
    for name, share in ("load_sixty", 0.6), ("load_thirty", 0.3), ("load_ten", 0.1):
        assert_share(table.column("nr")[name], busy(table), share)
    # 100 ms at 50 us, on one busy CPU and one idle one.
    assert busy(table) == pytest.approx(2000, rel=0.04)
    assert int(table.facts["idle"]) == pytest.approx(2000, rel=0.04)
    assert table.lost == 0


def test_printed_percentages_are_exact(run, heatmaps):
    text = run.log.split("Kernel Heatmap")[1].split("End of")[0]
    rows = re.findall(r"[0-9a-f]{16} +\S+ +(\d+) +([\d.]+)\n", text)
    assert len(rows) >= 3
    for count, printed in rows:
        exact = Decimal(100 * int(count)) / busy(heatmaps["split"])
        assert Decimal(printed) == exact.quantize(Decimal("0.01"), ROUND_HALF_UP)


def test_the_per_cpu_view_adds_up(run, heatmaps):
    counts = read_run(run.out).table("heatmap_percpu").column("nr")
    table = heatmaps["split"]
    assert counts["cpu1/load_sixty"] == table.column("nr")["load_sixty"]
    assert "cpu0/load_sixty" not in counts and counts["cpu0/[idle]"] > 1900
    assert sum(counts.values()) == busy(table) + int(table.facts["idle"])


def test_hot_addresses_are_the_instructions_of_the_loop(run, heatmaps, default_image):
    counts = read_run(run.out).table("heatmap_addresses").column("nr")
    assert sum(counts.values()) == heatmaps["split"].column("nr")["load_sixty"]
    listing = subprocess.run(["objdump", "--disassemble=load_sixty", "--no-show-raw-insn",
                              default_image], capture_output=True, text=True, timeout=60).stdout
    opcodes = dict(re.findall(r"(?m)^([0-9a-f]{16}):\s+(\w+)", listing))
    hottest = {opcodes[case.split()[0]] for case in list(counts)[:3]}
    assert len(hottest) == 3 and {"imul", "jne"} <= hottest


def test_stop_start_clear_and_pause(heatmaps):
    split, stopped = heatmaps["split"], heatmaps["stopped"]
    assert stopped.facts == split.facts
    assert list(stopped.rows) == list(split.rows)[:2]
    assert f"Not shown: {busy(split) - sum(stopped.column('nr').values()):.0f} " in stopped.notes[0]
    assert busy(heatmaps["resumed"]) == pytest.approx(3000, rel=0.04)
    assert heatmaps["cleared"].facts == heatmaps["paused"].facts == {"samples": "0", "idle": "0"}


def test_code_with_interrupts_off_is_seen(heatmaps):
    table = heatmaps["irqoff"]
    assert_share(table.column("nr")["load_irqs_off"], busy(table), 0.3)
    assert not any("Blind" in note for note in table.notes)


def test_work_in_step_with_the_period_reads_right(heatmaps):
    assert_share(heatmaps["duty"].column("nr")["load_on_duty"], busy(heatmaps["duty"]), 0.2)


def test_an_idle_cpus_interrupt_handlers_are_seen(heatmaps):
    assert_share(heatmaps["idle_irq"].column("nr")["load_in_handler"], 2000, 0.1)


def test_a_change_of_period_starts_the_counts_afresh(heatmaps):
    table = heatmaps["mixed"]
    assert busy(table) == pytest.approx(5000 / 200, abs=4)
    assert any(note.startswith("Restarted:") for note in table.notes)


def test_beside_a_faster_profiler_the_heatmap_keeps_its_own_period(run, heatmaps):
    table = heatmaps["slower"]
    assert busy(table) + int(table.facts["idle"]) == pytest.approx(2000, rel=0.04)
    assert_share(table.column("nr")["load_thirty"], 1000, 0.3)
    assert any("One sample every 100 us" in note for note in table.notes)
    stacks = sum(read_run(run.out).table("stacks").column("nr").values())
    assert stacks == pytest.approx(2.5 * busy(table), rel=0.04)


@pytest.mark.parametrize("words, reason", [("period 9", "10 to 1000000 microseconds, not '9'"),
                                           ("rate 100", "unknown setting 'rate'")])
def test_a_bad_setting_is_refused(boot, words, reason):
    error = boot(*DETERMINISTIC, *commands(kpctl(f"heatmap {words}")), status=1).error
    assert reason in error and "usage: heatmap period USEC" in error


def test_without_nmis_the_reports_say_that_they_are_blind(boot):
    run = boot(*DETERMINISTIC, "--append", "sampler.nmi=0", *commands(
        kpctl("optimer period 100"), kpctl("optimer all on"), kpctl("opstart"), kpctl("startclr"),
        "load irqoff 20", "load split 100", "cat /prof/heatmap/load_irqs_off"), status=1)
    assert "no samples in a function 'load_irqs_off'" in run.error
    heatmap, stacks = (read_run(run.out).table(name) for name in ("heatmap", "stacks"))
    for table in heatmap, stacks:
        assert any(note.startswith("Blind where interrupts are off") for note in table.notes)
        assert not any("load_irqs_off" in case for case in table.rows)
    assert_share(heatmap.column("nr")["load_sixty"], busy(heatmap), 0.5)
    assert list(stacks.rows)[0] == "load;thread_first_run;load_thread;split_step;load_sixty"
