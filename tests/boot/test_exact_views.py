"""annotate, graph and the exports of an exact run, each opened with its real reader."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
from exact_runs import COUNTED, build_calls, command, folded, line_of, tables
from known_answers import commands, kpctl

MISSES = ("--exact", "--machine", "legoos", "--no-bench", "--pcache", "256K", "--", "scan", "1M", 3,
          "write")


@pytest.fixture
def lines(boot, program):
    return boot(*COUNTED, "--", build_calls(program), "lines", 2, 100_000)


@pytest.fixture
def uneven(boot, program):
    return boot(*COUNTED, "--append", "bench=0", "-c", kpctl("heatmap off"), "--",
                build_calls(program), "uneven", 1, 1000)


def row_with(text, words):
    (row,) = (line.split() for line in text.splitlines() if words in line)
    return row


def test_annotate_prints_the_source_with_inlined_code(lines):
    text = command("annotate", lines.out, "lines").stdout
    assert text.startswith("lines: 2 calls, self ")
    assert row_with(text, "/* three */")[:2] == ["200000", "600000"]
    assert row_with(text, "/* inlined */")[:2] == row_with(text, "/* seven */")[:2] \
        == ["200000", "1400000"]
    assert str(line_of("tests/programs/calls.c", "/* three */")) in row_with(text, "/* three */")
    assert "static opaque void lines(long id)" in text and "== seven, inlined: " in text
    inlined = command("annotate", lines.out, "seven").stdout
    assert inlined.startswith("seven: never called, only inlined, self 1400000 instr")


def test_annotate_shows_the_source_as_it_was_built(launch, tmp_path):
    source, program = tmp_path / "my file.c", tmp_path / "mine"
    source.write_bytes(b"\xef\xbb\xbfint main(void)\r\n{\r\n"
                       b"\treturn 0; /* \x1b[31m caf\xe9 */\r\n}\r\n")
    subprocess.run(["gcc", "-static", "-g", "-o", program, source], check=True)
    before = launch(*COUNTED, "--", program).finish().expect(0)
    source.write_text("\n\nedited\n")
    os.utime(source, (time.time() + 5,) * 2)
    assert "3          return 0; /* \\x1b[31m caf" in command("annotate", before.out, "main").stdout
    after = launch(*COUNTED, "--", program).finish().expect(0)
    result = command("annotate", after.out, "main")
    assert "edited" not in result.stdout and "newer than the build" in result.stderr
    assert "edited" in command("annotate", after.out, "main", "--source", tmp_path).stdout


def test_annotate_a_sampled_run(boot, program):
    run = boot("--deterministic", "--no-bench", *commands(
        kpctl("optimer period 100"), kpctl("optimer all on"), kpctl("opstart")), "--",
        build_calls(program), "lines", 2, 10_000_000)
    text = command("annotate", run.out, "lines").stdout
    three, seven = (int(row_with(text, words)[0]) for words in ("/* three */", "/* inlined */"))
    assert three + seven > 1500 and seven / (three + seven) == pytest.approx(0.7, abs=0.05)


def test_lock_callers_have_file_and_line(boot):
    run = boot("--deterministic", "--no-bench", "--append", "lockstat=on", "-c", "load mixed 20")
    found = re.findall(r"  ([\w/]+\.c):(\d+)$", command("contention", run.out).stdout, re.M)
    assert found
    for file, number in found:
        source = subprocess.check_output(["sed", "-n", f"{number}p", file], text=True)
        assert "lock" in source or "wait" in source or "wake" in source, (file, number)


def test_graph_has_the_typical_call_and_the_slowest(uneven):
    text = command("graph", uneven.out, "step", "--slowest", 3).stdout
    spins = [int(ticks) for ticks in re.findall(r"(\d+)  processor \|   spin\(\)", text)]
    assert spins[:2] == [3001, 300001] and all(30001 <= ticks < 40000 for ticks in spins[2:])
    assert len(spins) > 2 and "step: a typical call of 1000, " in text


def test_a_long_call_keeps_its_long_callees(uneven):
    text = command("graph", uneven.out, "uneven").stdout
    assert "its only call" in text and "/* short calls left out */" in text
    assert len(re.findall(r" 3\d{4,5}  processor \|   step\(\)", text)) == 1 + 1000 // 50
    assert len(text.splitlines()) < 900


def test_graph_follows_a_miss_into_the_memory_node(boot):
    run = boot(*MISSES)
    text = command("graph", run.out, "pcache_fault", "--slowest", 0).stdout
    rows = [re.fullmatch(r" *([\d.]+) +([\d.]*)  (\w+) *\| ( *)(.*?)(?:  +\S+:\d+.*)?", line)
            for line in text.splitlines()[4:]]
    spans = [(row[3], row[5], float(row[1]), float(row[2])) for row in rows if row[2]]
    names = [f"{node} {name}" for node, name, *_ in spans]
    order = [names.index(name) for name in (
        "processor pcache_fault() {", "link [request on the link, 32 bytes]",
        "memory1 store_read_page();", "link [reply on the link, 4096 bytes]",
        "processor victim_put() {", "processor [waits]")]
    assert order == sorted(order)
    _, _, sent, reply = spans[order[3]]
    assert sent + reply == pytest.approx(sum(spans[order[5]][2:]), abs=0.2)
    median = tables(run)["points"]["pcache_handle_fault"]["p50"]
    assert spans[0][3] == pytest.approx(median, rel=0.07)


@pytest.mark.parametrize("words", [("graph", "pcache_fault"), ("export",)])
def test_perfettos_slices_nest_on_each_track(boot, words):
    run = boot(*MISSES)
    text = command(words[0], run.out, *words[1:], "--format", "perfetto", "-o", "-").stdout
    slices = [event for event in json.loads(text)["traceEvents"] if event["ph"] == "X"]
    assert {"pcache_fault", "store_read_page", "RPC to memory1"} \
        <= {each["name"] for each in slices}
    ends = {}
    for each in slices:
        start, end = round(1000 * each["ts"]), round(1000 * (each["ts"] + each["dur"]))
        stack = ends.setdefault(each["tid"], [])
        while stack and stack[-1] <= start:
            stack.pop()
        assert not stack or end <= stack[-1], each
        stack.append(end)


def test_folded_stacks_by_node_and_by_cost(boot):
    run = boot(*COUNTED, *MISSES[4:])
    found = tables(run)["exact"]
    assert sum(folded(run).values()) == sum(row["self"] for row in found.values())
    memory, processor = (set(";".join(folded(run, "--node", node)).split(";"))
                         for node in (1, 0))
    assert "store_read_page" in memory - processor and "pcache_fault" in processor - memory
    assert sum(cost for stack, cost in folded(run, "--cost", "wait").items()
               if stack.endswith(";rpc_wait")) == found["rpc_wait"]["wait"]


def test_callgrind_annotate(lines, tmp_path):
    assert shutil.which("callgrind_annotate"), "run scripts/bootstrap test-all"
    command("export", lines.out, "--format", "callgrind", "-o", tmp_path / "out")
    found = tables(lines)["exact"]
    for option, metric in (("no", "self"), ("yes", "inclusive")):
        result = subprocess.run(["callgrind_annotate", f"--inclusive={option}", "--threshold=100",
                                 "--show=Ir", "--show-percs=no", tmp_path / "out"],
                                capture_output=True, text=True, check=True)
        rows = {name: int(count.replace(",", "")) for count, name in re.findall(
            r"(?m)^ *([\d,]+)  \S+:(\S+) \[", result.stdout)}
        assert not result.stderr
        for name in ("lines", "main", "pcache_fault", "store_write_page", "printk"):
            assert rows[name] == found[name][metric], (name, metric)
    assert re.search(r"600,000 .*/\* three \*/", result.stdout)


def test_pprof(lines, tmp_path):
    command("export", lines.out, "--format", "pprof", "-o", tmp_path / "out")
    text = subprocess.run(["go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=2000",
                           tmp_path / "out"], capture_output=True, text=True, check=True).stdout
    rows = {name: (int(own), int(total)) for own, total, name in re.findall(
        r"(?m)^ +(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$", text)}
    assert rows == {name: (row["self"], row["inclusive"])
                    for name, row in tables(lines)["exact"].items() if row["inclusive"]}


def test_the_text_report_is_short_and_the_page_has_flame_graphs(lines, tmp_path):
    text = command("report", lines.out).stdout
    assert "`report --table exact` has them all" in text and len(text.splitlines()) < 400
    assert len(command("report", lines.out, "--table", "exact").stdout.splitlines()) > 400
    page = command("report", lines.out, "--format", "html").stdout
    assert page.count('class="wide flame"') == 3 and 'data-name="lines"' in page
    assert "annotate" in lines.stderr and "Most work" in lines.stderr


@pytest.mark.parametrize("words, message", [
    (("annotate", "linse"), "did you mean lines"), (("graph", "seven"), "is inlined, so it has no"),
    (("graph", "main", "--slowest", 11), "give 0 to 10"),
    (("annotate", "main", "--samples"), "has no samples"),
    (("export", "--format", "folded", "--node", 5, "-o", "-"), "has no node 5")])
def test_bad_requests_name_the_way_out(lines, words, message):
    assert message in command(words[0], lines.out, *words[1:], status=2).stderr


def test_a_run_without_a_profile_says_how_to_get_one(boot):
    run = boot(*MISSES[1:])
    for words in (("graph", run.out, "main"),
                  ("export", run.out, "--format", "callgrind", "-o", "-")):
        assert "run --exact" in command(*words, status=2).stderr
    assert "--exact" in run.stderr
