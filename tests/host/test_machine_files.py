"""Machine files, and `legoprof machine list` and `show`."""

import random

import pytest

from legoprof import cli
from legoprof.errors import UsageError
from legoprof.machine import costs

LEGOOS = costs.load("legoos")


def load(tmp_path, data, name="mine"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return costs.load(str(tmp_path / name))


@pytest.mark.parametrize("name", costs.shipped())
def test_each_shipped_machine_is_listed_shown_and_says_where_its_costs_come_from(name, capfd,
                                                                                 tmp_path):
    assert cli.main(["machine", "list"]) == 0 and f"  {name} " in capfd.readouterr().out
    assert cli.main(["machine", "show", name]) == 0
    shown = load(tmp_path, capfd.readouterr().out)
    assert shown.costs == costs.load(name).costs
    origins = [line.partition("# ")[2] for line in shown.text.splitlines() if line[:1].isalpha()]
    assert len(origins) == 10
    assert all(origin.startswith(("fitted", "assumed", "derived")) for origin in origins)


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: (text + "# 5 µs").encode("latin-1"),
    lambda text: text.replace("  ", "\t").rstrip().encode(),
    lambda text: text.replace("\nfault  ", "\n  Fault = ").replace("1184 ns", "1.184us").encode(),
])
def test_a_file_as_people_save_it_reads_the_same(tmp_path, save):
    assert load(tmp_path, save(LEGOOS.text)).costs == pytest.approx(LEGOOS.costs)


def test_any_costs_survive_writing_and_reading(tmp_path):
    draw = random.Random(1)
    for _ in range(100):
        values = {key: round(draw.uniform(0.01, 100), 3) for key in costs.MEANINGS}
        text = costs.to_text(["a\nfault 1 ns"], values, dict.fromkeys(values, "drawn"))
        assert load(tmp_path, text).costs == values


@pytest.mark.parametrize("line, cause", [
    ("invplg 85 ns", "did you mean invlpg"), ("invlpg 8,5 ns", "cannot be '8,5 ns'"),
    ("invlpg -1", "cannot be"), ("invlpg nan", "cannot be"), ("invlpg 1 Gb/s", "cannot be"),
    ("invlpg 1e9 ms", "must be from"), ("invlpg", "is not a cost"), ("fault 1 ns", "given twice"),
    ("link_bandwidth 100", "100 Gb/s"), ("instruction 0", "must be from 0.01"),
])
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(UsageError, match=r"mine:3: .*") as error:
        load(tmp_path, f"# a machine\nfault 400\n{line}\n")
    assert cause in str(error.value)


def test_a_missing_cost_is_never_taken_for_zero(tmp_path):
    with pytest.raises(UsageError, match="ends without link_reply;"):
        load(tmp_path, LEGOOS.text.replace("link_reply", "#"))


@pytest.mark.parametrize("name, shown", [("legoos", "./legoos"), ("a b\n.txt", "a_b_.txt")])
def test_a_file_cannot_pass_for_another_machine(tmp_path, name, shown):
    assert load(tmp_path, LEGOOS.text, name).name == shown


@pytest.mark.parametrize("words, cause", [
    (["run", "--machine", "legos"], "legoos"), (["machine", "show"], "usage"),
    (["machine", "fit", "x.log"], "-o FILE"),
    (["run", "--machine", "cxl", "--transport", "shm"], "--machine runs both managers"),
    (["run", "--machine", "cxl", "--memory-cpus", "9"], "1 to 8"),
])
def test_bad_usage_names_the_way_out(words, cause, capfd):
    assert cli.main(words) == 2
    assert cause in capfd.readouterr().err
