"""Our misses against those of Debian's Linux, which swaps to a RAM disk under the same QEMU.

Linux has no link to cross, and uses one host core where we use two. The same binaries take turns.
"""

import re
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from legoprof.bench.frame import Bench, Figure, kpctl, paired_ratio
from legoprof.cluster import network
from legoprof.cluster.options import MIB, RunOptions
from softroce.guest import Guest

_LOCAL = 8 * MIB
_PROGRAMS = {"scan": ("32M 3", 12), "random": ("32M 20000", 8)}  # arguments and targets
_SET_UP = ("insmod /brd.ko rd_nr=1 rd_size=131072 && mkswap /dev/ram0 && swapon /dev/ram0 && "
           "echo never >/sys/kernel/mm/transparent_hugepage/enabled && "
           "mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && "
           f"echo +memory >cgroup.subtree_control && mkdir job && echo {_LOCAL} >job/memory.max")


def _time(output: str) -> float:
    return statistics.median(map(int, re.findall(r"(\d+) ns (?:a page|each)", output)))


def _pairs(bench: Bench, options: RunOptions, accel: str,
           rounds: int) -> Iterator[tuple[str, list[tuple[float, float]]]]:
    usr = bench.kernel.parent / "usr"
    with ExitStack() as resources:
        guest = Guest(bench.kernel.parent, network.cable(resources)[0], "192.0.2.100", resources,
                      accel, files=[usr / name for name in _PROGRAMS],
                      deterministic=options.deterministic)
        guest.output(_SET_UP)
        for name, (words, _) in _PROGRAMS.items():
            ours = replace(options, program=[str(usr / name), *words.split()])
            yield name, [
                (_time(guest.output(f"sh -c 'echo $$ >job/cgroup.procs; exec /{name} {words}'")),
                 _time((bench.run(ours).out / "stdout").read_text())) for _ in range(rounds)]


def measure(bench: Bench) -> Iterator[Figure]:
    accel = bench.run(RunOptions(cpus=1, bench=False)).accel
    options = RunOptions(cpus=1, pcache=_LOCAL, bench=False, commands=[kpctl("all off")])
    for name, pairs in _pairs(bench, options, accel, bench.repeats(9)):
        yield paired_ratio(f"{name}: Linux's time / ours", pairs, at_least=_PROGRAMS[name][1])
    for name, pairs in _pairs(bench, replace(options, deterministic=True), "tcg", 1):
        yield paired_ratio(f"{name}: the same in instructions", pairs, "instructions")
