"""The soak's checks of a saved log, on logs with one thing wrong."""

import pytest

from legoprof.errors import RunError
from legoprof.logs import limits
from soak import evidence


def table(name, headings, *rows, end=""):
    rule = "  ".join(["-" * 16] * (len(headings) + 1))
    lines = [f"{row[0]:<16}" + "".join(f"  {cell:>16}" for cell in row[1:])
             for row in (("case", *headings), *rows)]
    return [f"Report {name}: made up", lines[0], rule, *lines[1:], rule,
            f"End of {name}: rows={len(rows)} lost=0 unit=ns{end}"]


def stacks(kept, taken):
    return ["Sampled Stacks (top #200)", f"{kept:10}  100.00  load;work",
            f"End of stacks: rows=1 lost=2 unit=ns kept={kept} taken={taken}"]


def check(folder, *tables, raw=""):
    lines = ["legoprof: log format: 1", *(line for lines in tables for line in lines)]
    text = "".join(f"[    2.000000] {line}\n" for line in lines)
    (folder / "processor.log").write_text(text + raw)
    return evidence.check(folder)


TIMES = ("min(ns)", "avg(ns)", "max(ns)", "p50(ns)")
TRACE = ("emitted", "kept", "lost", "overwritten")
MODES = ("irq(cpu-ns)", "kernel(cpu-ns)", "user(cpu-ns)", "idle(cpu-ns)")
SOUND = [table("times", TIMES, ("a", 1, n + 2, 9000, 3)) for n in range(3 * limits.MAX_PRINTINGS)]


def test_every_printing_of_a_sound_log_is_counted(tmp_path):
    counts = check(tmp_path, *SOUND, stacks(5, 7), table("trace", TRACE, ("cpu0", 9, 5, 4, 1)))
    assert counts["tables"] == len(SOUND) + 2


@pytest.mark.parametrize("wrong, finding", [
    (table("times", TIMES, ("a", 1, 10, 9, 3)), "avg is above max"),
    (table("times", TIMES, ("a", 4, 5, 9, 3)), "min is above p50"),
    (table("times", TIMES, ("a", 1, 5, 3 * 10**9, 3)), "max is longer than the uptime"),
    (table("other", ("n",), ("a", 2**64 - 5)), "n has wrapped"),
    (table("other", ("share(%)",), ("a", "100.01")), "share is over 100%"),
    (table("trace", TRACE, ("cpu0", 9, 5, 3, 1)), "do not add up to emitted"),
    (table("mpstat", MODES, ("cpu0", 1, 10**9, 0, 10**9)), "more time than the uptime"),
    (table("pcache", ("nr",), ("misses", 5), ("misses_remote", 4)), "misses do not add up"),
    (table("summary", ("nr",), ("misses", 5), ("remote_misses", 6)), "more remote misses"),
    (stacks(5, 8), "do not add up to taken"),
    (table("other", ("n",), ("a", 1))[:-1], "cut short")])
def test_one_wrong_printing_among_many_is_found(tmp_path, wrong, finding):
    with pytest.raises(RunError, match=finding) as error:
        check(tmp_path, *SOUND[:100], wrong, *SOUND[100:])
    line = int(str(error.value).split(":")[1])
    assert 0 <= line - (2 + 100 * len(SOUND[0])) < len(wrong)


def test_a_line_without_its_stamp_is_found(tmp_path):
    with pytest.raises(RunError, match="no time stamp"):
        check(tmp_path, SOUND[0], raw="of a torn line\n")
