"""The layers of the C code. Documentation/architecture.md describes them.

A file's folder gives its layer. A public header, in include/lego/, has the layer of the highest
file that defines what it declares, so it needs no entry here and cannot hide a dependency.
"""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import sources

# The first pattern that matches gives a file's layer.
LAYERS = (
    (0, ("lib/*", "include/lib/*")),
    (1, ("arch/*",)),
    (2, ("kernel/load/load.c",)),  # it runs workloads, wherever they are defined
    (4, ("managers/*", "kernel/load/*")),
    (3, ("kernel/profile/*", "kernel/bench/*", "net/*", "drivers/*")),
    (2, ("kernel/*", "mm/*")),
    (5, ("init/*",)),
    (6, ("tests/*", "tools/*", "usr/*")),
)
LOWEST_PUBLIC, HIGHEST_KERNEL = 1, 5

# Every include that may point up: these public headers, from these files.
UPCALLS = (
    # Probes stand in the code that they measure. Without their option they compile to nothing.
    ("profile.h profile_point.h trace.h trace_ring.h lock_probe.h cpu_time.h steal.h",
     ("arch/*", "kernel/*", "mm/*", "include/lego/*")),
    # A profiler asks about the program that it has interrupted. Without a processor: stubs.
    ("user.h", ("kernel/profile/*",)),
    # The architecture's code reports, tells the time, locks, and knows its CPUs and its settings.
    ("panic.h printk.h output.h clock.h preempt.h spinlock.h spin_wait.h smp.h node.h param.h "
     "patience.h",
     ("arch/*",)),
    # It also makes page tables and first threads, and walks threads' stacks.
    ("mm.h", ("arch/x86/mm/*", "arch/x86/kernel/smpboot.c")),
    ("sched.h", ("arch/x86/kernel/smpboot.c", "arch/x86/kernel/backtrace.c")),
    ("symbols.h", ("arch/x86/kernel/backtrace.c",)),
    # The NMI's entry offers each NMI to these, as it does to a panic.
    ("watchdog.h", ("arch/x86/kernel/traps.c",)),
    ("cut_short.h", ("arch/x86/kernel/traps.c", "arch/x86/kernel/nmi_hpet.c")),
)
# A Linux program has lib/ and its own folder, and what it shares with the kernel on purpose.
PROGRAMS = ("tools/*", "usr/*")
SHARED_WITH_PROGRAMS = ("managers/memory/store.h",)

PUBLIC = Path("include/lego")
SEARCH_PATH = (Path("include"), Path("arch/x86/include"))
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
COMMENT = re.compile(r"/\*.*?\*/", re.S)
# What starts in the first column, up to its body, its value or its end.
TOP_LEVEL = re.compile(r"^[A-Za-z_][^;{=#]*[;{=]", re.M)
ATTRIBUTE = re.compile(r"\b__(?:printf|aligned|section)\([^()]*\)")
PER_CPU = re.compile(r"(DECLARE|DEFINE)_PER_CPU\(.*, *(\w+)")
NAME = re.compile(r"\(\*(\w+)\)\(|(\w+)(?:[(\[,;]| =)")


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch(str(path), pattern) for pattern in patterns)


def _folder_layer(path: Path) -> int | None:
    return next((layer for layer, patterns in LAYERS if _matches(path, patterns)), None)


def _names(path: Path, defined: bool) -> Iterator[str]:
    """The functions and variables that the file offers to others, or those that it declares."""
    for text in TOP_LEVEL.findall(COMMENT.sub("", path.read_text(errors="replace"))):
        if re.search(r"\b(static|typedef)\b", text):
            continue
        if per_cpu := PER_CPU.match(text):
            if (per_cpu[1] == "DEFINE") == defined:
                yield per_cpu[2]
        elif name := NAME.search(ATTRIBUTE.sub("", text)):
            is_prototype = name[0].endswith("(") and not name[1] and text.endswith(";")
            if (is_prototype or text.startswith("extern ")) != defined:
                yield name[1] or name[2]


@cache
def _definitions() -> dict[str, int]:
    found: dict[str, int] = {}
    for path in sources.with_suffix(".c"):
        if (layer := _folder_layer(path)) is not None and layer <= HIGHEST_KERNEL:
            for name in _names(path, defined=True):
                found[name] = max(found.get(name, 0), layer)
    return found


@cache
def layer_of(path: Path) -> int | None:
    if PUBLIC not in path.parents:
        return _folder_layer(path)
    layers = [_definitions()[name] for name in _names(path, defined=False)
              if name in _definitions()]
    # One that is all macros and inline functions stands with the headers that it needs.
    layers = layers or [layer_of(header) or 0 for _, header in _includes(path)
                        if path not in _reached(header)]
    return max([LOWEST_PUBLIC, *layers])


@cache
def _includes(path: Path) -> list[tuple[int, Path]]:
    """Each of the project's files that this one includes, with the line."""
    found = []
    for number, line in enumerate(path.read_text(errors="replace").split("\n"), 1):
        if match := INCLUDE.match(line):
            folders = (path.parent, *SEARCH_PATH) if match[1] == '"' else SEARCH_PATH
            files = [folder / match[2] for folder in folders if (folder / match[2]).is_file()]
            found += [(number, Path(os.path.relpath(file))) for file in files[:1]]
    return found


@cache
def _reached(header: Path) -> list[Path]:
    """The header, and all that comes in with it."""
    found = [header]
    for each in found:
        found += [other for _, other in _includes(each) if other not in found]
    return found


def _may_call_up(path: Path, header: Path) -> bool:
    return header.parent == PUBLIC and any(
        header.name in names.split() and _matches(path, users) for names, users in UPCALLS)


def _manager_of(path: Path) -> str | None:
    return path.parts[1] if path.parts[0] == "managers" and len(path.parts) > 2 else None


def _fault(path: Path, own: int, header: Path) -> str | None:
    if _manager_of(path) and _manager_of(header) not in (None, _manager_of(path)):
        return f"includes {header}; managers share only wire formats"
    if _matches(path, PROGRAMS):
        if layer_of(header) == 0 or header.parent == path.parent \
                or _matches(header, SHARED_WITH_PROGRAMS):
            return None
        return f"includes {header}; a Linux program has only lib/ and its own folder"
    # An upcall must not bring in more than it is allowed itself.
    for other in _reached(header) if _may_call_up(path, header) else [header]:
        if (layer := layer_of(other) or 0) > own and not _may_call_up(path, other):
            through = f", through {header.name}" * (other != header)
            return f"layer {own} includes {other}, of layer {layer}{through}"
    return None


def faults() -> Iterator[str]:
    for path in sources.with_suffix(".c", ".h", ".S", ".inc"):
        if (own := layer_of(path)) is None:
            yield f"{path}: is in no layer; add it to LAYERS in scripts/checks/c_layers.py"
            continue
        for number, header in _includes(path):
            if fault := _fault(path, own, header):
                yield f"{path}:{number}: {fault}"
