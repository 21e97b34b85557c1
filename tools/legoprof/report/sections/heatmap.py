"""The heatmap: each function's share of the samples."""

from collections.abc import Iterator

from legoprof.logs.model import PERCENT, Boot, NodeLog, Table
from legoprof.report import figures, page, sections

ORDER = 400


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    table = tables.pop("heatmap", None)
    if table is None:
        return
    body = []
    rows, cut = figures.largest(table, "percent")
    if rows:
        kind = "busy samples" if "idle" in table.facts else "samples"
        body.append(figures.finish(
            figures.bars(rows, "percent", f"share of {kind}", PERCENT),
            f"Each function's share of {table.facts.get('samples', 'the')} {kind}.{cut}"))
    yield page.Section(table.title, [*body, sections.numbers(node, table)])
