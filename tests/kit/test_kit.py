"""`make kit`: what it writes builds alone, and gives known answers on a bare riscv64 hart."""

import re
import subprocess

import pytest
from kit import known

from legoprof.logs import read_run

COMMANDS = ["echo heatmap period 100 > /prof/kpctl", "echo stacks on > /prof/kpctl",
            "echo trace on > /prof/kpctl", "spans 100", "echo trace off > /prof/kpctl",
            "echo stacks off > /prof/kpctl", "echo heatmap reset > /prof/kpctl", "split 200",
            "bench wait"]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return known.written(tmp_path_factory.mktemp("kit"))


def symbols(path, *options):
    listing = subprocess.run(["nm", *options, path], check=True, capture_output=True, text=True)
    return {line.split()[-1] for line in listing.stdout.splitlines()}


def test_the_kit_needs_only_the_twelve_names_of_the_port_to_fill_in(kit):
    known.make(kit, "CFLAGS=-O2 -fno-pie", "obj/profile.o", "obj/port.o")
    required = symbols(kit / "obj/port.o", "--defined-only", "--extern-only")
    assert len(required) == 12
    assert symbols(kit / "obj/profile.o", "--undefined-only") == {
        *required, "profile_percpu_start", "profile_percpu_end"}
    assert not [path for path in kit.rglob("*") if "asm" in path.parts or "x86" in path.parts]


@pytest.mark.parametrize("option", ["POINTS", "KERNEL_HEATMAP", "SAMPLING", "TRACE"])
def test_each_profiler_builds_alone(tmp_path, option):
    kit = known.written(tmp_path)
    config = kit / "config.h"
    others = rf"#define CONFIG_PROFILING_(?!{option} ).*\n"
    config.write_text(re.sub(others, "", config.read_text()))
    known.make(kit, "CFLAGS=-O0 -fno-pie")
    assert all(name.startswith(("port_", "profile_percpu_"))
               for name in symbols(kit / "obj/profile.o", "--undefined-only"))
    assert len({name for name in symbols(kit / "obj/profile.o")
                if re.fullmatch("(points|heatmap|stacks|trace)_profiler", name)}) == 1


def test_writing_the_kit_again_keeps_the_port(tmp_path):
    (known.written(tmp_path) / "port.c").write_text("mine")
    assert (known.written(tmp_path) / "port.c").read_text() == "mine"


@pytest.fixture(scope="module")
def riscv_log(kit):
    log = kit / "riscv64.log"
    log.write_text(known.make(kit / "ports/riscv64", "run", f"COMMANDS={';'.join(COMMANDS)}"))
    return log


def test_known_answers_on_riscv64(riscv_log):
    boot = read_run(riscv_log)
    known.check_spans(boot.table("points"), 100)
    known.check_split(boot.table("heatmap"), 0.04)
    assert boot.value("points", "example_inner", "p50") == pytest.approx(20000, rel=0.1)
    assert boot.value("points", "example_outer", "self") == pytest.approx(100 * 20000, rel=0.1)
    assert boot.value("wait", "60us", "p50") == pytest.approx(60000, rel=0.01)
    assert boot.table("trace_me").facts["taken"] == "300"
    assert boot.value("trace", "cpu0", "emitted") >= 400


def test_report_and_compare_read_it(riscv_log):
    assert "example_sixty" in known.legoprof("report", riscv_log)
    slower = riscv_log.with_name("slower.log")
    slower.write_text(re.sub(r"(?m)^(60us +)60", r"\g<1>90", riscv_log.read_text()))
    assert re.search(r"wait +60us .*\+(49|50)\.", known.legoprof("compare", riscv_log, slower))
