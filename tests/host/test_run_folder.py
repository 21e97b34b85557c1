"""What a run folder keeps, and what a run may never overwrite."""

import signal
import time

import fake_qemu
import pytest
from harness import wait_until

IMAGE = fake_qemu.image("COMP_PROCESSOR=y COMP_MEMORY=y NR_CPUS=64 ROCE=y")


@pytest.fixture
def start(launch, tmp_path):
    (tmp_path / "kernel").write_bytes(IMAGE)

    def start(*arguments):
        return launch("--out", tmp_path / "out", *arguments, image=tmp_path / "kernel",
                      env=fake_qemu.ENVIRONMENT)
    return start


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*")
            if path.is_file()}


def test_folder_keeps_the_binaries_and_one_run_before(start, tmp_path, busybox):
    out = tmp_path / "out"
    (tmp_path / "data").write_text("not a program")
    start("--memory-nodes", 2, "--file", tmp_path / "data", "--", busybox).finish().expect(0)
    first = contents(out)
    assert contents(out / "binaries") == {".legoprof": b"", "vmImage": IMAGE,
                                          "usr/busybox": busybox.read_bytes()}

    start("--kernel", out / "binaries/vmImage").finish().expect(0)
    second = {name: data for name, data in contents(out).items() if not name.startswith(".prev")}
    assert contents(out / ".previous") == first
    assert "memory2.log" not in second and "binaries/usr/busybox" not in second

    start().finish().expect(0)
    assert contents(out / ".previous") == second


def test_run_that_left_nothing_does_not_push_out_the_one_before(start, tmp_path):
    first = contents(start().finish().expect(0).out)
    start("--append", "processor=refuse memory1=refuse").finish().expect(1)
    start().finish().expect(0)
    assert contents(tmp_path / "out/.previous") == first


@pytest.mark.parametrize("name", ["binaries/mine", ".previous", ".previous/binaries/mine"])
def test_users_own_files_are_never_taken_for_a_runs(start, tmp_path, name):
    out = tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    (out / "processor.log").write_text("old")
    before = contents(out)
    assert name.removesuffix("/mine") in start().finish().expect(2).error
    assert contents(out) == before


@pytest.mark.parametrize("name", ["out/processor.log", "out/../out/memory8.trace", "out/stdout",
                                  "out/.previous/processor.log", "link", "other.log", "kernel"])
def test_pcap_replaces_only_a_capture(start, tmp_path, name):
    start().finish().expect(0)
    (tmp_path / "link").symlink_to("out/memory2.log")
    (tmp_path / "other.log").write_text("a log of another run")
    before = contents(tmp_path)
    error = start("--transport", "roce", "--pcap", tmp_path / name).finish().expect(2).error
    assert "--pcap" in error and contents(tmp_path) == before


def test_pcap_can_be_taken_again(start, tmp_path):
    for _ in range(2):
        start("--transport", "roce", "--pcap", tmp_path / "frames").finish().expect(0)
        assert (tmp_path / "frames").stat().st_size == 24


def test_second_ctrl_c_stops_at_once(start):
    launched = start("--append", "processor=deaf memory1=hang").wait_for("] up")
    launched.wait_for("] up", "memory1").process.send_signal(signal.SIGTERM)
    wait_until(lambda: "Ctrl-C now stops at once" in launched.stderr, "the notice")
    time.sleep(0.1)  # two signals close together count as one
    launched.process.send_signal(signal.SIGINT)
    run = launched.finish()
    # Had it waited for the processor, it would have asked the memory node next.
    assert "stopped by SIGINT" in run.error and "Cut short" not in run.logs["memory1"]
