"""An error about something that is configured off names its option."""

import re
import subprocess

import pytest

import harness

OFF = ("BOOT_RPC", "KERNEL_HEATMAP", "SAMPLING", "LOCKS", "TRACE")
COMMANDS = {
    "bench rpc": "CONFIG_PROFILING_BOOT_RPC",
    "cat /prof/heatmap/memcpy": "CONFIG_PROFILING_KERNEL_HEATMAP",
    "ls /prof/stacks": "CONFIG_PROFILING_SAMPLING",
    "echo lockstat on > /prof/kpctl": "CONFIG_PROFILING_LOCKS",
    "set trace.drain_ms=5": "CONFIG_PROFILING_TRACE",
    "load duty": "either CONFIG_PROFILING_KERNEL_HEATMAP or CONFIG_PROFILING_SAMPLING",
    "test": "CONFIG_KERNEL_TESTS",
    "run busybox cat /prof/lockstat": "CONFIG_PROFILING_LOCKS",
}
# How to find the names in what each command lists, and how to use one.
LISTINGS = {"help": (r"\]   (\w+) ", "{}"), "ls": (r"\] (/\S+) ", "cat {}"),
            "set": (r"\]   ([\w.]+)=", "set {}=1")}


def answer(run, command):
    return run.log.split(f"lego> {command}\n")[1].split("lego> ")[0]


def legoprof_error(*words):
    result = subprocess.run([harness.LEGOPROF, *words], capture_output=True, text=True,
                            timeout=harness.RUN_SECONDS)
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.fixture
def few(boot, build_image, busybox):
    return boot("--no-bench", "--deterministic", "--file", busybox,
                *harness.commands(*COMMANDS, "bench rcp"), status=1,
                image=build_image(*(f"CONFIG_PROFILING_{name}=n" for name in OFF)))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_console_names_the_option(few, command):
    assert f"turn on {COMMANDS[command]}, and rebuild" in answer(few, command)


def test_a_misspelling_blames_no_option(few):
    assert "unknown benchmark 'rcp'" in answer(few, "bench rcp")


@pytest.mark.parametrize("words, option", [
    (("trace",), "TRACE"), (("lockstat",), "LOCKS"), (("contention",), "LOCKS"),
    (("export", "--format", "folded", "-o", "-"), "SAMPLING"),
    (("report", "--table", "heatmap*"), "KERNEL_HEATMAP"),
])
def test_host_commands_name_the_option(few, words, option):
    assert f"without CONFIG_PROFILING_{option};" in legoprof_error(*words, few.out)


def test_all_that_profiling_brings_is_known_to_a_kernel_without_it(boot, build_image):
    image = build_image("noprofiling.config")
    full, bare = (boot("--no-bench", "--deterministic", *harness.commands(*LISTINGS), image=each)
                  for each in (None, image))

    def names(run, listing):
        return set(re.findall(LISTINGS[listing][0], answer(run, listing)))

    commands = [form.format(name) for listing, (_, form) in LISTINGS.items()
                for name in sorted(names(full, listing) - names(bare, listing))]
    assert len(commands) > 30
    run = boot("--no-bench", "--deterministic", *harness.commands(*commands), image=image, status=1)
    assert [each for each in commands if "turn on CONFIG_PROFILING" not in answer(run, each)] == []
    assert "without CONFIG_PROFILING;" in legoprof_error("report", bare.out)
