"""The sections of the HTML report. Each module here is found by itself, and has

    ORDER: int                  its place on the page, below 1000
    def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]

`tables` has the node's whole tables that no section has shown yet: pop those that you show. The
rest get a plain section. For a run folder, `boot.source` is the folder.
"""

from legoprof.logs.model import NodeLog, Table
from legoprof.report import page, words


def numbers(node: NodeLog, table: Table, remarks: bool = True) -> page.Html:
    """A table's numbers, folded away if they are many, and its remarks, which never are."""
    headings, *rows = words.cells(table, separator=",")
    grid = page.grid(headings, rows)
    summary = f"Table {table.name} ({words.plural(len(table.rows), 'row')})"
    return page.join([page.folded(summary, grid, shut=len(table.rows) > 16 or not table.rows
                                  or table.name.startswith("tlb_")),
                      *(map(page.note, words.remarks(node, table)) if remarks else ())])
