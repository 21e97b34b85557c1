"""Each format of samples, opened with its real reader and held to the kernel's own counts."""

import re
import shutil
import subprocess
from collections import Counter

import harness
import pytest
from known_answers import commands, kpctl

from legoprof.logs import read_run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
MARKER = "phase two, with 'quotes'"


def tool(*words):
    assert shutil.which(str(words[0])), f"no {words[0]}; run scripts/bootstrap test-all"
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300,
                            stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def run(boot, program):
    return boot("--no-bench", "--deterministic", "--cpus", 1, *commands(
        kpctl("optimer period 100"), kpctl("optimer all on"), kpctl("opstart"), "load irqoff 5",
        kpctl("opclear"), "load split 30", f'echo "{MARKER}" > /prof/kpoprofile',
        "load trace_me 5", "set stacks.top=1000"),
        "--", program("chain", "gcc", "-static", "-O2", "-fno-omit-frame-pointer"))


@pytest.fixture(scope="module")
def stacks(run):
    return {case: int(n) for case, n in read_run(run.out).table("stacks").column("nr").items()}


@pytest.fixture(scope="module")
def own_samples(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[stack.rpartition(";")[2]] += count
    assert counts["load_sixty"] > 100 and counts["leaf"] > 5
    return counts


@pytest.fixture
def export(run, tmp_path):
    def write(form, source=run.out):
        tool(harness.LEGOPROF, "export", source, "--format", form, "-o", tmp_path / form)
        return tmp_path / form
    return write


@pytest.fixture
def perf(export, default_image, tmp_path):
    data = export("perf")
    return lambda command, *words: tool("perf", "--buildid-dir", tmp_path / "cache", command, "-i",
                                        data, "--vmlinux", default_image, *words)


def test_perf_report(perf, own_samples):
    text = perf("report", "--stdio", "--no-children", "-g", "none", "-n", "--sort", "symbol")
    timer, trace_me, _ = ({name: int(n) for n, name in re.findall(r"% +(\d+) +\[.\] (\S+)", part)}
                          for part in text.split("# Samples: ")[1:])
    assert timer == own_samples
    assert trace_me == {"load_traced_spot": 5}


def test_perf_script(perf, run, stacks):
    seen, times, markers = Counter(), [], []
    for block in perf("script", "--ns", "-F", "comm,cpu,time,event,ip,sym").strip().split("\n\n"):
        head, *frames = block.strip().split("\n")
        name, cpu, time, event = re.fullmatch(r"(.*?) +\[(\d+)\] +([\d.]+): +(\S+): *",
                                              head).groups()
        assert int(cpu) == (name == "rpc_worker")  # the memory node has a CPU of its own
        times.append(float(time))
        if event == "instructions":
            seen[";".join([name, *(frame.split()[1] for frame in reversed(frames))])] += 1
        elif event == "marker":
            markers.append((name, float(time)))
    # perf shows 127 frames, of which [cut] is one.
    assert seen == {stack.replace(";descend" * 127, ";descend" * 126)
                    .replace("[user]", "[unknown]"): count for stack, count in stacks.items()}
    assert times == sorted(times)
    at_us = read_run(run.out).value("markers", f"1: {MARKER}", "at_us")
    assert markers == [(MARKER, pytest.approx(at_us / 1e6, abs=1e-6))]


def test_perf_annotate(perf, own_samples):
    text = perf("annotate", "--stdio", "-n", "-s", "load_sixty")
    rows = re.findall(r"(?m)^ +(\d+) +: +f{8}[0-9a-f]{8}: +(\w+)", text)
    assert sum(int(count) for count, _ in rows) == own_samples["load_sixty"]
    assert any(opcode == "imul" and int(count) > 20 for count, opcode in rows)


@pytest.mark.parametrize("source", ["", "processor.log"])
def test_pprof(export, run, stacks, own_samples, source):
    top = ("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=1000")
    path = export("pprof", run.out / source)
    text = tool(*top, "-sample_index=samples", path)
    rows = re.findall(r"(?m)^ +(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$", text)
    assert {name: int(own) for own, _, name in rows if own != "0"} == own_samples
    assert {name: int(total) for _, total, name in rows}["outer"] == \
        sum(count for stack, count in stacks.items() if ";outer" in stack)
    assert f" of {100_000 * sum(stacks.values())} total" in tool(*top, path)
    assert re.search(r" 5 +100% .* load_traced_spot", tool(*top, "-sample_index=trace_me", path))
    assert source or MARKER in text


@pytest.mark.parametrize("source", ["", "processor.log"])
def test_folded(export, run, stacks, own_samples, source):
    path = export("folded", run.out / source)
    assert path.read_text().splitlines() == [
        f"{stack} {stacks[stack]}" for stack in sorted(stacks, key=lambda s: s.split(";"))]
    titles = dict(re.findall(r"<title>(\w+) \(([\d,]+) samples", tool("perl", FLAMEGRAPH, path)))
    assert int(titles["all"].replace(",", "")) == sum(stacks.values())
    assert int(titles["load_sixty"]) >= own_samples["load_sixty"]
    assert int(titles["load_thirty"]) == sum(n for s, n in stacks.items() if "load_thirty" in s)
