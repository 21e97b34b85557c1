"""Fragments, .config files as people keep them, and menuconfig."""

import os
import pty
import select
import signal
import subprocess
import time

import pytest

from trees import ROOT, Tree, environment

CLEAN = "CONFIG_NR_CPUS=10\n# CONFIG_PROFILING_POINTS is not set\nCONFIG_BANNER=\"café\"\n"
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no-last-newline": CLEAN.rstrip().encode(),
    "by-hand": '\n\tCONFIG_NR_CPUS = 010  # ten\n#CONFIG_PROFILING_POINTS is not set \n'
               'CONFIG_BANNER="café" # "x"\n'.encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_read_like_the_clean_one(toy, form):
    toy.write("clean.config", CLEAN)
    toy.make("clean.config")
    expected = toy.settings()
    assert expected["NR_CPUS"] == "10" and "PROFILING_POINTS" not in expected

    toy.write("saved.config", SAVED_AS[form])
    toy.make("defconfig", "saved.config")
    assert toy.settings() == expected

    toy.write(".config", SAVED_AS[form])
    assert "warning" not in toy.make("olddefconfig")
    assert (toy.settings()["NR_CPUS"], toy.settings()["BANNER"]) == ("10", '"café"')


@pytest.mark.parametrize("lines, message", [
    ("CONFIG_NR_CPU=4", "CONFIG_NR_CPU is not an option; did you mean CONFIG_NR_CPUS?"),
    ("nr_cpus=4", "nr_cpus is not an option; did you mean CONFIG_NR_CPUS?"),
    ("# CONFIG_PROFILNG is not set", "CONFIG_PROFILNG is not an option; did you mean"),
    ("CONFIG_NR_CPUS=65", "CONFIG_NR_CPUS=65 is out of range; it takes 1 to 64"),
    ("CONFIG_NR_CPUS=0", "CONFIG_NR_CPUS=0 is out of range"),
    ("CONFIG_NR_CPUS=four", "CONFIG_NR_CPUS takes a decimal number, not 'four'"),
    ("CONFIG_PROFILING=nope", "CONFIG_PROFILING takes y or n, not 'nope'"),
    ("CONFIG_BANNER=bare", "CONFIG_BANNER takes text in double quotes"),
    ("CONFIG_PROFILING_POINTS=y\nCONFIG_PROFILING=n",
     "CONFIG_PROFILING_POINTS=y has an unmet dependency; it needs CONFIG_PROFILING"),
    ("CONFIG_CLOCK=n", "CONFIG_CLOCK=n cannot hold: it is selected by CONFIG_PROFILING_POINTS"),
    ("CONFIG_HIDDEN=n", "CONFIG_HIDDEN=n cannot be set"),
    ("CONFIG_PROFILING y", "cannot read 'CONFIG_PROFILING y'"),
])
def test_bad_setting_is_named_and_changes_nothing(toy, lines, message):
    toy.make("defconfig")
    before = toy.config.read_bytes()
    toy.write("bad.config", f'CONFIG_BANNER="good"\n{lines}\n')
    assert f"error: bad.config:2: {message}" in toy.make_fails("bad.config")
    assert toy.config.read_bytes() == before


def test_what_is_no_fragment_is_refused(toy):
    assert "did you mean quiet.config?" in toy.make_fails("queit.config")
    toy.write("binary.config", b"\x7fELF\0\0")
    assert "not a text file" in toy.make_fails("binary.config")
    toy.write("huge.config", "#" * 2**21)
    assert "over 1 MiB" in toy.make_fails("huge.config")
    assert "cannot be set on the command line" in toy.make_fails("CONFIG_PROFILING=n")


@pytest.mark.parametrize("goal", ["small.cfg", "my small.txt", "Makefile", "kernel",
                                  "build/vmImage"])
def test_a_file_that_exists_is_no_goal(built, goal):
    for name in ("small.cfg", "my small.txt"):
        built.write(name, "CONFIG_NR_CPUS=2\n")
    assert f"'{goal}' is not a goal" in built.make_fails(goal)


def test_fragments_add_up_and_are_found_by_path(toy, tmp_path):
    fragment = tmp_path / "my two.config"
    fragment.write_text("CONFIG_NR_CPUS=2\n")
    toy.make(fragment, "quiet.config")
    assert toy.settings()["NR_CPUS"] == "2" and "PROFILING" not in toy.settings()


def test_old_config_keeps_its_values_and_gains_defaults(toy):
    toy.write(".config", "CONFIG_NR_CPUS=2\nCONFIG_GONE=y\nCONFIG_PROFILING_POINTS=y\n")
    output = toy.make()
    assert "ignored: CONFIG_GONE" in output and "ignored: CONFIG_PROFILING_POINTS=y" in output
    assert toy.settings() == {"NR_CPUS": "2", "BANNER": '"toy"', "HIDDEN": "y"}
    assert "CONFIG_GONE" in (toy.source / ".config.old").read_text()


def test_bad_value_in_config_stops_the_build_until_olddefconfig(toy):
    toy.write(".config", "CONFIG_NR_CPUS=640\n")
    assert "out of range" in toy.make_fails()
    assert toy.settings() == {"NR_CPUS": "640"}
    toy.make("olddefconfig")
    assert toy.settings()["NR_CPUS"] == "8"


def test_savedefconfig_is_minimal_and_gives_the_config_back(toy):
    toy.write("two.config", "CONFIG_NR_CPUS=2\n")
    toy.make("two.config", "savedefconfig")
    expected = toy.config.read_text()
    minimal = (toy.source / "defconfig").read_text()
    assert minimal == "CONFIG_NR_CPUS=2\nCONFIG_PROFILING=y\nCONFIG_PROFILING_POINTS=y\n"
    toy.write("arch/x86/configs/defconfig", minimal)
    toy.make("mrproper", "defconfig")
    assert toy.config.read_text() == expected


def test_every_shipped_fragment_applies(tmp_path):
    fragments = list(ROOT.glob("arch/x86/configs/*.config"))
    assert fragments
    for fragment in fragments:
        assert "warning" not in Tree(ROOT, tmp_path).make("defconfig", fragment.name)


def wait_for(terminal, text):
    seen = b""
    deadline = time.monotonic() + 60
    while text.encode() not in seen:
        ready, _, _ = select.select([terminal], [], [], max(0, deadline - time.monotonic()))
        assert ready, f"no {text!r} in {seen!r}"
        seen += os.read(terminal, 65536)


def test_menuconfig_switches_an_option_off(tmp_path):
    tree = Tree(ROOT, tmp_path)
    tree.make("defconfig")
    expected = tree.settings()
    del expected["PROFILING_BOOT_RPC"]

    terminal, device = pty.openpty()
    menu = subprocess.Popen(["make", *tree.options, "menuconfig"], cwd=ROOT, stdin=device,
                            stdout=device, stderr=device, start_new_session=True,
                            env=environment() | {"TERM": "vt100", "LINES": "40", "COLUMNS": "100"})
    try:
        for shown, keys in [("Lego Kernel Profiling", "/"), ("narrow", "^PROFILING_BOOT_RPC$\n"),
                            ("[Q]", "nq"), ("(Y)es", "y"), ("Configuration saved", "")]:
            wait_for(terminal, shown)
            os.write(terminal, keys.encode())
        assert menu.wait(60) == 0
    finally:
        if menu.poll() is None:
            os.killpg(menu.pid, signal.SIGKILL)
            menu.wait()
        os.close(terminal)
        os.close(device)
    assert tree.settings() == expected


def test_menuconfig_without_a_terminal(toy):
    assert "menuconfig needs a terminal" in toy.make_fails("menuconfig")
