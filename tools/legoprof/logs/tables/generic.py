"""Reads every `Report NAME:` table from its own heading. Times are converted to ns."""

import re

from legoprof.logs import limits
from legoprof.logs.model import COUNT, Row
from legoprof.logs.table_reader import NUMBER, TableReader, heading, is_rule, unmark

_CELL = re.compile(rf"{NUMBER}|-")


class GenericReader(TableReader):
    OPENING = r"Report [\w.-]{1,64}:(?: |$)"
    HINTS = ("Report ",)

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self.needs_end_line = True
        self.certain = False
        self._before_rule: list[str] = []
        self._columns: list[tuple[str, float]] = []
        self._width = 0
        self._narrow: list[str] = []  # cases of the rows that are narrower than the rule
        self._suspect: tuple[int, str] | None = None

    def feed(self, text: str) -> bool:
        if self.line == self.first_line:
            name, _, title = text.removeprefix("Report ").partition(":")
            self.name = name
            self._table = self.table(name, f"{name}: {title.strip()[:200]}".rstrip(": "))
        elif self.closed:
            return False
        elif is_rule(text):
            self._rule(text)
        elif self._columns:
            return self._row(text)
        else:
            self._before_rule = [*self._before_rule[-limits.MAX_REMARKS:], text]
            return False
        return True

    def _rule(self, text: str) -> None:
        if self._columns or self.problems:
            self.closed = True
            return
        self.certain = True
        self._width = len(text)
        count = len(text.split())
        fitting = [words for words in map(str.split, self._before_rule) if len(words) == count]
        # Other messages may stand around the heading.
        fitting = [words for words in fitting if words[0] == "case"] or fitting
        if not fitting or count < 2:
            self.fail("has a damaged heading")
            return
        for metric, unit, factor in map(heading, fitting[-1][1:]):
            if metric in self._table.units:  # as in hits and hits(%)
                metric = f"{metric}({unit})"
            self._columns.append((metric, factor))
            self._table.units[metric] = unit or COUNT

    def _row(self, text: str) -> bool:
        bare, oversubscribed = unmark(text)
        case, *cells = bare.rsplit(None, len(self._columns)) or [""]
        if len(cells) != len(self._columns) or not all(map(_CELL.fullmatch, cells)):
            if self._suspect is None and "  " in text:
                self._suspect = self.line, text
            return False
        row = Row(" ".join(case.split()),
                  {metric: round(float(cell) * factor, 12 if factor == 1 else 3)
                   for (metric, factor), cell in zip(self._columns, cells) if cell != "-"},
                  oversubscribed)
        self.add(self._table, row)
        self.rows_read += 1
        if len(bare) < self._width:
            self._narrow.append(row.case)
        return True

    def finish(self, declared_rows: int | None) -> None:
        if declared_rows is None:
            return
        # A row fills its columns. A narrower line among full ones is another message that
        # happens to end in numbers, or a row that has lost characters: the count tells which.
        if len(self._narrow) < self.rows_read and self.rows_read > declared_rows:
            for case in self._narrow:
                self._table.rows.pop(case, None)
            self.rows_read -= len(self._narrow)
        if self.rows_read < declared_rows and self._suspect:
            self.line, text = self._suspect
            self.damaged(text)
