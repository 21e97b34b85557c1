"""Reads /prof/lockstat and /prof/contention into tables whose cases hold from build to build.

So a case names a variable or a function, but no address, offset or CPU.
"""

import re
from collections.abc import Iterable, Sequence

from legoprof.errors import UsageError
from legoprof.locks import rows
from legoprof.locks.model import (NO_CALLER, TIME_UNITS, TYPES, Backtrace, Detail, Figures, LockLog,
                                  add_up)
from legoprof.logs import limits
from legoprof.logs.model import COUNT, NS, Row, Table
from legoprof.logs.table_reader import TableReader

MAX_ROWS = 100_000
_TIME = rf"([0-9]{{1,20}}(?:\.[0-9]{{2}})?) +({'|'.join(TIME_UNITS)})"
_CALLER = re.compile(rf"([0-9]{{1,20}}) +{_TIME} +{_TIME} +{_TIME} +({'|'.join(TYPES)}) +(\S+)")
_WAIT_UNITS = {"contended": COUNT, "wait_total": NS, "wait_avg": NS, "wait_max": NS}


def _stem(name: str) -> str:
    return re.sub(r"(?:\+0x[0-9a-f]+)?(?:@cpu[0-9]+)?$", "", name, count=1)


def _function(trace: Backtrace) -> str:
    return _stem(trace.callers[0].name) if trace.callers else NO_CALLER


def _times(name: str, parts: Iterable[Figures], ns_each: float = 1) -> dict[str, float]:
    figures = add_up(parts)
    values = {f"{name}_total": figures.total}
    if figures.number:
        # The total and the maximum are rounded apart, which can leave the mean above the latter.
        values |= {f"{name}_avg": min(figures.average, figures.most), f"{name}_max": figures.most}
    return {metric: round(value * ns_each) for metric, value in values.items()}


def _waits(parts: Sequence[Figures]) -> dict[str, float]:
    return {"contended": add_up(parts).number, **_times("wait", parts)}


class LockstatReader(TableReader):
    name = "lockstat"
    OPENING = rf"{rows.TITLE}$"
    HINTS = (rows.TITLE,)

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self.needs_end_line = True
        self.log = LockLog()
        self._locks = self.table("lockstat", "Locks")

    def feed(self, text: str) -> bool:
        try:
            belongs = rows.add_line(self.log, text)
        except ValueError:
            return self.damaged(text)
        self.rows_read = self.log.rows
        if self.rows_read > MAX_ROWS:
            raise UsageError(f"{self.source}:{self.line}: more than {MAX_ROWS} rows, the limit for "
                             "one lock log; cut it")
        return belongs

    def close(self, end: dict[str, str] | None, unit: str) -> list[Table]:
        khz = (end or {}).get("khz", "")
        self.log.end, self.log.notes = end or {}, self.notes
        if end and not (re.fullmatch(r"[1-9][0-9]{0,11}", khz) and "mode" in end and all(
                re.fullmatch(r"[0-9]{1,20}", end.get(f"lost_by_{view}", ""))
                for view in ("lock", "thread"))):
            self.fail("has a damaged end line")
        elif end and len(self.log.detailed) < len(self.log.backtraces):
            self.fail("has lost the detail line of a row")
        elif end:
            self._fill(1e6 / int(khz), with_holds=end.get("mode") != "contention")
        tables = super().close(end, unit)
        for table in tables:
            table.facts = {"mode": table.facts["mode"]} if "mode" in table.facts else {}
        return tables

    def _fill(self, ns_per_cycle: float, with_holds: bool) -> None:
        locks: dict[str, list[tuple[Backtrace, Detail]]] = {}
        owners: dict[str, list[Detail]] = {}
        for trace, detail in self.log.detailed:
            lock = _stem(detail.name) or f"[in {_function(trace)}]"
            locks.setdefault(f"{lock} {detail.type}", []).append((trace, detail))
            if detail.blocking.number or detail.rpc_holds:
                owners.setdefault(f"{_function(trace)} {detail.type}", []).append(detail)

        self._locks.units = {**_WAIT_UNITS, "tries": COUNT, "sleeps": COUNT}
        if with_holds:
            self._locks.units |= {"acq": COUNT, "hold_total": NS, "hold_avg": NS, "hold_max": NS}
        found = []
        for case, pairs in locks.items():
            traces = [trace for trace, _ in pairs]
            values = _waits([detail.wait for _, detail in pairs])
            values["tries"] = sum(trace.tries for trace in traces)
            values["sleeps"] = sum(trace.sleeps for trace in traces)
            if with_holds:
                values["acq"] = sum(trace.acquisitions for trace in traces)
                values |= _times("hold", (trace.hold for trace in traces), ns_per_cycle)
            found.append(Row(case, values))
        _add_by_wait(self, self._locks, found)

        # Also when it is empty, so that it replaces that of an earlier printing.
        table = self.table("lock_owners", "Lock owners")
        table.units = {**_WAIT_UNITS, "rpc_holds": COUNT}
        _add_by_wait(self, table, [Row(case, {**_waits([detail.blocking for detail in details]),
                                              "rpc_holds": sum(d.rpc_holds for d in details)})
                                   for case, details in owners.items()])


class ContentionReader(TableReader):
    name = "contention"
    OPENING = r"Kernel Lock Contention$"
    HINTS = ("Kernel Lock Contention",)

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self.needs_end_line = True
        self._callers: dict[str, list[Figures]] = {}
        self._table = self.table("contention", "Lock contention")
        self._table.units = dict(_WAIT_UNITS)

    def feed(self, text: str) -> bool:
        match = _CALLER.fullmatch(text)
        if not match:
            return False
        total, most = (round(float(match[i]) * TIME_UNITS[match[i + 1]]) for i in (2, 4))
        self.rows_read += 1
        if self.rows_read <= limits.MAX_TABLE_ROWS:
            self._callers.setdefault(f"{_stem(match[9])} {match[8]}", []).append(
                Figures(int(match[1]), total, 0, most))
        return True

    def finish(self, declared_rows: int | None) -> None:
        if self.rows_read > limits.MAX_TABLE_ROWS:
            self.fail(f"is past the limit of {limits.MAX_TABLE_ROWS} rows")
        self.notes.append("Times are rounded as in the log; `legoprof contention -x,` is exact.")
        _add_by_wait(self, self._table,
                     [Row(case, _waits(parts)) for case, parts in self._callers.items()])


def _add_by_wait(reader: TableReader, table: Table, found: list[Row]) -> None:
    for row in sorted(found, key=lambda row: (-row.values["wait_total"],
                                              -row.values.get("acq", 0), row.case)):
        reader.add(table, row)
