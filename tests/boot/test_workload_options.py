"""Workloads and inject.* are in the default image, and absent from one without their options."""

import re
import subprocess

import pytest

import harness

# A symbol from each file, or each parameter.
SYMBOLS = ("load_run", "load_mixed", "load_split", "load_lock_duel", "load_irqs_off", "load_events",
           "inject_tlb_flush_ns", "inject_rpc_handler_ns", "inject_pcache_lock_ns",
           "link_inject_send", "link_faults_pass")
COMMANDS = {"load mixed 1": "WORKLOADS", "set load.events_per_s=5000": "WORKLOADS",
            **dict.fromkeys((f"set inject.{name}=1" for name in (
                "tlb_flush_ns", "rpc_handler_ns", "pcache_lock_ns", "link_drop")),
                "FAULT_INJECTION")}


@pytest.fixture
def lean_image(build_image):
    return build_image("CONFIG_WORKLOADS=n", "CONFIG_FAULT_INJECTION=n")


def symbols(image):
    return set(subprocess.run(["nm", "-j", image], capture_output=True, text=True, check=True,
                              timeout=harness.RUN_SECONDS).stdout.split())


def test_their_symbols_go_with_the_options(default_image, lean_image):
    assert symbols(default_image) >= {*SYMBOLS}
    assert [name for name in symbols(lean_image)
            if name in SYMBOLS or re.search("inject|workload", name)] == []


def test_the_error_names_the_option(boot, lean_image):
    run = boot("--no-bench", "--deterministic", *harness.commands(*COMMANDS), status=1,
               image=lean_image)
    assert re.findall(r"turn on CONFIG_(\w+), and rebuild", run.log) == [*COMMANDS.values()]
