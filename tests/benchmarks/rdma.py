"""RPC over RoCEv2: our kernel to our kernel, against Linux to Linux on Soft-RoCE.

Both pairs have one CPU a machine and the same cards and cables, and they take turns. Each
machine is pinned to a host core of its own, which is where Linux does best.
"""

import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from legoprof.bench.frame import Bench, Figure, paired_ratio
from legoprof.cluster import network
from legoprof.cluster.launch import run_cluster
from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node
from legoprof.cluster.options import RunOptions
from legoprof.logs import Boot, read_run
from softroce.guest import Guest

_ROUNDS = 7
_BUDGET_MS = 250
_FLOORS = {4: "link_small", 4096: "link_page"}  # by the size of the reply
_OVER_THE_LINK = {4: 1.2, 4096: 1.3}


def _pin(pids: Sequence[int]) -> None:
    cores = sorted(os.sched_getaffinity(0))
    for index, pid in enumerate(pids):
        core = [cores[index % len(cores)]]
        os.sched_setaffinity(pid, core)  # first, so that threads yet to start inherit it
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), core)


class _Pinning(Extension):
    async def serve(self, nodes: Sequence[Node]) -> None:
        _pin([node.pid for node in nodes])


def _ours(bench: Bench, accel: str) -> Boot:
    commands = [f"set rpc.threads=1 rpc.send=32 rpc.budget_ms={_BUDGET_MS}", "bench rpc",
                "bench floor"]
    options = RunOptions(bench.kernel, bench.scratch / "ours", cpus=1, transport="roce",
                         accel=accel, bench=False, commands=commands, quiet=True)
    return read_run(str(run_cluster(options, [_Pinning()]).check().out))


def _linux(bench: Bench, client: Guest, server: Guest) -> Boot:
    log = bench.scratch / "linux.log"
    log.write_text(client.output("lego-rpcbench --threads 1 --send 32 "
                                 f"--budget-ms {_BUDGET_MS} {server.address}"))
    return read_run(str(log))


def measure(bench: Bench) -> Iterator[Figure]:
    accel = bench.run(RunOptions(cpus=1, bench=False)).accel
    with ExitStack() as resources:
        client, server = (Guest(bench.kernel.parent, end, f"192.0.2.{100 + i}", resources, accel)
                          for i, end in enumerate(network.cable(resources)))
        _pin([client.pid, server.pid])
        server.start_memd()
        _linux(bench, client, server)  # warms the emulator's translations
        pairs = [(_linux(bench, client, server), _ours(bench, accel))
                 for _ in range(bench.repeats(_ROUNDS))]
    for reply, floor in _FLOORS.items():
        case = f"s32-r{reply}-t1"
        for metric, target in (("p50", 3), ("avg", None)):
            yield paired_ratio(f"32/{reply}, {metric}: Linux's time / ours", (
                (linux.value("rpc", case, metric) / 1000, ours.value("rpc", case, metric) / 1000)
                for linux, ours in pairs), "us", at_least=target)
        # Linux's time swings twofold with the host's mood, so this is the cautious figure.
        best = min(linux.value("rpc", case, "p50") for linux, _ in pairs)
        usual = statistics.median(ours.value("rpc", case, "p50") for _, ours in pairs)
        yield Figure(f"32/{reply}, p50: Linux's best round / ours", best / usual,
                     detail=f"{best / 1000:.5g} / {usual / 1000:.5g} us")
        yield paired_ratio(f"32/{reply}, p50: ours / the bare link", (
            (ours.value("rpc", case, "p50") / 1000, ours.value("floor", floor, "p50") / 1000)
            for _, ours in pairs), "us", at_most=_OVER_THE_LINK[reply])
