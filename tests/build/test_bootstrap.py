"""scripts/bootstrap and .ci/run, on a PATH where apt, sudo and make are mocks that only log."""

import shutil
import subprocess

import pytest

from trees import ROOT

MOCKS = {
    "dpkg-query": 'for p; do :; done; case " $MISSING " in *" $p "*) exit 1;; esac; '
                  'printf "install ok installed"',
    "apt-get": 'echo "apt-get $*" >>"$LOG"; case "$*" in *"$APT_FAILS"*) exit 100;; esac',
    "sudo": 'echo sudo >>"$LOG"; exec "$@"',
    "id": 'echo "$USER_ID"',
    "make": '{ printf make; printf " <%s>" "$@"; echo " in $PWD"; } >>"$LOG"\n'
            'case $1 in lint) eval "$LINT";; test-all) eval "$REST";; *) eval "$TEST";; esac',
}
REAL = ("awk", "cat", "dirname", "env", "grep", "mktemp", "readlink", "rm", "sort", "tr", "xargs",
        "echo")


@pytest.fixture
def run(tmp_path):
    """Returns (status, output, calls to the mocks)."""
    def run(script, *words, without=(), **variables):
        for name in REAL:
            (tmp_path / name).symlink_to(shutil.which(name))
        for name in MOCKS.keys() - without:
            (tmp_path / name).write_text(f"#!/bin/sh\n{MOCKS[name]}\n")
            (tmp_path / name).chmod(0o755)
        log = tmp_path / "log"
        log.touch()
        result = subprocess.run(
            [ROOT / script, *words], cwd=tmp_path, text=True, timeout=60, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, env={"PATH": str(tmp_path), "LOG": str(log), "USER_ID": "0",
                                           "APT_FAILS": "never", **variables})
        return result.returncode, result.stdout, log.read_text().splitlines()
    return run


def test_nothing_missing_goes_straight_to_make(run):
    assert run("scripts/bootstrap", "run", "ARGS=--cpus 2", TEST="exit 7") == (
        7, "", [f"make <run> <ARGS=--cpus 2> in {ROOT}"])


def test_installs_only_what_the_goal_lacks(run):
    status, output, calls = run("scripts/bootstrap", "run", MISSING="qemu-system-x86 libcmocka-dev")
    assert (status, output) == (0, "bootstrap: installing qemu-system-x86\n")
    assert [call.split()[-1] for call in calls[:2]] == ["update", "qemu-system-x86"]
    assert calls[2:] == [f"make <run> in {ROOT}"]


def test_ordinary_user_goes_through_sudo_but_not_for_make(run):
    _, _, calls = run("scripts/bootstrap", "test", MISSING="libcmocka-dev", USER_ID="1000")
    assert [call.split()[0] for call in calls] == ["sudo", "apt-get", "sudo", "apt-get", "make"]


@pytest.mark.parametrize("words, installed", [
    (["test"], ""), (["test-all"], "tshark"), (["test", "ARGS=-k roce"], "tshark")])
def test_only_the_quick_tests_do_without_the_large_packages(run, words, installed):
    _, output, _ = run("scripts/bootstrap", *words, MISSING="tshark")
    assert output.removeprefix("bootstrap: installing ").strip() == installed


def test_no_sudo(run):
    status, output, calls = run("scripts/bootstrap", "build", without=["sudo"], MISSING="gcc",
                                USER_ID="1000")
    assert (status, calls) == (1, [])
    assert "as root, run: apt-get install gcc" in output


def test_another_system_gets_the_list(run):
    status, output, calls = run("scripts/bootstrap", "run", without=["apt-get", "dpkg-query"])
    assert (status, calls) == (1, [])
    assert "not Debian or Ubuntu" in output and "python3-xopen qemu-system-x86" in output


def test_failed_installation_stops(run):
    status, output, calls = run("scripts/bootstrap", "run", MISSING="gcc", APT_FAILS="install")
    assert status == 1 and "the installation failed" in output
    assert not calls[-1].startswith("make")


def test_failed_update_does_not_stop(run):
    status, output, calls = run("scripts/bootstrap", "build", MISSING="gcc", APT_FAILS="update")
    assert status == 0 and "update failed" in output
    assert calls[-1].startswith("make <all>")


@pytest.mark.parametrize("words", [[], ["rnu"], ["O=out"]])
def test_bad_usage(run, words):
    status, output, calls = run("scripts/bootstrap", *words)
    assert (status, calls) == (2, []) and "scripts/bootstrap" in output


def tally(counts, status):
    return f'echo {counts} >>"$CHECK_TALLY"; exit {status}'


@pytest.mark.parametrize("variables, status, last_line", [
    ({"LINT": tally("8 0 0", 0), "TEST": tally("90 0 0", 0)}, 0, "98 passed, 0 failed"),
    ({"LINT": tally("6 2 0", 2), "TEST": tally("90 0 1", 0)}, 1, "96 passed, 2 failed, 1 skipped"),
    ({"LINT": tally("8 0 0", 0), "TEST": "exit 2"}, 1, "8 passed, 1 failed"),
    ({"TEST": tally("9 1 0", 2), "REST": tally("70 0 0", 0)}, 1, "79 passed, 1 failed"),
    ({"TEST": tally("9 0 0", 0), "REST": tally("70 2 0", 2)}, 1, "79 passed, 2 failed"),
    ({"MISSING": "gcc", "APT_FAILS": "install"}, 1, "0 passed, 1 failed"),
])
def test_ci_counts_everything(run, variables, status, last_line):
    result = run(".ci/run", **variables)
    assert (result[0], result[1].splitlines()[-1]) == (status, last_line)
