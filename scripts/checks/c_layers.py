"""The layers of the C code, by path. Documentation/architecture.md describes them."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import sources

PUBLIC = "include/lego/"


def _public(names: str) -> tuple[str, ...]:
    return tuple(PUBLIC + name for name in names.split())


PROBES = "profile.h profile_point.h profile/* trace.h lock_probe.h cpu_time.h steal.h"

# The first pattern that matches gives a file's layer.
LAYERS = (
    # Portable code, which the host compiles too.
    (0, ("lib/*", "include/lib/*", *_public("rpc/* registry.h kconfig.h"), "net/rpc_echo.c",
         "net/roce/protocol/*", "arch/x86/lib/*",
         *(f"arch/x86/include/asm/{name}.h" for name in ("acpi_tables", "calibrate", "layout")))),
    (1, ("arch/*", *_public("backtrace.h"))),
    (4, ("managers/*", "kernel/load/*", *_public("user.h load.h"))),
    (3, ("kernel/profile/*", "kernel/bench/*", "net/*", "drivers/*",
         *_public(f"{PROBES} drivers/* rpc.h rpc_transport.h bench*.h kpctl.h trace_cluster.h "
                  "function_probe.h"))),
    (2, ("kernel/*", "mm/*", "include/lego/*")),
    (5, ("init/*",)),
    (6, ("kit/*", "tests/*", "tools/*", "usr/*")),
)

# Every include that may point up: these public headers, from these files.
UPCALLS = (
    # Probes stand in the code that they measure. Without their option they compile to nothing.
    (PROBES, ("arch/*", "kernel/*", "mm/*", "include/lego/*")),
    # A profiler asks about the program that it has interrupted. Without a processor: stubs.
    ("user.h", ("kernel/profile/*",)),
    # The architecture's code reports, tells the time, locks, and knows its CPUs and its settings.
    ("panic.h printk.h output.h clock.h preempt.h spinlock.h spin_wait.h smp.h node.h param.h "
     "timeout.h inject.h",
     ("arch/*",)),
    # It also makes page tables and first threads, and walks threads' stacks.
    ("mm.h", ("arch/x86/mm/*", "arch/x86/kernel/smpboot.c")),
    ("sched.h", ("arch/x86/kernel/smpboot.c", "arch/x86/kernel/backtrace.c")),
    ("symbols.h", ("arch/x86/kernel/backtrace.c",)),
    # It describes the kernel to the exact profile.
    ("sched.h symbols.h", ("arch/x86/sim/exact.c",)),
    # The NMI's entry offers each NMI to these, as it does to a panic.
    ("watchdog.h", ("arch/x86/kernel/traps.c",)),
    ("cut_short.h", ("arch/x86/kernel/traps.c", "arch/x86/kernel/nmi_hpet.c")),
)
# A Linux program has layer 0 and its own folder, and what it shares with the kernel on purpose.
PROGRAMS = ("tools/*", "usr/*")
SHARED_WITH_PROGRAMS = ("managers/memory/store.h", "managers/processor/pcache/model.h",
                        *_public("files.h profile.h report.h"))

SEARCH_PATH = (Path("include"), Path("arch/x86/include"))
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch(str(path), pattern) for pattern in patterns)


def layer_of(path: Path) -> int | None:
    return next((layer for layer, patterns in LAYERS if _matches(path, patterns)), None)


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
    return any(_matches(header, _public(names)) and _matches(path, users)
               for names, users in UPCALLS)


def _manager_of(path: Path) -> str | None:
    return path.parts[1] if path.parts[0] == "managers" and len(path.parts) > 2 else None


def _fault(path: Path, own: int, header: Path) -> str | None:
    if _manager_of(path) and _manager_of(header) not in (None, _manager_of(path)):
        return f"includes {header}; managers share only wire formats"
    if _matches(path, PROGRAMS):
        if layer_of(header) == 0 or header.parent == path.parent \
                or _matches(header, SHARED_WITH_PROGRAMS):
            return None
        return f"includes {header}; a Linux program has only layer 0 and its own folder"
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
