"""The sections of the HTML report. Each module here is found by itself, and has

    ORDER: int                  its place on the page, below 1000
    def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]

`tables` has the node's whole tables that no section has shown yet: pop those that you show. The
rest get a plain section. For a run folder, `boot.source` is the folder.
"""

from legoprof.logs.model import NodeLog, Table
from legoprof.report import page, words

_FACTS_IN_NOTES = ("heatmap", "stacks")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def numbers(node: NodeLog, table: Table, remarks: bool = True, shut: bool = False) -> page.Html:
    """A table's numbers, folded away if they are many, and its remarks, which never are."""
    headings, *rows = words.cells(table, separator=",")
    grid = page.grid(headings, rows)
    summary = f"Table {table.name} ({words.plural(len(table.rows), 'row')})"
    shut = shut or not 0 < len(table.rows) <= 16 or table.name.startswith("tlb_")
    notes = words.remarks(node, table, facts=table.name not in _FACTS_IN_NOTES) if remarks else []
    # The page's banner says it once.
    notes = [note for note in notes if not note.startswith("Times are simulated, on the machine")]
    return page.join([page.folded(summary, grid, shut=shut), *map(page.note, notes)])
