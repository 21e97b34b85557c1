"""`legoprof export` on inputs that are lossy, cut short, damaged or wrong."""

import random

import made_logs as made
import made_samples
import pytest
from made_logs import legoprof

STACKS = {"worker;main;parse": 6, "worker;main": 3, "idle;halt": 1}
FOLDED = "idle;halt 1\nworker;main 3\nworker;main;parse 6\n"


@pytest.fixture
def run(tmp_path):
    return made_samples.save_run(tmp_path / "run", STACKS)


def folded(source):
    return legoprof("export", source, "--format", "folded", "-o", "-")


def test_a_folder_and_a_log_give_the_same(run):
    log = run / "processor.log"
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n"))
    for source in run, log:
        assert vars(folded(source)) == {"status": 0, "out": FOLDED, "err": ""}


def test_losses_are_told(tmp_path):
    result = folded(made_samples.save_run(tmp_path / "run", STACKS, lost=4))
    assert result.out == FOLDED and "lost 4 of its 14 samples" in result.err


def test_what_a_log_leaves_out_keeps_its_share(tmp_path):
    (tmp_path / "log").write_text(made.stamped(made_samples.table(STACKS, not_shown=5)))
    result = folded(tmp_path / "log")
    assert result.out == "[not in the log] 5\n" + FOLDED and "only its top stacks" in result.err


def test_a_stack_that_lost_a_line_is_not_read_as_whole(tmp_path):
    title, heading, first, *rest = made_samples.table(STACKS)
    for middle, expected in ([";more"], FOLDED.replace("parse", "parse;more")), ([], ""):
        lines = [title, heading, first + " \\", "another message", *middle, *rest]
        (tmp_path / "log").write_text(made.stamped(lines))
        assert folded(tmp_path / "log").out == expected
    assert "damaged row" in folded(tmp_path / "log").err


def test_a_file_cut_anywhere_gives_what_is_there_and_says_so(run):
    path = run / "processor.samples"
    whole, last = path.read_bytes(), 0
    for size in range(9, len(whole), 13):
        path.write_bytes(whole[:size])
        result = folded(run)
        total = sum(int(line.split()[-1]) for line in result.out.splitlines())
        assert "only the samples up to there" in result.err and total >= last
        last = total
    assert last == 10


def test_no_sample_is_lost_between_two_reads(tmp_path):
    stacks = {"deep;" + ";".join(["f"] * depth): 700 for depth in (1, 30, 31, 64, 255)}
    run = made_samples.save_run(tmp_path / "run", {"idle;halt": 1})
    (run / "processor.samples").write_bytes(made_samples.sample_file(stacks))
    result = folded(run)
    assert (result.out, result.err) == ("".join(f"{stack} 700\n" for stack in stacks), "")


def test_a_node_that_printed_no_table_still_exports(run):
    (run / "processor.log").write_text("[    1.000000] Kernel panic: no luck\n")
    assert folded(run).out == FOLDED


@pytest.mark.parametrize("form", ["perf", "pprof", "folded"])
def test_damage_is_never_a_traceback(run, form):
    path, chance = run / "processor.samples", random.Random(5)
    whole, statuses = path.read_bytes(), set()
    for _ in range(100):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 6)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 7, 255, chance.randrange(256)])
        path.write_bytes(data)
        statuses.add(legoprof("export", run, "--format", form, "-o", run / "out").status)
    assert statuses == {0, 2}


@pytest.mark.parametrize("source, words, cause", [
    ("", ("--format", "folded", "--node", 3), "has no node memory3"),
    ("processor.log", ("--format", "perf"), "give the run folder"),
    ("nowhere", ("--format", "pprof"), "cannot read"),
    ("plain.log", ("--format", "pprof"), "write `optimer all on`"),
])
def test_a_refusal_names_the_way_out_and_keeps_the_old_file(run, source, words, cause):
    (run / "plain.log").write_text(made.stamped(made.ours()))
    (run / "out").write_text("old")
    result = legoprof("export", run / source, *words, "-o", run / "out")
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
    assert (run / "out").read_text() == "old"


def test_the_runs_own_files_are_not_overwritten(run):
    result = legoprof("export", run, "--format", "perf", "-o", run / "processor.samples")
    assert result.status == 2 and folded(run).out == FOLDED
