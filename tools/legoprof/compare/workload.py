"""What the boots of a comparison do when the user names no work: a short program that misses."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from legoprof.cluster import image
from legoprof.cluster.options import parse_size

_PROGRAM = "usr/scan"
_BUFFER_MIB = 12  # half as much again as the default pcache


def default_program(given: argparse.Namespace, images: Sequence[Path]) -> list[str]:
    """The words to add after the options `given` to `legoprof run`; none if those name work."""
    if given.program or given.commands or given.memory_nodes == 0:
        return []
    kernels = [image.load(path) for path in images]
    if not all(kernel.has("COMP_PROCESSOR") and kernel.has("COMP_MEMORY") for kernel in kernels):
        return []
    pcache = (parse_size("--pcache", given.pcache) if given.pcache else
              max(int(kernel.config.get("PCACHE_SIZE_KB", "0")) for kernel in kernels) << 10)
    # Writes make each miss flush one page and fetch another. A buffer that fits must be paged out.
    mode = "write" if pcache < _BUFFER_MIB << 20 else "cold"
    # Side A's file for both, so that only the kernel differs.
    return [str(images[0].parent / _PROGRAM), f"{_BUFFER_MIB}M", "1", mode]
