"""What the boots of a comparison do when the user names no work: short programs that miss."""

import argparse
import shlex
from collections.abc import Sequence

from legoprof.cluster.image import Image
from legoprof.cluster.options import parse_size

_BUFFER_MIB = 12  # half as much again as the default pcache
# Clean misses; and threads whose table just outgrows the default pcache, for shootdowns.
_EARLIER_PROGRAMS = (("scan", "2M", "1", "cold"), ("hashtable", "4", "34000"))


def _earlier_work(kernels: Sequence[Image]) -> list[str]:
    """Each program's tables are printed, and then zeroed for the next; see compare.parts."""
    if not all(kernel.has("PROFILING") for kernel in kernels):
        return []
    points = ["cat /prof/points"] * all(kernel.has("PROFILING_POINTS") for kernel in kernels)
    reset = "echo all reset > /prof/kpctl"
    commands, files = [*points, reset], []
    for name, *arguments in _EARLIER_PROGRAMS:
        files.append(f"--file={kernels[0].path.parent / 'usr' / name}")
        commands += [shlex.join(["run", f"/{name}", *arguments]), "cat /prof/summary",
                     "cat /prof/pcache", *points, reset]
    return [*files, *(word for command in commands for word in ("-c", command))]


def with_default_work(words: Sequence[str], given: argparse.Namespace, kernels: Sequence[Image],
                      simulated: bool) -> list[str]:
    """`given` is what `legoprof run` makes of the words. If they name work, none is added."""
    if given.program or given.commands or given.memory_nodes == 0 or not all(
            kernel.has("COMP_PROCESSOR") and kernel.has("COMP_MEMORY") for kernel in kernels):
        return [*words]
    pcache = (parse_size("--pcache", given.pcache) if given.pcache else
              max(int(kernel.config.get("PCACHE_SIZE_KB", "0")) for kernel in kernels) << 10)
    # Writes make each miss flush one page and fetch another. A buffer that fits must be paged out.
    mode = "write" if pcache < _BUFFER_MIB << 20 else "cold"
    # Side A's files for both, so that only the kernel differs.
    return [*(_earlier_work(kernels) if simulated else ()), *words, *["--"] * ("--" not in words),
            str(kernels[0].path.parent / "usr/scan"), f"{_BUFFER_MIB}M", "1", mode]
