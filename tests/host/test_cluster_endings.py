"""How runs end, and what they leave behind. fake_qemu.py stands in for the machines."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fake_qemu
import pytest
from harness import LEGOPROF, WAIT_SECONDS, is_running, wait_until

from legoprof.cluster import cut_short, supervisor
from legoprof.cluster.launch import run_cluster
from legoprof.cluster.machine import Extension
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError

HANG = ("--append", "processor=hang memory1=hang")


@pytest.fixture
def kernel(tmp_path):
    path = tmp_path / "my, kernel"
    path.write_bytes(fake_qemu.image())
    return path


@pytest.fixture
def start(launch, kernel):
    def start(*arguments, env=None, **options):
        return launch(*arguments, image=kernel, env={**fake_qemu.ENVIRONMENT, **(env or {})},
                      **options)
    return start


@pytest.fixture
def run(kernel, tmp_path, monkeypatch):
    """Runs through the Python interface, where a test can shorten a deadline."""
    monkeypatch.setenv("LEGOPROF_QEMU", fake_qemu.ENVIRONMENT["LEGOPROF_QEMU"])
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(acts="", extensions=(), **options):
        return run_cluster(RunOptions(kernel=kernel, accel="tcg", quiet=True, append=acts,
                                      **options), extensions)
    return run


def test_good_run_streams_and_saves_every_node(start):
    launched = start("--memory-nodes", 2, "--out", "a b,c/d", "--append", "node=7")
    boot = launched.finish().expect(0)
    assert sorted(os.listdir(boot.out)) == ["binaries", "memory1.log", "memory2.log",
                                            "processor.log", "stderr", "stdout"]
    assert sorted(boot.stdout.splitlines()) == sorted(
        ("" if name == "processor" else f"{name}| ") + line
        for name, log in boot.logs.items() for line in log.splitlines())
    assert boot.stderr.endswith("legoprof: logs are in a b,c/d\n")
    command = json.loads(boot.logs["memory2"].splitlines()[0].partition("] ")[2])
    words = command[command.index("-append") + 1]
    assert words.startswith("role=memory node=2 memory_nodes=2 ") and words.endswith(" node=7")
    assert "-nodefaults" in command and "-initrd" not in command
    assert launched.runtime_files() == []


@pytest.mark.parametrize("acts, cause", [
    ("processor=panic memory1=hang", "processor panicked: out of cheese"),
    ("processor=hang memory1=panic", "memory1 panicked: out of cheese"),
    ("processor=fail memory1=hang", "processor: first (and 1 more)"),
    ("processor=hang memory1=fail", "memory1: first (and 1 more)"),
    ("processor=hang memory1=refuse",
     "memory1 died: its QEMU ended: qemu-system-x86_64: cannot set up guest memory"),
])
def test_failure_names_its_cause_and_nothing_else(run, acts, cause):
    result = run(acts)
    assert (result.status, result.failure) == (1, cause)


def test_reset_is_a_failure_and_its_last_bytes_are_kept(run):
    result = run("processor=reset memory1=hang")
    assert "processor reset itself" in result.failure
    assert result.logs["processor"].read_text().endswith("\nhalf a li\n")


@pytest.mark.parametrize("deadline, acts, cause", [
    ("FIRST_OUTPUT_SECONDS", "processor=silent memory1=silent", "memory1 printed nothing"),
    ("POWER_OFF_SECONDS", "memory1=hang", "memory1 did not power off"),
    ("PEER_LOSS_SECONDS", "processor=hang memory1=reset", "memory1 reset itself"),
])
def test_every_wait_has_a_deadline(run, monkeypatch, deadline, acts, cause):
    monkeypatch.setattr(supervisor, deadline, 0.1)
    monkeypatch.setattr(cut_short, "BACKTRACE_SECONDS", 0.1)
    assert cause in run(acts).failure


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_signal_leaves_logs_and_nothing_else(start, number):
    launched = start(*HANG, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    qemus = launched.wait_for("] up").wait_for("] up", "memory1").qemus()
    assert len(qemus) == 2 and launched.runtime_files()
    launched.process.send_signal(number)
    boot = launched.finish()
    if number == signal.SIGKILL:
        wait_until(lambda: not any(map(is_running, qemus.values())), "the QEMUs to end")
        wait_until(lambda: not launched.runtime_files(), "the sockets to go")
    else:
        assert f"stopped by {number.name}" in boot.expect(128 + number).error
    assert not any(map(is_running, qemus.values())) and not launched.runtime_files()
    assert "] up" in boot.log


def test_closed_output_does_not_cut_the_run_short(start):
    reader, writer = os.pipe()
    os.close(reader)
    launched = start("--append", "processor=flood", stdout=writer, stderr=writer)
    os.close(writer)
    assert launched.finish().expect(0).log.count("] line ") == 20000


def test_stalled_reader_holds_up_no_node_and_loses_nothing(start):
    launched = start("--append", "processor=flood", stdout=subprocess.PIPE)
    launched.wait_for("Power off")
    with launched.process.stdout as stream:
        assert stream.read().count(b"] line ") == 20000
    launched.finish().expect(0)


def test_full_output_is_an_error(start):
    with open("/dev/full", "wb") as full:
        boot = start(stdout=full).finish().expect(1)
    assert "No space left" in boot.error and "Power off" in boot.log


def test_reused_folder_has_none_of_the_old_results(run, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for name in ("memory3.log", "stdout", "notes.log", "memory-plan.log"):
        (out / name).write_text("old")
    (tmp_path / "kept").write_text("old")
    (out / "processor.log").symlink_to(tmp_path / "kept")
    run(out=out).check()
    assert {path.name: path.read_text() == "old" for path in out.iterdir()
            if path.is_file()} == {
        "processor.log": False, "memory1.log": False, "stdout": False, "stderr": False,
        "notes.log": True, "memory-plan.log": True}
    assert (tmp_path / "kept").read_text() == "old"


def test_runs_at_once_get_folders_of_their_own(run):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run().check(), range(3)))
    assert len({result.out for result in results}) == 3
    assert {result.out.parent.name for result in results} == {"runs"}


def test_repeated_runs_leak_no_descriptor_and_print_nothing(run, capfd):
    run()
    before = os.listdir("/proc/self/fd")
    run("processor=panic")
    assert os.listdir("/proc/self/fd") == before
    assert capfd.readouterr() == ("", "")


def test_failing_extension_ends_the_run(run):
    class Broken(Extension):
        async def serve(self, nodes):
            raise RunError("the port is taken")

    with pytest.raises(RunError, match="the port is taken"):
        run("processor=hang memory1=hang", [Broken()])


def test_folder_in_use_is_refused_and_left_alone(start):
    first = start(*HANG).wait_for("] up")
    assert "another run is writing" in start("--out", first.out).finish().expect(2).error
    assert "] up" in first.log()


def test_ctl_finds_one_cluster_and_lists_several(start):
    first = start(*HANG).wait_for("] up")
    assert "choose from 0, 1" in first.ctl("--node", 5, "help").stderr
    assert "did not answer in 0.1 s" in first.ctl("--timeout", 0.1, "help").stderr

    second = start("--append", "processor=hang memory1=reverse", env=first.env).wait_for("] up")
    refusal = first.ctl("help")
    assert refusal.returncode == 2
    assert str(first.out) in refusal.stderr and str(second.out) in refusal.stderr
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda word: first.ctl("--out", second.out, "--node", 1, word), "ab")
    assert [reply.stdout for reply in replies] == ["one a\n\ntwo a\n", "one b\n\ntwo b\n"]

    first.kill()
    second.kill()
    assert "no cluster is running" in first.ctl("help").stderr


def test_runtime_folder_that_others_can_enter_is_refused(start, tmp_path):
    (tmp_path / "legoprof").mkdir()
    (tmp_path / "legoprof").chmod(0o777)
    boot = start(env={"XDG_RUNTIME_DIR": str(tmp_path)}).finish().expect(1)
    assert "not a folder private to you" in boot.error


def test_command_works_through_a_symlink_beside_a_namesake_module(tmp_path):
    (tmp_path / "a link").symlink_to(LEGOPROF)
    (tmp_path / "argparse.py").write_text("raise SystemExit(9)")
    text = subprocess.check_output(["./a link", "run", "--help"], cwd=tmp_path, text=True,
                                   timeout=WAIT_SECONDS)
    assert "--memory-nodes" in text
