"""Before 7.2, QEMU's multi-threaded TCG can corrupt a program's memory."""

import fake_qemu
import pytest


@pytest.fixture
def start(launch, tmp_path):
    (tmp_path / "kernel").write_bytes(fake_qemu.image())

    def start(version, *arguments):
        return launch(*arguments, image=tmp_path / "kernel",
                      env={**fake_qemu.ENVIRONMENT, "FAKE_VERSION": version}).finish()
    return start


@pytest.mark.parametrize("version, option", [("6.2.0", "--"), ("7.1.94", "--file")])
def test_a_program_on_several_cpus_is_refused_with_the_way_out(start, busybox, version, option):
    boot = start(version, option, busybox).expect(1)
    assert f"QEMU {version} can corrupt" in boot.error and "--cpus 1" in boot.error
    assert not boot.out.exists()


@pytest.mark.parametrize("version, options", [
    ("6.2.0", ("--cpus", 1)), ("6.2.0", ("--deterministic",)), ("7.2.0", ()), ("10.0.2", ())])
def test_what_is_safe_runs(start, busybox, version, options):
    start(version, *options, "--file", busybox).expect(0)


def test_the_benchmarks_need_no_newer_qemu(start):
    start("6.2.0").expect(0)
