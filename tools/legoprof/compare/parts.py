"""A boot that prints its tables after each of several programs is compared program by program.

The last printing keeps its cases. Those of an earlier one get what ran before it: `scan 4M: run`.
"""

from collections import Counter
from dataclasses import replace

from legoprof.logs.model import Boot, NodeLog, Table

BEFORE_PROGRAMS = "boot"
_TABLES = ("summary", "pcache", "points")


def labels(node: NodeLog) -> list[str]:
    """Of what came before any program, and then of each program."""
    seen: Counter[str] = Counter()
    found = [BEFORE_PROGRAMS]
    for command in node.work.get("program", ()):
        seen[command] += 1
        found.append(command.removeprefix("/") + f" #{seen[command]}" * (seen[command] > 1))
    return found


def _joined(printings: list[Table], names: list[str]) -> Table:
    last = printings[-1]
    earlier = {table.programs_before: table for table in printings
               if table.whole and table.programs_before < last.programs_before}
    rows = {f"{names[number]}: {case}": replace(row, case=f"{names[number]}: {case}")
            for number, table in earlier.items() for case, row in table.rows.items()}
    return replace(last, rows=last.rows | rows)


def with_all_programs(boot: Boot) -> Boot:
    return replace(boot, nodes={name: replace(node, printings={
        table: [_joined(printings, labels(node))] if table in _TABLES else printings
        for table, printings in node.printings.items()}) for name, node in boot.nodes.items()})


def split(node: NodeLog, case: str) -> tuple[str, str]:
    """The label of the program that a case is about, and the case without it."""
    names = labels(node)
    for label in sorted(names, key=len, reverse=True):
        if case.startswith(f"{label}: "):
            return label, case[len(label) + 2:]
    return names[-1], case
