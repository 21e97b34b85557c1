"""Checks that no include points up the kernel's layers, or from one manager to the other."""

import os
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Optional

import sources

# The first pattern that matches gives a file's layer.
LAYERS = (
    (0, ("lib/*", "include/lib/*")),
    # The public headers of layer 3. The probes, profile*.h, are not among them.
    (3, ("include/lego/bench.h", "include/lego/kpctl.h", "include/lego/pci.h",
         "include/lego/rpc*.h", "include/lego/virtio*.h", "include/lego/*_wire.h")),
    # The other public headers are the core's services, such as printk and locks, and the probes.
    # The architecture's code needs them too.
    (1, ("arch/*", "include/lego/*")),
    (4, ("managers/*", "kernel/load/*")),
    (3, ("kernel/profile/*", "net/*", "drivers/*")),
    (2, ("kernel/*", "mm/*")),
    (5, ("init/*", "tests/*", "tools/*", "usr/*")),
)
SEARCH_PATH = (Path("include"), Path("arch/x86/include"))
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def layer_of(path: Path) -> Optional[int]:
    return next((layer for layer, patterns in LAYERS
                 if any(fnmatch(str(path), pattern) for pattern in patterns)), None)


def manager_of(path: Path) -> Optional[str]:
    return path.parts[1] if path.parts[0] == "managers" and len(path.parts) > 2 else None


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    """Yields each of the project's files that this one includes, with the line."""
    for number, line in enumerate(path.read_text(errors="replace").split("\n"), 1):
        if match := INCLUDE.match(line):
            folders = (path.parent, *SEARCH_PATH) if match[1] == '"' else SEARCH_PATH
            found = [folder / match[2] for folder in folders if (folder / match[2]).is_file()]
            if found:
                yield number, Path(os.path.relpath(found[0]))


def faults(path: Path) -> Iterator[str]:
    own = layer_of(path)
    if own is None:
        yield f"{path}: is in no layer; add it to LAYERS in scripts/checks/layers.py"
        return
    for number, header in includes(path):
        other = layer_of(header)
        if other is not None and other > own:
            yield f"{path}:{number}: layer {own} includes {header}, of layer {other}"
        elif manager_of(path) and manager_of(header) not in (None, manager_of(path)):
            yield f"{path}:{number}: includes {header}; managers share only wire formats"


def main() -> int:
    found = [fault for path in sources.with_suffix(".c", ".h", ".S", ".inc")
             for fault in faults(path)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
