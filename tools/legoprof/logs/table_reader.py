"""What a reader of one kind of table supplies, and the checks that all of them share.

A subclass in legoprof.logs.tables gets each message from its opening line on, without prefix or
surrounding blanks, other messages included. Notes and the end line are handled here.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from legoprof import names as symbols
from legoprof.errors import UsageError
from legoprof.logs import limits
from legoprof.logs.model import (INSTRUCTIONS, NS, PER_GIGA_INSTRUCTION, PER_SECOND, Problem, Row,
                                 Table)

NUMBER = r"-?[0-9]{1,20}(?:\.[0-9]{1,12})?"
_OVERSUBSCRIBED = "[oversubscribed]"
_FIELD = re.compile(rf"([A-Za-z][\w./]{{0,31}}): *{NUMBER}( ns)?\.?(?: +|$)|.+")
_VALUE = re.compile(rf": *({NUMBER})")
_LONGEST_VALUE = f":{'0' * 20}.{'0' * 12}"  # so that a digit left over after it is an error
_HEADING = re.compile(r"(.+)\(([^()]+)\)")
_NS_PER = {"s": 1e9, "ms": 1e6, "us": 1e3, "µs": 1e3, NS: 1.0}
_COUNTED = {NS: INSTRUCTIONS, PER_SECOND: PER_GIGA_INSTRUCTION}


def unmark(text: str) -> tuple[str, bool]:
    """A row without its closing `[oversubscribed]`, and whether it had one."""
    if text.endswith(_OVERSUBSCRIBED):
        return text[:-len(_OVERSUBSCRIBED)].rstrip(), True
    return text, False


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    """What the rows of one kind share: all but their numbers."""

    names: tuple[str, ...]
    times: frozenset[str]
    oversubscribed: bool
    is_sentence: bool  # it ends in a full stop


@lru_cache(maxsize=256)
def _layout(*between_numbers: str) -> Layout | None:
    text, oversubscribed = unmark(_LONGEST_VALUE.join(between_numbers))
    names, times = [], []
    for name, unit in _FIELD.findall(text):
        if not name:
            return None
        names.append(name)
        if unit or name in ("min", "max") or (name[0] == "p" and name[1:2].isdigit()):
            times.append(name)
    if not names:
        return None
    return Layout(tuple(names), frozenset(times), oversubscribed, text.endswith("."))


@lru_cache(maxsize=1024)  # a long log is often mostly dmesg's replays
def fields(text: str) -> tuple[Layout | None, tuple[float, ...]]:
    """The names and the numbers in `name: number name: number`; None if there is anything else."""
    parts = _VALUE.split(text)
    return _layout(*parts[::2]), (*map(float, parts[1::2]),)


def heading(word: str) -> tuple[str, str | None, float]:
    """(metric, unit, factor to that unit) of a column's heading, such as `Total(s)`."""
    match = _HEADING.fullmatch(word)
    if not match:
        return word, None, 1.0
    if match[2] in _NS_PER:
        return match[1], NS, _NS_PER[match[2]]
    return match[1], match[2], 1.0


def is_rule(text: str) -> bool:
    return text.startswith("---") and not text.strip("- ")


class TableReader:
    OPENING: ClassVar[str]  # a pattern for the table's first line, or for a row if that is lost
    HINTS: ClassVar[tuple[str, ...]]  # each opening line holds one; other text is skipped fast
    ROW_STARTS: ClassVar[tuple[str, ...]] = ()  # such a line goes straight to an unclosed table
    ONCE_A_BOOT: ClassVar[bool] = False  # in LegoOS: to see it again is to see another boot
    name = ""  # as in `End of NAME:`

    def __init__(self, source: str, line: int) -> None:
        self.source = source
        self.first_line = self.last_line = self.line = line
        self.tables: dict[str, Table] = {}
        self.rows_read = 0  # as the end line counts them
        self.needs_end_line = False  # set on seeing what only legoprof prints
        self.closed = False  # set on the line with which LegoOS closes the table
        self.certain = True  # False while the opening line may be mere prose
        self.notes: list[str] = []
        self.problems: list[Problem] = []
        self._namesakes: Counter[tuple[str, str]] = Counter()

    @property
    def once_a_boot(self) -> bool:
        return self.ONCE_A_BOOT and not self.needs_end_line

    def feed(self, text: str) -> bool:
        """Take the message at self.line; return whether it was part of the table."""
        raise NotImplementedError

    def continues(self, text: str) -> bool:
        """Whether a line that matches OPENING belongs to this table, not to a new one."""
        return False

    def finish(self, declared_rows: int | None) -> None:
        """Last checks and sums. `declared_rows` is None if there was no end line."""

    def table(self, name: str, title: str) -> Table:
        if name not in self.tables:
            self.tables[name] = Table(name, title, self.first_line)
        return self.tables[name]

    def add(self, table: Table, row: Row) -> None:
        """Add a row. Namesakes, such as copies of a Rust generic, become `name`, `name#2`, ..."""
        rows = table.rows
        if len(rows) >= limits.MAX_TABLE_ROWS or len(table.units) > limits.MAX_COLUMNS:
            raise UsageError(f"{self.source}:{self.line}: table {table.name} is past the limit of "
                             f"{limits.MAX_TABLE_ROWS} rows or {limits.MAX_COLUMNS} columns; "
                             "print a smaller one")
        name = row.case
        while rows.setdefault(row.case, row) is not row:
            self._namesakes[table.name, name] += 1
            row.case = f"{name}#{self._namesakes[table.name, name] + 1}"

    def rename(self, table: Table, cases: list[str]) -> None:
        """Give the rows these cases, in their order."""
        rows, table.rows = table.rows, {}
        self._namesakes.clear()
        for row, case in zip(rows.values(), cases):
            row.case = case
            self.add(table, row)

    def demangle(self, cases: list[str]) -> list[str]:
        return cases if self.name == "markers" else symbols.demangle_all(cases)

    def fail(self, what: str, line: int | None = None) -> None:
        if len(self.problems) < limits.MAX_REMARKS:
            self.problems.append(
                Problem(self.source, line or self.line, f"the {self.name} table {what}"))

    def damaged(self, text: str) -> bool:
        self.fail(f"has a damaged row: {' '.join(text.split())[:100]!r}")
        return True

    def close(self, end: dict[str, str] | None, unit: str) -> list[Table]:
        """The finished tables. `end` has the fields of the end line, if there was one."""
        declared = int(end["rows"]) if end else None
        if end is None:
            self.line = self.last_line
            if self.needs_end_line or not self.closed:
                missing = f"`End of {self.name}` line" if self.needs_end_line else "last line"
                self.fail(f"is cut short: it starts at line {self.first_line} and stops here, "
                          f"without its {missing}")
        self.finish(declared)
        if declared is not None and declared != self.rows_read and not self.problems:
            self.fail(f"has {self.rows_read} rows from line {self.first_line} on, "
                      f"but its end line counts {declared}")
        facts = dict(end or {})
        facts.pop("rows", None)
        lost = facts.pop("lost", None)
        counted = INSTRUCTIONS in (unit, facts.pop("unit", None))
        for table in self.tables.values():
            if (cases := self.demangle(list(table.rows))) != list(table.rows):
                self.rename(table, list(map(symbols.without_rank, cases)))
            table.title = symbols.demangle(table.title)
            table.facts.update(facts)
            table.notes, table.problems = self.notes, self.problems
            table.lost = None if lost is None else int(lost)
            if counted:
                table.unit = INSTRUCTIONS
                table.units = {name: _COUNTED.get(old, old) for name, old in table.units.items()}
        return list(self.tables.values())
