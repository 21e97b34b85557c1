"""Each check of `make lint` can fail, and names the place."""

import shutil

import pytest

from trees import ROOT


@pytest.fixture
def tree(toy):
    for name in (".clang-format", ".flake8", "pyproject.toml"):
        shutil.copy(ROOT / name, toy.source)
    toy.write("arch/x86/configs/tests.config", "")
    return toy


@pytest.mark.parametrize("check, name, content", [
    ("clang-format", "mm/bad.c", "int  spaced;\n"),
    ("shellcheck", "scripts/bad", "#!/bin/sh\nrm $1\n"),
    ("flake8", "tests/bad.py", "import os\n"),
    ("gcc", "kernel/plain.c", "void no_prototype(void) {}\n"),
    ("clang", "kernel/plain.c", "#ifdef __clang__\nstatic int unused;\n#endif\n"),
    ("sparse", "kernel/plain.c", "extern void *pointer;\nvoid *pointer = 0;\n"),
])
def test_planted_fault_is_found(tree, check, name, content):
    tree.write(name, content)
    output = tree.make_fails("lint", f"ARGS={check}")
    assert name in output and f"FAILED {check}\nlint: 0 passed, 1 failed" in output


def test_layers(tree):
    for name in ("kernel/profile/private.h", "include/lego/rpc.h", "include/lego/profile.h",
                 "managers/memory/store.h"):
        tree.write(name, "")
    tree.write("mm/good.c", "#include <lego/profile.h>\n#include <stdarg.h>\n")
    tree.write("managers/memory/good.c", '#include <lego/rpc.h>\n#include "store.h"\n')
    tree.make("lint", "ARGS=layers")

    faults = {"lib/bad.c": "#include <lego/profile.h>\n",
              "mm/bad.c": '#include "../kernel/profile/private.h"\n',
              "include/lego/bad.h": "#include <lego/rpc.h>\n",
              "managers/processor/bad.c": '#include "../memory/store.h"\n'}
    for name, content in faults.items():
        tree.write(name, content)
    output = tree.make_fails("lint", "ARGS=layers")
    assert {line.split(":1: ")[0] for line in output.splitlines() if ":1: " in line} == {*faults}
