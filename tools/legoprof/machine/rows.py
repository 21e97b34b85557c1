"""The benchmark rows that a machine is fitted to: from logs, and from a simulated boot."""

import re
import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from legoprof.cluster.launch import run_cluster
from legoprof.cluster.options import MAX_CPUS, RunOptions
from legoprof.errors import UsageError
from legoprof.logs import NS, Boot, NodeLog, Row, Table, read_run
from legoprof.machine.costs import MachineCosts

_ECHO = re.compile(r"s(\d+)-r(\d+)-t(\d+)")
_PAGE_CALLS = {"pcache_miss": (32, 4096, 1), "pcache_flush": (32 + 4096, 0, 1)}
_MOST_PAGES = 41  # that the kernel's benchmark has rows for
_MOST_CHOICES = 8  # of each of the RPC benchmark's lists


@dataclass(frozen=True)
class Case:
    table: str
    name: str
    metric: str

    @property
    def call(self) -> tuple[int, int, int]:
        """Of an RPC row: the bytes sent, the bytes of the reply, and the threads."""
        if match := _ECHO.fullmatch(self.name):
            return int(match[1]), int(match[2]), int(match[3])
        return _PAGE_CALLS[self.name]

    def row_in(self, boot: Boot) -> Row:
        boot.value(self.table, self.name, self.metric)  # says what is missing
        return boot.table(self.table).rows[self.name]


@dataclass
class Measurements:
    times: dict[Case, float]  # ns; the median, where several logs have a row
    own_code: bool  # all are of this kernel, so they also tell what an instruction costs
    ceiling: int
    memory_cpus: int | None
    warnings: list[str] = field(default_factory=list)


def _is_usable(table: Table, row: Row, own_code: bool) -> bool:
    if row.oversubscribed or row.shares_cpu:
        return False
    if table.name == "rpc":
        return row.case in _PAGE_CALLS or bool(_ECHO.fullmatch(row.case))
    if table.name == "tlb_cpus":  # a flush of no CPU is nothing but code
        return (0 if own_code else 1) <= int(row.case) < MAX_CPUS
    if table.name == "tlb_pages":  # LegoOS's benchmark passes over the ceiling; a kernel does not
        return 1 <= int(row.case) <= min(int(table.facts.get("ceiling", _MOST_PAGES)), _MOST_PAGES)
    return table.name == "floor" and row.case == "page_fault"


def _cases(node: NodeLog, own_code: bool) -> Iterator[tuple[Case, float]]:
    for table in node.tables.values():
        for row in table.rows.values():
            metric = next((name for name in ("latency", "p50", "avg") if name in row.values), None)
            if metric and row.values[metric] > 0 and _is_usable(table, row, own_code):
                yield Case(table.name, row.case, metric), row.values[metric]


def _warnings(node: NodeLog) -> Iterator[str]:
    if node.header.get("accelerator") in ("tcg", "kvm") and not node.machine:
        yield f"{node.source} is of a virtual machine, so these are not hardware's costs"
    for table in node.tables.values():
        if table.problems and table.name.startswith(("tlb", "rpc")):
            yield f"{table.problems[0]}; the rows that it has are used"
        if any(row.oversubscribed for row in table.rows.values()):
            yield f"{node.source}: oversubscribed rows are left out"


def collect(boots: Sequence[Boot]) -> Measurements:
    nodes = [boot.node() for boot in boots]
    for node in nodes:
        if node.unit != NS:
            raise UsageError(f"{node.source} counts instructions; a machine is fitted to times")
    own_code = all(node.config for node in nodes)
    found: dict[tuple[str, str], tuple[Case, list[float]]] = {}
    for node in nodes:
        for case, time in _cases(node, own_code):
            found.setdefault((case.table, case.name), (case, []))[1].append(time)
    if not found:
        raise UsageError("the logs have no TLB or RPC row to fit to; give one with the boot "
                         "benchmarks, or that of lego-rpcbench")
    pages = [int(name) for table, name in found if table == "tlb_pages"]
    memory_cpus = nodes[0].header.get("memory cpus", "")
    return Measurements({case: statistics.median(times) for case, times in found.values()},
                        own_code, max(pages, default=1),
                        int(memory_cpus) if memory_cpus.isdecimal() else None,
                        list(dict.fromkeys(text for node in nodes for text in _warnings(node))))


def _rpc_words(cases: Sequence[Case]) -> Iterator[str]:
    calls = [case.call for case in cases if case.table == "rpc" and _ECHO.fullmatch(case.name)]
    for name, values in zip(("send", "reply", "threads"), zip(*calls or [(32, 4, 1)])):
        if len(set(values)) > _MOST_CHOICES:
            raise UsageError(f"the RPC rows have more than {_MOST_CHOICES} values of {name}; "
                             "give fewer logs")
        yield f"rpc.{name}=" + ",".join(map(str, sorted(set(values))))


def simulate(measured: Measurements, costs: Mapping[str, float], kernel: Path | None) -> Boot:
    """Boots the kernel on these costs, with the benchmarks that have the measured rows."""
    cases = list(measured.times)
    tables = {case.table for case in cases}
    cpus = max([2, *(int(case.name) + 1 for case in cases if case.table == "tlb_cpus"),
                *(min(case.call[2], MAX_CPUS) for case in cases if case.table == "rpc")])
    commands = [f"bench {name}" for name in ("tlb", "rpc", "floor")
                if any(table.startswith(name) for table in tables)]
    words = [f"tlb.ceiling={measured.ceiling}", *(_rpc_words(cases) if "rpc" in tables else ())]
    with tempfile.TemporaryDirectory(prefix="legoprof-fit-") as folder:
        return read_run(run_cluster(RunOptions(
            kernel=kernel, out=Path(folder), machine=MachineCosts("fit", costs), cpus=cpus,
            memory_cpus=measured.memory_cpus, bench=False, commands=commands,
            append=" ".join(words), quiet=True)).check().out)
