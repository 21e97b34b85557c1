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


def check_layers(tree, good, bad):
    """The tree passes with the `good` files; then each of the `bad` ones must be named."""
    for name, content in good.items():
        tree.write(name, content)
    tree.make("lint", "ARGS=layers")
    for name, content in bad.items():
        tree.write(name, content)
    output = tree.make_fails("lint", "ARGS=layers")
    assert {line.split(":1: ")[0] for line in output.splitlines() if ":1: " in line} == {*bad}
    return output


def test_includes_point_down(tree):
    output = check_layers(tree, {
        "kernel/profile/private.h": "", "managers/memory/store.h": "",
        "include/lego/drivers/card.h": "", "include/lego/rpc/wire.h": "",
        "include/lego/user.h": "", "include/lego/profile.h": "", "include/lego/mutex.h": "",
        "include/lego/panic.h": "#include <lego/mutex.h>\n",
        "net/good.c": "#include <lego/drivers/card.h>\n",
        "mm/good.c": "#include <lego/profile.h>\n#include <lego/mutex.h>\n#include <stdarg.h>\n",
        "managers/memory/good.c": '#include <lego/user.h>\n#include "store.h"\n',
        "tools/some/good.c": "#include <lego/rpc/wire.h>\n",
    }, {
        "lib/bad.c": "#include <lego/profile.h>\n",
        "arch/x86/bad.c": "#include <lego/mutex.h>\n",
        "arch/x86/through.c": "#include <lego/panic.h>\n",
        "mm/bad.c": '#include "../kernel/profile/private.h"\n',
        "kernel/bad.c": "#include <lego/drivers/card.h>\n",
        "net/bad.c": "#include <lego/user.h>\n",
        "net/roce/protocol/bad.c": "#include <lego/mutex.h>\n",
        "include/lego/bad.h": "#include <lego/drivers/card.h>\n",
        "managers/processor/bad.c": '#include "../memory/store.h"\n',
        "tools/some/bad.c": "#include <lego/mutex.h>\n"})
    assert "layer 1 includes include/lego/mutex.h, of layer 2, through panic.h" in output


def test_imports_point_down(tree):
    check_layers(tree, {
        "tools/legoprof/report/good.py": "from legoprof import errors, logs\nfrom . import page\n",
        "tools/legoprof/novel/good.py": "import os, legoprof.compare.judge\n",
    }, {
        "tools/legoprof/logs/bad.py": "from legoprof.report import page\n",
        "tools/legoprof/logs/relative.py": "from ..commands import run\n",
        "tools/legoprof/export/beside.py": "import legoprof.compare\n",
        "tools/legoprof/cluster/late.py": "def f(): from legoprof import novel\n"})
