"""Timed runs measure the kernel, not its naps or the host's timers."""

import re
from collections.abc import Iterator

from legoprof.bench.frame import Bench, Figure, kpctl, paired_ratio
from legoprof.cluster.options import MIB, RunOptions
from legoprof.logs import read_run

_HANDLER = re.compile(r"memcpy|store_\w+")


def _rare_misses(bench: Bench) -> Iterator[Figure]:
    """The program times its own misses, so nothing that the host took is left out."""
    rounds = ["run trickle 2M 400", "run trickle 2M 1", "run scan 2M 2"] * bench.repeats(10)
    out = bench.run(RunOptions(
        bench=False, pcache=MIB, commands=rounds,
        files=[bench.kernel.parent / "usr" / name for name in ("trickle", "scan")])).out
    text = (out / "stdout").read_text()
    trickles = [int(ns) for ns in re.findall(r"median (\d+) ns", text)]
    scans = [int(ns) for ns in re.findall(r"pass 2: \d+ pages, (\d+) ns", text)]
    yield paired_ratio("one miss in 400 us / a miss in scan", zip(trickles[0::2], scans), at_most=2)
    yield paired_ratio("one miss in 400 us / the same without pauses",
                       zip(trickles[0::2], trickles[1::2]), at_most=2)


def _handler_shares(bench: Bench) -> tuple[float, float]:
    """A memory node's time in its handlers, in percent: by the heatmap, and by a profile point."""
    out = bench.run(RunOptions(bench=False, program=["scan", "16M", "60"],
                               commands=[f"on 1 {kpctl('heatmap period 1000')}"])).out
    boot = read_run(out)
    heatmap = boot.table("heatmap", "memory1")
    busy_ns = (int(heatmap.facts["samples"]) + (heatmap.lost or 0)) * 1e6
    return (sum(share for name, share in heatmap.column("percent").items()
                if _HANDLER.fullmatch(name)),
            100 * boot.value("points", "rpc_handler", "total", "memory1") / busy_ns)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _rare_misses(bench)
    yield paired_ratio("a memory node's handlers: share in the heatmap / by a point",
                       [_handler_shares(bench) for _ in range(bench.repeats(5))], "%",
                       at_least=0.85, at_most=1.15)
