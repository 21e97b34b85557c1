"""A short soak passes, and one with a planted fault does not."""

import os
import re
import shlex
import subprocess

import pytest

import harness

PAGE_MARK = "0x636875726e6564"  # usr/churn.c


@pytest.fixture
def soak(tests_image, tmp_path):
    def run(*arguments, status):
        result = subprocess.run(
            [harness.LEGOPROF, "soak", "--kernel", tests_image, "--accel", "tcg", *arguments],
            cwd=tmp_path, capture_output=True, text=True, timeout=harness.BUILD_SECONDS,
            env={**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)})
        assert result.returncode == status, result.stdout + result.stderr
        return result
    return run


def test_a_short_soak_of_every_transport_passes(soak, tmp_path):
    kinds = ("loopback", "shm", "roce", "roce-faults")
    lines = soak("--only", ",".join(kinds), "--time", "4", "--seed", "22",
                 status=0).stdout.splitlines()
    assert lines[0].startswith("soak: seed 22, ") and lines[-1].startswith("soak: passed")
    for kind in kinds:
        line = next(line for line in lines if line.startswith(f"{kind} "))
        for count in ("programs", "pages checked", "tables", "controls", "reads", "trace events"):
            assert re.search(rf" [1-9]\d* {count}", line), line
    assert not list(tmp_path.glob("build/soak/*/*.log"))


def test_a_random_config_builds_and_passes(soak, tmp_path):
    """This one has a single CPU, which has drawn warnings about the arrays of CPUs."""
    result = soak("--only", "config", "--time", "1", "--seed", "600", status=0)
    assert re.search(r"config +seed 600: .* pages checked", result.stdout)
    assert "CONFIG_NR_CPUS=1\n" in (tmp_path / "build/soak/random/.config").read_text()


@pytest.mark.parametrize("kind, command, finding", [
    ("loopback", "fault leak 4096", "on processor, pages in use grew from"),
    ("shm", "on 1 fault leak 16", r"on memory1, .*slab objects grew from"),
    ("shm", f"on 1 fault flip {PAGE_MARK}", "churn: wrong data at 0x")])
def test_a_planted_fault_is_found(soak, tmp_path, kind, command, finding):
    error = soak("--only", kind, "--seed", "22", "--time", "2m", "-c", command, status=1).stderr
    assert re.search(finding, error) and f"{kind}, seed 22: " in error
    kept = tmp_path / re.search(r"are in (\S+);", error)[1]
    assert command in (kept / "commands.txt").read_text()
    assert "End of stir" in (kept / "processor.log").read_text() and (kept / "vmImage").exists()
    repeat = shlex.split(error.partition("to repeat it: ")[2])
    assert repeat[:6] == ["legoprof", "soak", "--only", kind, "--seed", "22"]
    assert repeat[-2:] == ["-c", command]


def test_every_verb_is_stirred(boot):
    listing = boot("--no-bench", "--memory-nodes", 0, "-c", "cat /prof/kpctl").log
    verbs = re.findall(r"\]   (\w+) ", listing.split("/prof/kpctl:")[1].split("Kernel Profile")[0])
    source = (harness.ROOT / "tests/kernel/stir.c").read_text()
    stirred = "|".join(re.findall(r'KPCTL\("([\w|]+)', source)).split("|")
    assert len(verbs) > 10 and not set(verbs) - set(stirred)


@pytest.mark.parametrize("arguments, complaint", [
    (("--time", "soon"), "such as 90s"), (("--time", "0"), "such as 90s"),
    (("--seed", "x"), "not a number"), (("--only", "shm,tcp"), "'tcp' is unknown")])
def test_bad_options_are_refused(soak, arguments, complaint):
    assert complaint in soak(*arguments, status=2).stderr


def test_an_image_without_the_tests_is_refused(soak, default_image):
    result = soak("--kernel", default_image, "--time", "1", status=2)
    assert "without CONFIG_KERNEL_TESTS" in result.stderr
