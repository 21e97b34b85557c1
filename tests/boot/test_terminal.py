"""What `legoprof run` shows: no repeats, no control characters, and a conclusion that holds."""

import os
import pty
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness import RUN_SECONDS, commands

from legoprof.logs import read_run
from legoprof.report import words

QUICK = ("--cpus", 2, "--append", "tlb.runs=10 rpc.runs=20")


@pytest.fixture
def on_screen(launch):
    """Runs with standard output on a terminal, and gives the Boot and the memory node's lines."""
    def read_all(fd):
        text = b""
        with suppress(OSError):
            while data := os.read(fd, 1 << 16):
                text += data
        os.close(fd)
        return text.decode().splitlines()

    def run(*arguments, status=0):
        ours, theirs = pty.openpty()
        launched = launch(*arguments, stdout=theirs)
        os.close(theirs)
        with ThreadPoolExecutor() as pool:
            screen = pool.submit(read_all, ours)
            boot = launched.finish().expect(status)
        lines = screen.result()
        assert [line for line in lines if line[0] == "["] == boot.log.splitlines()
        return boot, [line.partition("] ")[2] for line in lines if line.startswith("memory1| ")]
    return run


def test_memory_node_repeats_stay_in_its_log(on_screen):
    run, shown = on_screen(*QUICK)
    assert shown == []
    assert set(read_run(run.out).node("memory1").whole_tables) >= {"tlb_cpus", "points", "heatmap"}


def test_what_a_memory_node_is_asked_for_is_shown(on_screen):
    _, shown = on_screen("--no-bench", "--cpus", 1,
                         *commands("on 1 cat /prof/points", "on 1 dmesg"))
    replay = next(i for i, text in enumerate(shown) if text.startswith("dmesg: begin"))
    assert shown[0] == "Kernel Profile Points" and shown[replay - 1].startswith("End of points")
    assert shown[replay + 1] == "legoprof: log format: 1"


def test_output_cannot_steer_the_terminal(boot, busybox, tmp_path):
    nasty = b"\x1b]0;title\x07\x1b[2J\rx\x08\x7f\xc2\x9b1m\x9b\xe2\x80\xae\tcaf\xc3\xa9\r\n"
    (tmp_path / "nasty").write_bytes(nasty)
    run = boot("--no-bench", "--deterministic", "--file", tmp_path / "nasty", "-c", "cat /nasty",
               "-c", "run /\x9b2J", "--", busybox, "cat", "/nasty", status=1)
    assert (run.out / "stdout").read_bytes() == nasty
    assert (r"stdout| \x1b]0;title\x07\x1b[2J\x0dx\x08\x7f\xc2\x9b1m\x9b\xe2\x80\xae" "\tcafé\n"
            in run.stdout)
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ufffd]", run.stdout + run.stderr)


def test_conclusion_has_the_figures_and_its_commands_work(launch, tmp_path):
    # What `scripts/bootstrap run` does not install.
    for module in ("numpy", "scipy", "matplotlib"):
        (tmp_path / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    launched = launch(*QUICK, "--out", "my run", "--pcache", "256K", "--trace", "pcache",
                      "-c", "echo lockstat on > /prof/kpctl",
                      "-c", "echo optimer all on > /prof/kpctl", "--", "scan", "1M", 2,
                      env={"PYTHONPATH": str(tmp_path)})
    run = launched.finish().expect(0)
    results, _, steps = run.stderr.partition("\nResults:\n")[2].partition("Next:\n")
    boot = read_run(run.out)
    assert f"remote memory {boot.value('summary', 'remote_wait', 'share'):.2f}% of" in results
    assert f" {boot.value('summary', 'misses', 'nr'):.0f} in the pcache" in results
    assert f" {words.quantity(boot.value('rpc', 's32-r4-t1', 'p50'), 'ns')} for a small" in results
    assert "scan_pages, with " in results and words.EMULATED_NOTICE in results

    lines = steps.splitlines()[:-1]
    assert [shlex.split(line)[1] for line in lines] == [
        "report", "trace", "export", "contention", "run", "run"]
    for line in lines:
        # No test may take the usual port.
        line = line.replace("--interactive", "--interactive --http-port 0")
        step = subprocess.run(line, shell=True, cwd=launched.folder, env=launched.env, text=True,
                              input="help\n", capture_output=True, timeout=RUN_SECONDS)
        assert step.returncode == 0 and step.stdout, (line, step.stderr)
        assert ("Simulated on the machine 'legoos'" in step.stderr) == (line == lines[4])
