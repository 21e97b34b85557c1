"""RPC latency and throughput by message size and threads, and each case's distribution."""

import re
from collections.abc import Iterator

from matplotlib import patches

from legoprof.logs.model import COUNT, NS, Boot, NodeLog, Row, Table
from legoprof.report import figures, page, sections, words

ORDER = 200
_CASE = re.compile(r"s(\d+)-r(\d+)-t(\d+)")


def _grouped(cases: dict[tuple[str, int], Row], metric: str, what: str, unit: str,
             caption: str) -> page.Html:
    sizes = list(dict.fromkeys(size for size, _ in cases))
    counts = sorted({threads for _, threads in cases})
    width = 0.8 / len(counts)
    top = max(row.values[metric] for row in cases.values())
    axes = figures.plot()
    keys = []
    for i, threads in enumerate(counts):
        colour = figures.COLOURS[i % len(figures.COLOURS)]
        keys.append(patches.Patch(color=colour, label=words.plural(threads, "thread")))
        for x, size in enumerate(sizes):
            if row := cases.get((size, threads)):
                bar = axes.bar(x - 0.4 + (i + 0.5) * width, row.values[metric], 0.92 * width,
                               color=colour, edgecolor="white", linewidth=0,
                               hatch="////" if row.oversubscribed else None)
                # One slow case must not make the others unreadable.
                if row.values[metric] < top / 20 and len(cases) <= 24:
                    axes.bar_label(bar, [words.quantity(row.values[metric], unit)], rotation=90,
                                   padding=3, size=8)
    axes.set_xticks(range(len(sizes)), sizes, rotation=45 if len(sizes) > 5 else 0)
    axes.set_xlabel("request / reply (bytes)")
    figures.scale(axes.yaxis, what, unit, top)
    figures.legend(axes, keys)
    if any(row.oversubscribed for row in cases.values()):
        caption += " Hatched cases were oversubscribed."
    return figures.finish(axes, caption)


def _figures(table: Table) -> Iterator[page.Html]:
    cases = {(f"{match[1]} / {match[2]}", int(match[3])): row
             for case, row in table.rows.items() if (match := _CASE.fullmatch(case))}

    def all_have(metric: str) -> bool:
        return 0 < len(cases) <= 100 and all(metric in row.values for row in cases.values())

    metric, name = ("p50", "median") if all_have("p50") else ("avg", "mean")
    if all_have(metric):
        yield _grouped(cases, metric, f"{name} round trip", table.unit,
                       f"The {name} round trip, by message size and calling threads.")
    if all_have("calls_per_s"):
        what = "calls a second" if table.unit == NS else "calls per 10⁹ instructions"
        yield _grouped(cases, "calls_per_s", what, COUNT, "Throughput of all threads together.")
    rows = [row for row in table.rows.values() if row.values.get("p50", 0) > 0]
    if rows:
        shown = rows[:2 * figures.MAX_ROWS]
        yield figures.finish(figures.distributions(shown, "round trip", table.unit),
                             "The distribution of round trips in each case."
                             + f" The first {len(shown)} of {len(rows)}." * (shown != rows))


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    if table := tables.pop("rpc", None):
        drawn, numbers = list(_figures(table)), page.tag("div", sections.numbers(node, table))
        yield page.Section("RPC", [page.side_by_side([*drawn, numbers])] if len(drawn) == 1
                           else [page.side_by_side(drawn), numbers])
