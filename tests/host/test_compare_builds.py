"""`legoprof compare-builds` up to its first boot, on a toy tree. tests/boot has the real one."""

import argparse
import fcntl
import os
import subprocess

import fake_qemu
import pytest
from made_logs import legoprof

from legoprof.cluster import image
from legoprof.commands import run
from legoprof.compare import builds, folder, workload

MAKEFILE = """\
defconfig:
\techo default > $(O)/.config
%.config: FORCE
\tcat '$@' >> $(O)/.config
all:
\t@! grep error: Kconfig
\t(cat Kconfig $(O)/.config; echo $$BUILD_REVISION) > $(O)/vmImage
FORCE:
"""


@pytest.fixture
def tree(tmp_path):
    """Two commits, an edit that is not committed, a .config and a fragment."""
    tree = tmp_path / "my tree"
    tree.mkdir()
    (tree / "Makefile").write_text(MAKEFILE)
    git = ["git", "-C", tree, "-c", "user.name=t", "-c", "user.email=t@example.org",
           "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "-q"], check=True)
    for text in ("first", "second"):
        (tree / "Kconfig").write_text(f"{text}\n")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", text], check=True)
    for name, text in (("Kconfig", "edited"), (".config", "mine"), ("small.config", "small")):
        (tree / name).write_text(f"{text}\n")
    return tree


def snapshot(tree):
    return {path: path.stat().st_mtime_ns for path in tree.rglob("*")}


def test_each_side_gets_its_source_and_config_and_the_tree_is_untouched(tree, tmp_path):
    def built(name, config=tree / ".config"):
        recipe = builds.resolve(name, tree)
        return builds.build(recipe, tree, config, tmp_path / "side").read_text().split()

    before = snapshot(tree)
    assert built("HEAD~") == ["first", "mine", builds.resolve("HEAD~", tree).commit[:12]]
    assert built("HEAD")[:2] == ["second", "mine"]
    assert built("small.config") == ["edited", "mine", "small"]
    assert built(None) == ["edited", "mine"]
    assert built(None, tree / "absent") == ["edited", "default"]
    assert snapshot(tree) == before


@pytest.fixture
def command(tree, tmp_path):
    return lambda *more: legoprof("compare-builds", "--source", tree, "--out", tmp_path / "out",
                                  "--deterministic", *more)


@pytest.mark.parametrize("arguments, message", [
    (["--base", "mian"], "neither a revision"), (["--base=--all"], "neither a revision"),
    (["--base", "big.config"], "no config big.config"),
    (["--base", "HEAD", "--machine", "legos"], "legos"),
    (["--base", "HEAD", "--timed"], "drop one of them"),
    (["--base", "HEAD", "--boots", "0"], "give 1 to 200"),
    (["--base", "HEAD", "-o", "no/such/x.html"], "no folder no/such"),
    (["--base", "HEAD", "--", "--cpu", "2"], "legoprof run --help"),
    (["--base", "HEAD", "--", "--interactive"], "cannot be passed")])
def test_bad_usage_is_refused_before_any_build(command, tmp_path, arguments, message):
    result = command(*arguments)
    assert result.status == 2 and message in result.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("options, status", [([], 1), (["--check"], 2), (["--bisect"], 125)])
def test_a_side_that_does_not_build(command, tree, options, status):
    (tree / "Kconfig").write_text("rpc.c:7: error: no such thing\n")
    result = command("--base", "HEAD", *options)
    assert result.status == status
    assert "working tree does not build: rpc.c:7: error: no such thing" in result.err


def test_a_folder_that_is_not_ours_or_is_busy_is_left_alone(command, tmp_path):
    precious = tmp_path / "out/build-a/precious"
    precious.mkdir(parents=True)
    assert "not from a comparison" in command("--base", "HEAD").err
    with open(tmp_path / "out/.legoprof-compare", "w") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        assert "another comparison" in command("--base", "HEAD").err
    assert precious.exists()


def test_only_the_last_experiments_and_what_the_user_touched_are_kept(tmp_path):
    for name in ("20200101-000000/notes.txt", "baseline/a", "20200101-000001/processor.log"):
        (tmp_path / name).mkdir(parents=True)
    theirs = set(tmp_path.iterdir())
    made = []
    for number in range(folder.KEPT_EXPERIMENTS + 3):
        made.append(folder.new_experiment(tmp_path))
        (made[-1] / "a").mkdir()
        os.utime(made[-1], (number, number))
    assert set(tmp_path.iterdir()) == {*theirs, *made[3:], tmp_path / "latest"}
    assert (tmp_path / "latest").resolve() == made[-1]


def test_the_boots_of_a_side_share_one_copy_of_the_kernel(tmp_path):
    for boot, program in (("001", "one"), ("002", "two")):
        (tmp_path / boot / "binaries").mkdir(parents=True)
        (tmp_path / boot / "binaries/vmImage").write_text("kernel")
        (tmp_path / boot / "binaries/prog").write_text(program)
        folder.share_images(tmp_path / "001", tmp_path / boot)
    assert (tmp_path / "002/binaries/vmImage").samefile(tmp_path / "001/binaries/vmImage")
    assert (tmp_path / "002/binaries/prog").read_text() == "two"


@pytest.mark.parametrize("words, config, mode", [
    ([], "COMP_MEMORY=y", "write"), (["--no-bench", "--cpus", "2"], "COMP_MEMORY=y", "write"),
    (["--pcache", "64M"], "COMP_MEMORY=y", "cold"),
    ([], "COMP_MEMORY=y PCACHE_SIZE_KB=16384", "cold"), ([], "COMP_MEMORY=n", None),
    (["-c", "bench rpc"], "COMP_MEMORY=y", None), (["--", "./mine"], "COMP_MEMORY=y", None),
    (["--memory-nodes", "0"], "COMP_MEMORY=y", None)])
def test_a_program_that_misses_runs_unless_other_work_is_named(tmp_path, words, config, mode):
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    (tmp_path / "vmImage").write_bytes(fake_qemu.image(f"COMP_PROCESSOR=y {config}"))
    kernels = [image.load(tmp_path / "vmImage")] * 2
    found = workload.with_default_work(words, parser.parse_args(words), kernels, simulated=False)
    assert found[len(words):][-1:] == [mode] * bool(mode)


def test_a_base_that_does_not_build_stops_a_bisection(command, tree):
    (tree / "Kconfig").write_text("error: broken\n")
    assert command("--base", "small.config", "--bisect").status == 128
