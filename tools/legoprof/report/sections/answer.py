"""For a run with --record-pages: how much far memory cost, why, and what would help."""

from collections.abc import Iterator

from legoprof.exact.tables import shortened
from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.pages.predict import Predictor
from legoprof.pages.tables import NAMES, PHASE_NAMES
from legoprof.report import far_figures, far_memory, page, sections

ORDER = 10
_ROWS = 10


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    if not all(name in tables for name in NAMES):
        return
    rankings = page.side_by_side(
        page.tag("div", page.tag("h3", sections.sentence(table.title.partition(": ")[2])),
                 sections.numbers(node, shortened(table, _ROWS)))
        for table in (tables.pop(name) for name in (*NAMES, *PHASE_NAMES) if name in tables))
    if "misses_cold" not in boot.table("pcache").rows:  # it could not be replayed
        yield page.Section("What misses", [rankings])
        return
    answer = far_memory.Answer(Predictor.of(boot))
    curve = far_figures.slowdowns([*map(far_memory.point_of, answer.curve)], node.unit)
    yield page.Section("The answer", answer.as_html(rankings, curve=[*curve]))
