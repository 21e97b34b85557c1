"""`legoprof report` in the formats that are not HTML."""

import csv
import io
import json
import re
import subprocess

import made_logs as made
import pytest
from harness import LEGOPROF
from made_logs import legoprof


@pytest.fixture
def save(tmp_path):
    def write(*boots):
        (tmp_path / "my.log").write_text("".join(map(made.stamped, boots)))
        return tmp_path / "my.log"
    return write


def test_csv_from_standard_input():
    text = subprocess.run([LEGOPROF, "report", "-", "--format", "csv"], check=True, text=True,
                          input=made.stamped(made.ours()), capture_output=True, timeout=90).stdout
    lines = text.splitlines()
    assert lines[0] == "node,table,case,metric,value,unit"
    assert {"processor,tlb_cpus,3,latency,12090,ns", "processor,rpc,s32-r4096-t2,p50,10084,ns",
            "processor,points,rpc_call,total,1250000,ns", "processor,heatmap,load_ten,nr,21,count",
            "processor,overhead,clock_pair,p50,26.12,ns"} <= set(lines)
    assert len(lines) == 1 + len(made.numbers(made.read(made.ours())))


def test_json_has_every_number(save):
    (boot,) = json.loads(legoprof("report", save(made.ours()), "--format", "json").out)["boots"]
    found = {(node, name, row["case"], metric, table["units"][metric]): value
             for node, log in boot["nodes"].items() for name, table in log["tables"].items()
             for row in table["rows"] for metric, value in row["values"].items()}
    assert found == pytest.approx(made.numbers(made.read(made.ours())))


def test_only_some_tables(save):
    log = save(made.ours())
    rows = legoprof("report", log, "--table", "tlb_[cp]*", "--table", "rpc", "--format", "csv").out
    assert {row["table"] for row in csv.DictReader(io.StringIO(rows))} \
        == {"tlb_cpus", "tlb_pages", "rpc"}
    text = legoprof("report", log, "--table", "heatmap").out
    assert "load_sixty" in text and "emulator's" in text and "build id" not in text
    misspelt = legoprof("report", log, "--table", "heatmap", "--table", "point")
    assert (misspelt.status, misspelt.out) == (2, "") and "rpc, points" in misspelt.err
    assert "drop --table" in legoprof("report", log, "--table", "rpc", "--format", "html").err


def test_text(save):
    result = legoprof("report", save(made.ours() + made.generic("odd", ["nr"], {"a": [1]}, lost=3)))
    assert (result.status, result.err) == (0, "")
    assert re.search(r"^  3 \* +12090 +12081 +24180 +200$", result.out, re.M)
    assert re.search(r"^  load_thirty +90 +29\.80$", result.out, re.M)
    assert "Lost: 3 events" in result.out and "the emulator's" in result.out


def test_benchstat_has_a_line_for_each_boot(save):
    boots = [made.ours(lambda *_, factor=factor: factor) for factor in (1, 2)]
    lines = legoprof("report", save(*boots), "--format", "benchstat").out.splitlines()
    grammar = (r"# .*|[a-z]\S*: .*|Unit \S+( \w+=\w+)+"
               r"|Benchmark[A-Z]\S* [1-9]\d*( -?[\d.]+ \S+)+")
    assert [line for line in lines if not re.fullmatch(grammar, line)] == []
    name = "BenchmarkRpc/node=processor/case=s32-r4-t1 1000 "
    assert [line.split()[2:4] for line in lines if line.startswith(name)] \
        == [["1000", "ns/op"], ["2000", "ns/op"]]


@pytest.mark.parametrize("form", ["text", "csv", "json", "benchstat"])
def test_a_deterministic_report_says_instructions(save, form):
    text = legoprof("report", save(made.ours(unit="instructions")), "--format", form).out
    assert "instructions" in text
    assert not re.search(r"\bns\b|/s\b", text.replace("52 ns a span", ""))


def test_a_spreadsheet_runs_nothing_from_a_log(save):
    names = ["=SUM(1,2)", "+1", "-1", "@x", 'a,"b"']
    log = save(made.generic("odd", ["nr"], {name: [-5] for name in names}))
    rows = list(csv.DictReader(io.StringIO(legoprof("report", log, "--format", "csv").out)))
    assert [row["case"] for row in rows] == ["'=SUM(1,2)", "'+1", "'-1", "'@x", 'a,"b"']
    assert {row["value"] for row in rows} == {"-5"}


def test_a_terminal_obeys_nothing_from_a_log(save):
    text = legoprof("report", save(made.ours(revision="a\x1b]0;title\x07\x08\x9b\u202eb"))).out
    assert re.search("revision +ab\n", text)


@pytest.mark.parametrize("form", ["text", "csv", "json", "benchstat"])
def test_a_cut_table_is_named_and_left_out(save, form):
    lines = made.ours()[:70]
    result = legoprof("report", save(lines), "--format", form)
    assert result.status == 2 and "my.log:70: the rpc table is cut short" in result.err
    assert "12090" in result.out and "s32-r4-t1" not in result.out


def test_choosing_a_boot(save):
    log = save(*(made.header() + made.points("ns", {"p": (n, 1)}) for n in (11, 22)))

    def counts(*options):
        result = legoprof("report", log, "--format", "csv", *options)
        return re.findall(r",nr,(.*)", result.out), result.err

    assert counts()[0] == ["22,count"] and "2 boots" in counts()[1]
    assert counts("--boot", "1") == (["11,count"], "")
    assert counts("--boot", "all") == (["11,count,1", "22,count,2"], "")
    assert "has 2 boots" in counts("--boot", "3")[1]


def test_output_file(save, tmp_path):
    log = save(made.ours())
    assert legoprof("report", log, "-o", tmp_path / "x.csv").out == ""
    assert (tmp_path / "x.csv").read_text().startswith("node,table")
    for arguments, message in [((log, "-o", log), "being read"),
                               ((tmp_path / "no",), "cannot read"),
                               ((log, "-o", tmp_path / "no/x"), "cannot write")]:
        result = legoprof("report", *arguments)
        assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert log.read_text() == made.stamped(made.ours())
