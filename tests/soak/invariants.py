"""What holds of a table's numbers whenever it is read, even while it is being written or reset."""

from collections.abc import Callable, Iterator, Mapping

from legoprof.logs import NS, Table

Values = Mapping[str, float]

# Each chain of metrics never falls.
_ORDERS = (("min", "p50", "p99", "p99.9", "max"), ("min", "avg", "max"), ("errors", "calls"),
           ("wait_avg", "wait_max", "wait_total"), ("hold_avg", "hold_max", "hold_total"),
           ("overwritten", "lost"), ("from", "to"))
_SINGLE_SPANS = ("min", "avg", "max", "wait_max", "hold_max")
_WRAPPED = 2.0 ** 60  # only a subtraction that went below zero gives so much


def _any_row(values: Values, table: Table, uptime_ns: float) -> Iterator[str]:
    for metric, value in values.items():
        if value >= _WRAPPED:
            yield f"{metric} has wrapped"
        elif table.units.get(metric) == "%" and value > 100:
            yield f"{metric} is over 100%"
        elif metric in _SINGLE_SPANS and table.units.get(metric) == NS and value > uptime_ns:
            yield f"{metric} is longer than the uptime"
    for order in _ORDERS:
        present = [metric for metric in order if metric in values]
        for low, high in zip(present, present[1:]):
            if values[low] > values[high]:
                yield f"{low} is above {high}"


def _stacks(table: Table, uptime_ns: float) -> Iterator[str]:
    if int(table.facts["kept"]) + (table.lost or 0) != int(table.facts["taken"]):
        yield f"kept and lost={table.lost} do not add up to taken: {table.facts}"


def _trace(table: Table, uptime_ns: float) -> Iterator[str]:
    for row in table.rows.values():
        if row.values["kept"] + row.values["lost"] != row.values["emitted"]:
            yield f"{row.case}: kept and lost do not add up to emitted: {row.values}"


def _mpstat(table: Table, uptime_ns: float) -> Iterator[str]:
    for row in table.rows.values():
        spent = sum(row.values[mode] for mode in ("irq", "kernel", "user", "idle"))
        if row.case != "all" and spent > uptime_ns:
            yield f"{row.case} has spent more time than the uptime: {row.values}"


def _pcache(table: Table, uptime_ns: float) -> Iterator[str]:
    counts = table.column("nr")
    if counts["misses"] != sum(n for name, n in counts.items() if name.startswith("misses_")):
        yield f"the kinds of misses do not add up: {counts}"


def _summary(table: Table, uptime_ns: float) -> Iterator[str]:
    counts = table.column("nr")
    if counts["remote_misses"] > counts["misses"]:
        yield f"there are more remote misses than misses: {counts}"


_BY_TABLE: dict[str, Callable[[Table, float], Iterator[str]]] = {
    "stacks": _stacks, "trace_me": _stacks, "trace": _trace, "mpstat": _mpstat, "pcache": _pcache,
    "summary": _summary}


def violations(table: Table, uptime_ns: float) -> Iterator[str]:
    """`table` is whole, and was printed no later than `uptime_ns`."""
    for row in table.rows.values():
        for text in _any_row(row.values, table, uptime_ns):
            yield f"{row.case}: {text}: {row.values}"
    if table.name in _BY_TABLE:
        yield from _BY_TABLE[table.name](table, uptime_ns)
