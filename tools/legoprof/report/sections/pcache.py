"""The pcache's counts and its three rankings, side by side."""

from collections.abc import Iterator

from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import page, sections

ORDER = 460
_TABLES = ("pcache", "pcache_sets", "pcache_functions", "pcache_mappings")


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    if found := [tables.pop(name) for name in _TABLES if name in tables]:
        yield page.Section("The pcache", [page.side_by_side(
            page.tag("div", page.tag("h3", sections.sentence(table.title.partition(": ")[2])),
                     sections.numbers(node, table)) for table in found)])
