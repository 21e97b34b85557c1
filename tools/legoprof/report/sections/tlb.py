"""TLB shootdown latency against CPUs and against pages, and the sweep for the best ceiling."""

from collections.abc import Iterator

from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import figures, page, sections, words

ORDER = 100


def _series(table: Table, metric: str) -> tuple[list[int], list[float]]:
    pairs = sorted((int(case), value) for case, value in table.column(metric).items()
                   if case.isdecimal())
    return [count for count, _ in pairs], [value for _, value in pairs]


def _frame(table: Table, what: str, largest: float) -> figures.Axes:
    axes = figures.count_plot(words.ACROSS[table.name])
    axes.set_ylim(0, 1.15 * largest or 1)
    figures.scale(axes.yaxis, what, table.unit, largest)
    return axes


def _mark(axes: figures.Axes, table: Table, fact: str, name: str, colour: str) -> None:
    if table.facts.get(fact, "").isdecimal():
        pages = int(table.facts[fact][:9])
        axes.axvline(pages, color=colour, linestyle="--", linewidth=1, label=f"{name} ({pages})")


def _latency(table: Table, caption: str) -> page.Html:
    counts, middle = _series(table, "latency")
    (_, low), (_, high) = _series(table, "min"), _series(table, "p99")
    spread = len(low) == len(high) == len(counts)
    # The tail can be a thousand times the median, which is what the figure is about.
    largest = min(max(high + middle), 2 * max(middle))
    axes = _frame(table, "latency", largest)
    axes.plot(counts, middle, "o-", color=figures.BLUE, markersize=3.5,
              label="median" if spread else "latency")
    if spread:
        axes.fill_between(counts, low, high, color=figures.BLUE, alpha=0.13, linewidth=0,
                          label="min to p99")
        if max(high) > 1.15 * largest:
            caption += f" The band is cut off; p99 reaches {words.quantity(max(high), table.unit)}."
    crowded = [(count, value) for count, value in zip(counts, middle)
               if str(count) in table.rows and table.rows[str(count)].oversubscribed]
    if crowded:
        axes.plot(*zip(*crowded), "o", color=figures.BLUE, markerfacecolor="white", markersize=5,
                  label="oversubscribed")
    _mark(axes, table, "ceiling", "ceiling", figures.ORANGE)
    figures.legend(axes)
    return figures.finish(axes, caption)


def _sweep(table: Table) -> page.Html:
    single, whole = _series(table, "single"), _series(table, "all")
    axes = _frame(table, "flush and refill", max(single[1] + whole[1]))
    axes.plot(*single, "o-", color=figures.BLUE, label="page by page")
    axes.plot(*whole, "s-", color=figures.INK, label="flush all")
    _mark(axes, table, "ceiling", "ceiling", figures.ORANGE)
    _mark(axes, table, "best_ceiling", "best", figures.GREEN)
    figures.legend(axes)
    return figures.finish(axes, "The cost of each way to flush, with the refill that follows. "
                                "The ceiling belongs where the lines cross.")


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    mine = {name: tables.pop(name) for name in ("tlb_cpus", "tlb_pages", "tlb_sweep")
            if name in tables and _series(tables[name], "all" if "sweep" in name else "latency")[0]}
    drawn = []
    if "tlb_cpus" in mine:
        drawn.append(_latency(mine["tlb_cpus"],
                              "A flush of the whole TLB, by the number of other CPUs it reaches."))
    if "tlb_pages" in mine:
        drawn.append(_latency(mine["tlb_pages"],
                              "A flush on one other CPU, by the number of pages."))
    if "tlb_sweep" in mine:
        drawn.append(_sweep(mine["tlb_sweep"]))
    if mine:
        remarks = dict.fromkeys(text for table in mine.values()
                                for text in words.remarks(node, table, facts=False))
        numbers = page.tag("div", *(sections.numbers(node, table, remarks=False)
                                    for table in mine.values()), *map(page.note, remarks))
        yield page.Section("TLB shootdown", [page.side_by_side([*drawn, numbers])])
