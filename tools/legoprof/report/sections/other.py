"""Every table that has no section of its own: its numbers, and a figure if it holds times."""

from collections.abc import Iterator

from legoprof.logs.model import TIME_UNITS, Boot, NodeLog, Table
from legoprof.report import figures, page, sections

ORDER = 1000


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    for table in tables.values():
        name, _, about = table.title.partition(": ")
        body = [page.tag("p", sections.sentence(about))] if about else []
        metric = next((m for m, unit in table.units.items() if unit in TIME_UNITS), "")
        if metric == "from":  # a histogram, whose times only name its buckets
            metric = ""
        rows, cut = figures.largest(table, metric)
        if len(rows) > 1:
            body.append(figures.finish(figures.bars(rows, metric, metric, table.unit),
                                       f"{table.name}: {metric} of each case.{cut}"))
        yield page.Section(sections.sentence(name.replace("_", " ")),
                           [*body, sections.numbers(node, table)])
