"""Profile points: where the time went, and how each point's spans are distributed."""

from collections.abc import Iterator

from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import figures, page, sections

ORDER = 300


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    table = tables.pop("points", None)
    if table is None:
        return
    body = []
    rows, cut = figures.largest(table, "total")
    if rows:
        body.append(figures.finish(
            figures.bars(rows, "total", "total", table.unit),
            f"The total of each point that ran. A point includes those nested in it.{cut}"))
    if rows := [row for row in rows if row.values.get("p50", 0) > 0]:
        body.append(figures.finish(figures.distributions(rows, "one span", table.unit),
                                   f"The distribution of each point's spans.{cut}"))
    yield page.Section(table.title, [*body, sections.numbers(node, table)])
