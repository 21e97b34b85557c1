"""Static Linux programs on the processor: what they see, how they end, and their streams."""

import os
import re
import signal
import subprocess

import pytest

import harness
from legoprof.logs import read_run

CONFORMANCE = ("mappings protection remapping heap files bad_pointers clocks threads patterns "
               "crowd").split()
BUILDS = {"glibc": ("gcc", "-static"), "pie": ("gcc", "-static-pie", "-fPIE"),
          "musl": ("musl-gcc", "-static")}
CRASHES = {
    "null_pointer": r"address 0x10 is not mapped, in store_through\S* at ip 0x4.*callers: null_p",
    "kernel_pointer": r"address 0xffffffff80200000 is not mapped, in store_through",
    "constant": r"is not writable, in store_through",
    "jump_to_data": r"is not executable",
    "bad_opcode": r"invalid opcode in bad_opcode",
    "privileged": r"general protection fault in privileged\+0x",
    "divide": r"divide error in divide\+0x",
    "overflow": r"is below the 8 MiB stack, in descend",
    "aborts": r"it aborted",
}


@pytest.fixture(scope="session")
def numbers(shared_folder):
    def write(folder):
        (folder / "numbers").write_bytes(bytes(at % 251 for at in range(10000)))
        return folder / "numbers"
    return harness.once(shared_folder, "numbers", write)


@pytest.fixture
def scenes(program):
    return program("scenes", "gcc", "-static", "-O0")


@pytest.mark.parametrize("build, options", [
    ("glibc", ("--memory-nodes", 3, "--memory-cpus", 1, "--prefetch", 4)),
    ("pie", ("--transport", "loopback", "--cpus", 1, "--pcache-policy", "fifo")),
    ("musl", ("--pcache-policy", "random")),
])
def test_system_calls_behave_as_on_the_host(boot, program, numbers, build, options):
    conform = program("conform", *BUILDS[build], "-O1")
    expected = subprocess.run([conform, *CONFORMANCE], cwd=numbers.parent, capture_output=True,
                              check=True, timeout=harness.RUN_SECONDS).stdout
    run = boot("--no-bench", "--pcache", "256K", *options, "--file", numbers, "--", conform,
               *CONFORMANCE, status=None)
    assert (run.out / "stderr").read_text() == ""
    assert (run.expect(0).out / "stdout").read_bytes() == expected
    assert read_run(str(run.out)).value("pcache", "write_backs", "nr") > 5000


@pytest.fixture
def endings(boot, scenes, program, shared_folder):
    def cut_short(folder):
        (folder / "cut").write_bytes(scenes.read_bytes()[:20000])
        (folder / "script").write_text("#!/no/such/shell\n")
        return folder / "cut"

    cut = harness.once(shared_folder, "cut", cut_short)
    commands = [f"run scenes {scene}" for scene in (*CRASHES, "exit_among_threads")]
    count = ["cat /sys/resources", "on 1 cat /sys/resources"]
    commands = ["run scenes today", *count, *commands, "run conform", "run cut", "run missing",
                "run script", *count, "on 1 cat /sys/store",
                "run scenes asks_too_much all_cpus aborts"]
    return boot("--no-bench", "--file", scenes, "--file", program("conform", "gcc", "-O0"),
                "--file", cut, "--file", cut.with_name("script"),
                *harness.commands(*commands), status=1)


def answer(run, command):
    return run.log.split(f"lego> {command}\n")[1].split("lego> ")[0]


@pytest.mark.parametrize("scene", CRASHES)
def test_a_crash_ends_the_process_with_a_named_place(endings, scene):
    assert re.search(f"error: /scenes was ended: .*{CRASHES[scene]}",
                     answer(endings, f"run scenes {scene}"))


def test_exit_ends_spinning_and_sleeping_threads(endings):
    assert "exited with status 7" in answer(endings, "run scenes exit_among_threads")


def test_the_kernel_refuses_what_it_cannot_load(endings):
    assert "exited with status 0" in answer(endings, "run conform")
    assert "needs an interpreter that is not on the processor" in answer(endings, "run script")
    assert "damaged or cut-off" in answer(endings, "run cut")
    assert "bring it along with --file" in answer(endings, "run missing")


def test_ended_programs_leave_nothing_on_either_node(endings):
    logs = read_run(str(endings.out))
    assert all(harness.resources_are_steady(log) for log in endings.logs.values())
    assert logs.value("store", "pages", "n", "memory1") == 0
    assert logs.value("store", "peak_pages", "n", "memory1") > 100


def test_unsupported_calls_are_named(endings):
    assert re.search(r"error: .* it aborted.*; it had got ENOSYS from: shmget ptrace; it had been "
                     "refused sockets other",
                     answer(endings, "run scenes asks_too_much all_cpus aborts"))
    table = read_run(str(endings.out)).table("syscalls")
    assert table.rows["ptrace"].values["errors"] == 1
    assert any(note.endswith("ENOSYS: ptrace") for note in table.notes)


def test_a_program_sees_the_cpus_and_the_date(endings):
    output = (endings.out / "stdout").read_text()
    assert "cpus: 4\n" in output
    seconds = int(re.search(r"time: (\d+)", output)[1])
    assert abs(seconds - (endings.out / "processor.log").stat().st_mtime) < harness.RUN_SECONDS


def test_the_launcher_refuses_what_cannot_run(launch, scenes, tmp_path):
    foreign = bytearray(scenes.read_bytes())
    foreign[18] = 183
    (tmp_path / "arm").write_bytes(foreign)
    (tmp_path / "script").write_text("#!/bin/sh\n")
    for path, reason in ((tmp_path / "arm", "another machine"), (tmp_path / "script", "chmod +x"),
                         (tmp_path / "none", "No such file")):
        assert reason in launch("--", path).finish().expect(2).error


def test_a_program_profiles_its_own_hot_phase(boot, scenes):
    run = boot("--no-bench", "--deterministic", "--", scenes, "profiles_itself")
    logs = read_run(str(run.out))
    assert logs.value("heatmap", "hot_phase", "percent") > 85
    assert logs.value("syscalls", "close", "errors") == 1000
    assert logs.value("syscalls", "close", "calls") == 1003


def test_standard_streams_and_arguments_arrive_byte_for_byte(launch, busybox):
    data = bytes(range(256)) * 1000
    words = ["a b", "", "'\"\\$x", ">", "é", "--cpus"]
    run = launch("--no-bench", "--file", busybox, "-c", "run busybox cat", "--", busybox, "printf",
                 "[%s]", *words)
    view = memoryview(data)
    while view:
        view = view[run.process.stdin.write(view):]
    result = run.finish().expect(0)
    assert (result.out / "stdout").read_bytes() == data + "".join(f"[{w}]" for w in words).encode()
    assert "binary" in result.stderr


def test_a_deterministic_run_reads_redirected_input(launch, busybox, numbers):
    with open(numbers, "rb") as stream:
        run = launch("--no-bench", "--deterministic", "--", busybox, "wc", "-c", stdin=stream)
    assert (run.finish().expect(0).out / "stdout").read_text() == "10000\n"


def stored_pages(run):
    return int(re.search(r"^pages +(\d+)", run.ctl("--node", 1, "cat /sys/store").stdout, re.M)[1])


def wait_for_output(run, text):
    path = run.out / "stdout"
    harness.wait_until(lambda: path.exists() and text in path.read_text(), text)


def test_munmap_gives_memory_back_while_the_program_runs(launch, scenes):
    run = launch("--no-bench", "--pcache", "256K", "--", scenes, "unmaps")
    wait_for_output(run, "written")
    before = stored_pages(run)
    assert "only one can at a time" in run.ctl("run scenes").stderr
    run.type("x")
    wait_for_output(run, "unmapped")
    assert before - stored_pages(run) > 1900
    run.type("x")
    run.finish().expect(0)


def test_a_full_memory_node_is_named_and_recovers(boot, default_image):
    scan = default_image.parent / "usr/scan"
    run = boot("--no-bench", "--memory", "64M", "--file", scan, "-c", "run scan 100M 1",
               "-c", "run scan 12M 1", status=1)
    assert "/scan was ended: memory node 1 is full" in run.error
    assert "exited with status 0" in answer(run, "run scan 12M 1")


def test_a_dead_memory_node_is_named(launch, program):
    run = launch("--no-bench", "--memory-nodes", 2, "--pcache", "1M", "--append",
                 "rpc.timeout_ms=2000", "--", program("endless", "gcc", "-O2", "-static"), "crawl")
    os.kill(run.wait_for_progress().qemus()["memory2"], signal.SIGKILL)
    result = run.finish().expect(1)
    assert re.search(r"error: .*/endless.*memory node 2 is dead", result.log)
    assert "memory2 died" in result.error
    assert re.fullmatch(r"started\n\.+", (result.out / "stderr").read_text())
