"""The pcache's counts and its three rankings, side by side."""

from collections.abc import Iterator

from legoprof.logs.model import COUNT, Boot, NodeLog, Table
from legoprof.report import figures, page, sections

ORDER = 60
_TABLES = ("pcache", "pcache_sets", "pcache_functions", "pcache_mappings")


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    if found := [tables.pop(name) for name in _TABLES if name in tables]:
        rows = [row for table in found if table.name == "pcache_functions"
                for row in figures.largest(table, "nr")[0]]
        chart = [figures.finish(figures.bars(rows, "nr", "misses", COUNT),
                                "The functions with the most misses.")] if rows else []
        yield page.Section("The pcache", [*chart, page.side_by_side(
            page.tag("div", page.tag("h3", sections.sentence(table.title.partition(": ")[2])),
                     sections.numbers(node, table)) for table in found)])
