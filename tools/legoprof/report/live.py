"""One node's part of `legoprof top`: the difference between two readings of its tables."""

from collections.abc import Iterator

from legoprof.logs import NodeLog
from legoprof.names import demangle_all
from legoprof.report import output, words

CLOCK = "/sys/uptime"
FILES = ("/prof/points", "/prof/heatmap_all", "/prof/mpstat", "/prof/pcache")

_MODES = ("user", "kernel", "irq", "idle")


def _rise(before: NodeLog, now: NodeLog, name: str, metric: str) -> dict[str, float]:
    """By case, where it rose. A value that fell was reset, so all of it is new."""
    old, new = (log.tables[name].column(metric) if name in log.whole_tables else {}
                for log in (before, now))
    if name != "points" and any(new.get(case, 0) < value for case, value in old.items()):
        old = {}  # these are reset as a whole
    rise = {case: value - old.get(case, 0) if value >= old.get(case, 0) else value
            for case, value in new.items()}
    return {case: value for case, value in rise.items() if value}


def _largest(values: dict[str, float], rows: int) -> list[str]:
    return sorted(values, key=lambda case: (-values[case], case))[:rows]


def _points(before: NodeLog, now: NodeLog, span: float, rows: int) -> list[list[str]]:
    counts, totals, selves = (_rise(before, now, "points", m) for m in ("nr", "total", "self"))
    return [[case, f"{counts[case] * 1e9 / span:.0f}",
             words.quantity(round(totals.get(case, 0) / counts[case]), now.unit),
             f"{totals.get(case, 0) / span:.1%}",
             f"{selves[case] / span:.1%}" if case in selves else "-"]
            for case in _largest({case: totals.get(case, 0) for case in counts}, rows)]


def _functions(before: NodeLog, now: NodeLog, rows: int) -> list[list[str]]:
    samples = _rise(before, now, "heatmap", "nr")
    top = _largest(samples, rows)
    return [[name, f"{samples[case]:.0f}", f"{samples[case] / sum(samples.values()):.1%}"]
            for case, name in zip(top, demangle_all(top))]


def view(node: int, before: NodeLog, now: NodeLog, rows: int) -> Iterator[str]:
    span = _rise(before, now, "uptime", "time").get("uptime", 1)
    yield f"Node {node}, in the last {words.quantity(span, now.unit)}"
    modes = {mode: _rise(before, now, "mpstat", mode).get("all", 0) for mode in _MODES}
    if total := sum(modes.values()):
        yield "  CPUs: " + ", ".join(f"{ns / total:.1%} {mode}" for mode, ns in modes.items())
    elif "mpstat" in now.tables:
        yield "  CPUs: not counted; the profilers are off, or paused as under a benchmark"
    if (pcache := _rise(before, now, "pcache", "nr")).get("misses"):
        yield "  pcache: " + ", ".join(f"{pcache.get(case, 0) * 1e9 / span:.0f} {case}/s"
                                       for case in ("misses", "misses_remote", "write_backs"))
    for heading, table in (
            (["function", "samples", "of busy time"], _functions(before, now, rows)),
            (["point", "spans/s", "avg", "of one CPU", "self"],
             _points(before, now, span, rows))):
        if table:
            yield ""
            yield from output.columns([heading, *table])
    yield ""
