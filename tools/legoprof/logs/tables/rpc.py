"""Reads the RPC benchmark. The lines of a case's threads become one row, such as s32-r4096-t2.

`avg` is the mean over the threads, which all make the same number of calls. Percentiles and
calls a second come from the `All threads` line, since percentiles cannot be averaged.
"""

import re
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean

from legoprof.logs import limits
from legoprof.logs.model import COUNT, NS, PER_SECOND, Row
from legoprof.logs.table_reader import Layout, TableReader, fields

_N = r" *([0-9]{1,12})"
_CASE = re.compile(rf"RPC Profile\. +\[Peer node:{_N}\. +nr_threads:{_N}\. +nr_run/case:{_N}\. "
                   rf"+send:{_N} +reply:?{_N}\]")
_THREAD = re.compile(rf"CPU{_N} +Profile: +(?:s{_N}-r{_N}|(\w+))\. +(Avg: *[0-9.]+ ns\..*)")
_LIKE_A_ROW = re.compile(r"CPU *\d+ +Prof|RPC Profile|.*(?:Profile: +(?:s *\d|pcache_)|\. Avg:)")
_ALL = "All threads:"
_ORDER = ("avg", "min", "p10", "p25", "p50", "p75", "p90", "p99", "p99.9", "max", "calls_per_s")
_RENAMED = {"Avg": ("avg", NS), "calls/s": ("calls_per_s", PER_SECOND)}


@dataclass
class _Case:
    line: int
    peer: int
    threads: int
    calls: int
    sizes: tuple[int, int]
    rows: list[Row] = field(default_factory=list)
    cpus: set[int] = field(default_factory=set)
    overall: Row | None = None


class RpcReader(TableReader):
    name = "rpc"
    OPENING = r"RPC benchmark: |RPC Profile\. |CPU *\d+ +Profile: "
    HINTS = ("RPC benchmark: ", "RPC Profile. ", " Profile: ")
    ROW_STARTS = ("CPU", _ALL)
    ONCE_A_BOOT = True

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self._table = self.table("rpc", "RPC round trip")
        self._case: _Case | None = None
        self._metrics: dict[Layout, list[str]] = {}
        self._seen: dict[tuple[tuple[int, int], int], set[int]] = {}  # sizes, threads: peers

    def continues(self, text: str) -> bool:
        if text.startswith("RPC benchmark") or (self.closed and not self.needs_end_line):
            return False
        match = _CASE.match(text)
        if not match or self.needs_end_line:
            return True
        peer, threads, _, send, reply = map(int, match.groups())
        return peer not in self._seen.get(((send, reply), threads), ())

    def feed(self, text: str) -> bool:
        if match := _THREAD.match(text):
            return self._thread(match) or self.damaged(text)
        if match := _CASE.match(text):
            self._end_case()
            peer, threads, calls, send, reply = map(int, match.groups())
            self._case = _Case(self.line, peer, threads, calls, (send, reply))
        elif text.startswith(_ALL):
            row = self._row(text[len(_ALL):].strip())
            if row is None or self._case is None or self._case.overall or "p50" not in row.values:
                return self.damaged(text)
            self._case.overall = row
        elif text.startswith("RPC benchmark: "):
            self.needs_end_line = True
            self._table.facts["setup"] = text.partition(": ")[2][:200]
        elif _LIKE_A_ROW.match(text):
            self.damaged(text)
        else:
            return False
        return True

    def _row(self, text: str) -> Row | None:
        layout, numbers = fields(text)
        if not layout or not layout.is_sentence:
            return None
        metrics = self._metrics.get(layout) or self._take_up(layout)
        return Row("", dict(zip(metrics, numbers)), layout.oversubscribed)

    def _take_up(self, layout: Layout) -> list[str]:
        self.needs_end_line |= len(layout.names) > 1
        metrics = []
        for name in layout.names:
            metric, unit = _RENAMED.get(name, (name, NS if name in layout.times else COUNT))
            self._table.units.setdefault(metric, unit)
            metrics.append(metric)
        if len(self._metrics) < limits.MAX_REMARKS:
            self._metrics[layout] = metrics
        return metrics

    def _thread(self, match: re.Match[str]) -> bool:
        row = self._row(match[5])
        if row is None:
            return False
        self.rows_read += 1
        case = self._case
        if match[4]:
            self._end_case()
            row.case = match[4]
            self.add(self._table, row)
            self.closed = row.case == "pcache_flush"
        elif case and case.sizes == (int(match[2]), int(match[3])) \
                and len(case.rows) < case.threads:
            case.rows.append(row)
            case.cpus.add(int(match[1]))
        elif not self.problems:
            self.fail("has a row here without its `RPC Profile` line")
        return True

    def _end_case(self) -> None:
        case, self._case = self._case, None
        if case is None:
            return
        name = f"s{case.sizes[0]}-r{case.sizes[1]}-t{case.threads}"
        peers = self._seen.setdefault((case.sizes, case.threads), set())
        if peers and case.peer not in peers:
            name += f"-n{case.peer}"
        peers.add(case.peer)
        if not case.rows or len(case.rows) != case.threads:
            if not self.problems:
                self.fail(f"has {len(case.rows)} of the {case.threads} rows of {name}", case.line)
            return
        values = case.rows[0].values if case.threads == 1 else {
            "avg": fmean([row.values["avg"] for row in case.rows])}
        if case.overall:
            values.update(case.overall.values)
        elif case.threads > 1 and len(case.rows[0].values) > 1 and not self.problems:
            self.fail(f"lacks the `All threads` line of {name}", case.line)
        values["n"] = float(case.calls * case.threads)
        self._table.units.setdefault("n", COUNT)
        self.add(self._table, Row(name, values, any(row.oversubscribed for row in case.rows),
                                  shares_cpu=len(case.cpus) < case.threads))

    def finish(self, declared_rows: int | None) -> None:
        self._end_case()
        units = self._table.units
        self._table.units = {name: units[name] for name in _ORDER if name in units} | units
        if declared_rows is not None or self.problems:
            return
        # LegoOS has no end line, but it runs every size with every thread count.
        sizes, counts = ({key[part] for key in self._seen} for part in (0, 1))
        if not self._seen or any(key not in self._seen for key in product(sizes, counts)):
            self.fail("has whole cases missing", self.first_line)
        elif "pcache_miss" not in self._table.rows:
            self.fail("lacks its pcache_miss row")
