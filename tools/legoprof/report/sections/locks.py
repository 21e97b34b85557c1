"""Locks: who waited, for which lock, and who held it meanwhile."""

from collections.abc import Iterator

from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import figures, page, sections, words

ORDER = 600
# For each table: the metrics to draw, with the label of the axis and the caption.
_FIGURES = {
    "contention": [("wait_total", "total wait", "How long each caller waited for locks.")],
    "lockstat": [("wait_total", "total wait", "How long each lock was waited for. A lock that is "
                  "in no variable is named after the function that took it."),
                 ("hold_total", "total hold", "How long each lock was held.")],
    "lock_owners": [("wait_total", "total wait of others",
                     "How long others waited while each function held a lock.")],
}


def _rpc_warnings(table: Table) -> Iterator[page.Html]:
    for case, holds in table.column("rpc_holds").items():
        if holds:
            function, _, kind = case.rpartition(" ")
            yield page.banner(f"Held across an RPC: a {kind}, by {function}, "
                              f"{words.plural(int(holds), 'time')}.")


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    for name, wanted in _FIGURES.items():
        table = tables.pop(name, None)
        if table is None or (name == "lock_owners" and not table.rows):
            continue
        body = list(_rpc_warnings(table))
        for metric, what, caption in wanted:
            rows, cut = figures.largest(table, metric)
            if rows:
                body.append(figures.finish(figures.bars(rows, metric, what, table.unit),
                                           caption + cut))
        yield page.Section(table.title, [*body, sections.numbers(node, table)])
