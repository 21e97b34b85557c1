"""The real kernel builds without a warning, and boots, with each part alone or left out."""

import json
import re

import pytest
from kconfiglib import BOOL, Kconfig

from harness import commands
from legoprof.errors import UsageError
from legoprof.logs import read_run
from trees import ROOT, Tree

# What keeps each boot benchmark short; a kernel without it refuses these words.
BRIEF = {"PROFILING_BOOT": "tlb.runs=3", "PROFILING_BOOT_RPC": "rpc.runs=20 rpc.threads=1"}

# For each option: its table, a column that the run must raise above 0, and the verbs that
# start it. An option that is not here must still boot.
PROFILERS = {
    "PROFILING_KERNEL_HEATMAP": ("heatmap", "nr", ()),
    "PROFILING_POINTS": ("points", "nr", ()),
    "PROFILING_BOOT": ("tlb_pages", "n", ()),
    "PROFILING_BOOT_RPC": ("rpc", "avg", ()),
    "PROFILING_SAMPLING": ("stacks", "nr", ("optimer all on", "opstart")),
    "PROFILING_LOCKS": ("lockstat", "acq", ("lockstat on",)),
    "PROFILING_TRACE": ("trace", "kept", ("trace all on", "opstart")),
    "PROFILING_SYSCALLS": ("syscalls", "calls", ()),
}
ON_EVERY_NODE = {"PROFILING_KERNEL_HEATMAP", "PROFILING_POINTS", "PROFILING_BOOT"}
LOAD = "load mixed 50"


def profiling_options():
    """Each switch under CONFIG_PROFILING, with those of them that it depends on or selects."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("srctree", str(ROOT))
        symbols = Kconfig("Kconfig").unique_defined_syms
    switches = {symbol.name: symbol for symbol in symbols if symbol.name.startswith("PROFILING_")
                and symbol.orig_type == BOOL and any(node.prompt for node in symbol.nodes)}

    def needs(name):
        direct = {other.name for other in switches[name].referenced} & switches.keys()
        return {name}.union(*map(needs, direct - {name}))
    return {name: needs(name) for name in switches}


OPTIONS = profiling_options()


@pytest.fixture(scope="module")
def shared_tree(tmp_path_factory):
    return Tree(ROOT, tmp_path_factory.mktemp("options"))


@pytest.fixture
def build(shared_tree):
    """All of these share one output folder, so that each builds only what differs."""
    def build(**settings):
        fragment = shared_tree.out / "test.config"
        fragment.write_text("".join(f"CONFIG_{name}={'y' if on else 'n'}\n"
                                    for name, on in settings.items()))
        shared_tree.make("WERROR=1", "defconfig", fragment, "all")
        return shared_tree
    return build


def boot_briefly(launch, tree, *more):
    words = " ".join(BRIEF[name] for name in BRIEF if name in tree.settings())
    return launch("--cpus", "2", "--append", words, *more, image=tree.image).finish().expect(0)


def recording(run, node="processor"):
    """The options that have a table in the node's log. None of those may be empty."""
    tables = read_run(run.out).nodes[node].tables
    found = {option: tables[table].column(column)
             for option, (table, column, _) in PROFILERS.items() if table in tables}
    assert all(sum(column.values()) > 0 for column in found.values()), found
    return found.keys()


def traces_of_profiling(image):
    """Symbols, source files and report titles, each of which the default image has."""
    tree = Tree(ROOT, image.parent)
    sources = [entry["output"] for entry in
               json.loads((tree.out / "compile_commands.json").read_text())]
    content = b"".join(tree.segments().values())
    return (
        [name for name in tree.symbols() if re.search("profile|heatmap|sampler|^bench_", name)],
        [name for name in sources if re.search(r"kernel/profile/|_profile\.o", name)],
        [text for text in (b"Kernel Heatmap", b"Profile Points", b"TLB Shootdown", b"RPC Profile")
         if text in content],
    )


def test_options_are_discovered():
    assert PROFILERS.keys() <= OPTIONS.keys()


@pytest.mark.parametrize("left_out, role", [("COMP_MEMORY", "processor"),
                                            ("COMP_PROCESSOR", "memory")])
def test_one_manager_alone(build, launch, left_out, role):
    tree = build(**{left_out: False})
    run = boot_briefly(launch, tree, "-c", LOAD)
    (node,) = run.logs
    assert re.search(rf"legoprof: node: \d+ {role}\n", run.log)
    assert recording(run, node) == ON_EVERY_NODE


@pytest.mark.parametrize("option", OPTIONS)
def test_one_profiling_option_alone(build, launch, option):
    tree = build(**{name: name in OPTIONS[option] for name in OPTIONS})
    expected = OPTIONS[option] & PROFILERS.keys()
    verbs = [f"echo {verb} > /prof/kpctl" for name in expected for verb in PROFILERS[name][2]]
    run = boot_briefly(launch, tree, *commands(*verbs, LOAD), "--", "scan", "1M", 1)
    assert f"CONFIG_{option}=y" in run.log
    assert recording(run) == expected
    assert expected & ON_EVERY_NODE <= recording(run, "memory1") <= expected


def test_no_profiling_leaves_nothing(build, launch, default_image):
    assert all(traces_of_profiling(default_image))
    tree = build(PROFILING=False)
    assert traces_of_profiling(tree.image) == ([], [], [])
    run = boot_briefly(launch, tree, "--", "scan", "1M", 1)
    with pytest.raises(UsageError, match="without CONFIG_PROFILING"):
        recording(run)
