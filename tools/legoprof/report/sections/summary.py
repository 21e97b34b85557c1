"""The last program's summary. It comes first: the other sections explain it."""

from collections.abc import Iterator

from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import page, sections, words

ORDER = 50
_FACTS = (("run time", "run", "time"), ("waiting for remote memory", "remote_wait", "share"),
          ("taken from misses by the host", "host_steal", "share"),
          ("misses", "misses", "nr"), ("remote misses", "remote_misses", "nr"),
          ("remote miss, p50", "remote_miss_p50", "time"),
          ("remote miss, p99", "remote_miss_p99", "time"))


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    table = tables.pop("summary", None)
    if table is None:
        return
    facts = [("program", table.title.partition(": ")[2])]
    facts += [(label, words.quantity(table.column(metric)[case], table.units[metric]))
              for label, case, metric in _FACTS if case in table.column(metric)]
    yield page.Section("Summary", [page.facts(facts), sections.numbers(node, table, shut=True)])
