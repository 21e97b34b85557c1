"""Reading processor.exact, and telling edited lines from moved ones."""

import random
import zipfile

import pytest
from made_logs import legoprof

from legoprof.compare import schedules
from legoprof.compare.edits import Edits
from legoprof.errors import UsageError
from legoprof.exact import costs, graph, reader
from legoprof.source.lines import Place
from legoprof.source.texts import ARCHIVE, Texts

# Two programs and the kernel each have a memset. The first program's main calls its own twice.
FILE = """legoprof exact 1
unit ns
phase /one
total 30 5 0 0 0 0 0 0
object 0 0 vmImage
object 1 0 /one
object 2 0 /two
function 1 0 18446744071564165120 16 memset
function 2 1 4096 16 memset
function 3 2 4096 16 memset
function 4 1 8192 16 main
function 5 1 9000 16 _ZN1a1bEv.constprop.0
block 1 4 8192 2 15
block 2 2 4096 13 1111111111111
thread 1 0 1 my thread
stack 2 1 4
stack 3 2 2
b 1 2
b 2 2 0 0 5
a 0 4 1 30 5
a 1 2 2 26 5
s 2 0 0 0 4
s 3 0 0 0 26 5
call 4 typical 1 1 100 m0,2,3,5,2,0 c2,1,2,18,1,0 c2,1,22,13,1,0 c4,0,0,35,0,0
end 35 5000000
"""


def load(tmp_path, text):
    (tmp_path / "processor.exact").write_bytes(text.encode(errors="surrogateescape"))
    return reader.load(str(tmp_path))


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n"), FILE + "\n"])
def test_a_small_file(tmp_path, saved):
    profile = load(tmp_path, saved)
    assert [function.name for function in profile.functions.values()] \
        == ["memset@kernel", "memset@one", "memset@two", "main", "a::b()"]
    assert costs.folded(profile, profile.whole) \
        == {("my thread", "main"): 4, ("my thread", "main", "memset@one"): 31}
    (call,) = graph.calls_of(profile, 4, 1)
    assert [(span.ticks, len(span.children)) for span in call.span.children] == [(18, 1), (13, 0)]
    assert profile.time(profile.clock) == 7


def test_a_cut_file_is_never_taken_for_a_whole_one(tmp_path):
    for length in range(len(FILE)):
        with pytest.raises(UsageError, match="cut short|no exact profile"):
            load(tmp_path, FILE[:length])


def test_damage_is_an_error_and_no_crash(tmp_path):
    dice, refused = random.Random(1), 0
    for _ in range(1500):
        words = FILE.split(" ")
        words[dice.randrange(len(words))] = dice.choice(
            ["", "0", "1", "3", "99", "-1", "x", "\udcff", "\n"])
        try:
            profile = load(tmp_path, " ".join(words))
            costs.by_function(profile, profile.whole), list(costs.sleeps(profile, profile.whole))
            costs.folded(profile, profile.whole), profile.time(1)
            for number in profile.calls:
                graph.calls_of(profile, number, 1)
        except UsageError:
            refused += 1
    assert 500 < refused < 1500


def test_a_cut_profile_costs_the_report_only_its_own_tables(tmp_path):
    (tmp_path / "processor.log").write_text(
        "Report mine: a table\ncase    nr\n----  ----\nrow      7\n----  ----\n"
        "End of mine: rows=1 lost=0 unit=ns\n")
    (tmp_path / "processor.exact").write_text(FILE[:200])
    result = legoprof("report", tmp_path, "--format", "csv")
    assert result.status == 2 and "mine,row,nr,7" in result.out and "is cut short" in result.err


def edits(tmp_path, *texts):
    for side, text in enumerate(texts):
        (tmp_path / str(side) / ARCHIVE).parent.mkdir(parents=True)
        with zipfile.ZipFile(tmp_path / str(side) / ARCHIVE, "w") as archive:
            archive.writestr("relative/a.c", text)
    return Edits(Texts(tmp_path / "0"), Texts(tmp_path / "1"))


def test_comments_and_spacing_are_no_edit_but_strings_are(tmp_path):
    found = edits(tmp_path, 'a();\nb(1,2); /* old */\nc("/* x */");\n',
                  '/* new\n * text */\r\na();\r\n\tb(1, 2); // new\nc("/* y */");\nd();\n')
    assert [found.line_in_b(Place("", "a.c", line)) for line in (1, 2, 3)] == [3, 4, None]
    assert [line for line in (3, 4, 5, 6) if found.is_edited(1, Place("", "a.c", line))] == [5, 6]


def test_noise_seldom_stands_out_and_a_real_change_does():
    dice = random.Random(2)

    def side(mean):
        return [dice.gauss(mean, 1) for _ in range(1 + len(schedules.SEEDS))]

    def found(change):
        return sum(schedules.stands_out(side(0), side(change)) for _ in range(20_000))
    assert found(0) <= 10 and found(12) > 19_900
    assert schedules.stands_out([5, 5, 5, 5], [6, 6, 6, 6])
