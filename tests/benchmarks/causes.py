"""Whether `make compare` names the right line, for planted instructions and for harmless edits.

Each edit is made in a clone of this tree's last commit, and compared by the default command.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from legoprof import layout
from legoprof.bench.frame import Bench, Figure

_PLANT = '\tasm volatile("nop; nop; nop; nop; nop");\n'
_PCACHE = "managers/processor/pcache"
_PLACES = {
    "net/rpc_client.c": ("begin", "submit", "wait", "end"),
    "net/rpc_core.h": ("rpc_take_slot",),
    "net/rpc_server.c": ("serve_slot", "run_handler"),
    "arch/x86/mm/tlb.c": ("flush_here", "flush_on_request", "shoot_down"),
    "kernel/smp.c": ("cross_call_interrupt",),
    "managers/processor/mm/fault.c": ("serve_fault",),
    f"{_PCACHE}/fault.c": ("pcache_fault",),
    f"{_PCACHE}/fill.h": ("claim_line", "map_line"),
    f"{_PCACHE}/evict.c": ("write_back_start",),
    f"{_PCACHE}/backing.c": ("backing_finish",),
    "managers/memory/store.c": ("find_page", "store_read_page", "store_write_page"),
}
_EDITED = "net/rpc_client.c"
_HARMLESS = {
    "a comment": (r"\nstatic struct rpc_link links", r"\n/* One for each\n * memory node. */\g<0>"),
    "an unused function": (r"\nvoid rpc_declare_dead",
                           r"\nstatic __used int unused(int x)\n{\n\treturn 3 * x;\n}\n\g<0>"),
    "two swapped functions": (r"(\nvoid rpc_submit\(.*?\n}\n)(\nint rpc_wait\(.*?\n}\n)", r"\2\1"),
}
_SECONDS = 900


def _compare(tree: Path, file: str, pattern: str, replacement: str) -> tuple[Any, str, float]:
    """The comparison, the edited text, and the seconds that it took."""
    path = tree / file
    before = path.read_text()
    after, count = re.subn(pattern, replacement, before, count=1, flags=re.S)
    assert count, f"{file} has no {pattern}"
    path.write_text(after)
    start = time.monotonic()
    result = subprocess.run([sys.executable, tree / "tools/legoprof/__main__.py", "compare-builds",
                             "--base", "HEAD", "--format", "json"], capture_output=True, check=True,
                            timeout=_SECONDS)
    seconds = time.monotonic() - start
    path.write_text(before)
    return json.loads(result.stdout), after, seconds


def _disassembled(tree: Path, place: str) -> set[int]:
    """The instructions of each copy of that line. The compiler may add padding to the five."""
    listing = subprocess.run(["objdump", "-dl", "--no-show-raw-insn",
                              tree / "build/compare/latest/b/001/binaries/vmImage"],
                             capture_output=True, text=True, check=True, timeout=_SECONDS).stdout
    copies = re.findall(rf"{re.escape(place)}\n((?:ffff.*\n)+)", listing)
    return {copy.count("\n") for copy in copies}


def _plant(tree: Path, file: str, function: str) -> tuple[str, float]:
    """What is wrong with the answer, if anything is."""
    comparison, text, seconds = _compare(tree, file, rf"\n\w[^\n;=]*\b{function}\([^;{{]*\)\n{{\n",
                                         rf"\g<0>{_PLANT}")
    line = text[:text.index(_PLANT)].count("\n") + 1
    causes = [cause for finding in comparison["findings"] for cause in finding["causes"]]
    counts = _disassembled(tree, f"{file}:{line}")
    if len(comparison["findings"]) != 1 or len(causes) != 1:
        return f"{function}: {len(comparison['findings'])} findings, {len(causes)} causes", seconds
    cause = causes[0]
    is_right = ((cause["function"].partition("@")[0], cause["file"], cause["line"])
                == (function, file, line) and min(counts) <= cause["instructions"] <= max(counts))
    return "" if is_right else f"{function}: {cause}", seconds


def measure(bench: Bench) -> Iterator[Figure]:
    tree = bench.scratch / "tree"
    subprocess.run(["git", "clone", "--quiet", layout.source_tree("this group"), tree], check=True,
                   timeout=_SECONDS)
    for name, edit in _HARMLESS.items():
        comparison, _, _ = _compare(tree, _EDITED, *edit)
        yield Figure(f"{name}: findings", len(comparison["findings"]), "", at_most=0)
    places = [(file, function) for file, functions in _PLACES.items() for function in functions]
    faults, seconds = zip(*(_plant(tree, *place) for place in places[::7 if bench.quick else 1]))
    yield Figure(f"five instructions: the only cause, of {len(faults)}", faults.count(""), "",
                 at_least=len(faults), detail="; ".join(filter(None, faults)))
    yield Figure("make compare, with the base built", statistics.median(seconds), "s", at_most=20,
                 detail=f"{min(seconds):.1f} to {max(seconds):.1f} s")
