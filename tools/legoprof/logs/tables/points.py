"""Reads the table of profile points. A point that never ran has no minimum or percentiles."""

import re

from legoprof.logs.model import COUNT, Row
from legoprof.logs.table_reader import NUMBER, TableReader, heading, is_rule, unmark

_TITLE = "Kernel Profile Points"
_HEADING = re.compile(r"Status +Name +(Total\(s\) +NR +Avg\(ns\).*)")
_OLD_HEADING = r"status +name +total +nr +avg\.ns$"  # LegoOS's in April 2018
_ROW = re.compile(rf"(?:on|off) +(\S+) +([0-9]{{1,12}}\.[0-9]{{9}}(?: +(?:{NUMBER}|-))+)"
                  r"(?: +(\S.*:[0-9]+))?")
_LIKE_A_ROW = re.compile(r"(?:on|off)(?:$|  | +\S+ +\d+\.\d)|.*\d\.\d{9} +\d+ +\d+")


class PointsReader(TableReader):
    name = "points"
    OPENING = _TITLE + r"$|Status +Name +Total\(s\)|(?:on|off) +\S+ +\d+\.\d{9} |" + _OLD_HEADING
    HINTS = (_TITLE, "Total(s)", "-------  ---")
    ROW_STARTS = ("on ", "off ")

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self._table = self.table("points", "Profile points")
        self._columns: list[tuple[str, float]] = []
        self._rules = 0
        self._has_source = False

    def continues(self, text: str) -> bool:
        if text.startswith(("Status", "status")):
            return not self._columns and not self.problems
        return not text.startswith(_TITLE) and not self.closed

    def feed(self, text: str) -> bool:
        if self.closed:
            return False
        bare, oversubscribed = unmark(text)
        if match := _ROW.fullmatch(bare):
            if not self._columns:
                if not self.problems:
                    self.fail("has lost its heading: this row comes first")
                return True
            row = Row(match[1], {}, oversubscribed, source=match[3] or "")
            return self._row(row, match[2].split()) or self.damaged(text)
        if is_rule(text):
            self._rules += 1
            self.closed = self._rules > 1 or self.rows_read > 0
        elif match := _HEADING.match(text):
            self._heading(match[1])
        elif re.match(_OLD_HEADING, text):
            self._heading("Total(s) NR Avg(ns)")
        elif _LIKE_A_ROW.match(text):
            self.damaged(text)
        else:
            return text == _TITLE
        return True

    def _heading(self, text: str) -> None:
        for metric, unit, factor in map(heading, text.removesuffix("Source").split()):
            self._columns.append((metric.lower(), factor))
            self._table.units[metric.lower()] = unit or COUNT
        self._has_source = text.endswith("Source")
        self.needs_end_line |= len(self._columns) > 3

    def _row(self, row: Row, cells: list[str]) -> bool:
        if (len(cells) != len(self._columns) or cells[1] == "-"
                or self._has_source != bool(row.source)):
            return False
        values = {metric: float(cell) * factor
                  for (metric, factor), cell in zip(self._columns, cells) if cell != "-"}
        values["total"] = float(cells[0].replace(".", ""))
        if not values["nr"]:
            values = {metric: value for metric, value in values.items()
                      if metric in ("total", "nr", "avg", "self", "open")} | {"avg": 0.0}
        elif 5 * (values.get("avg", 0) + 1) < values["total"] / values["nr"]:
            return False  # LegoOS's last column has lost digits
        row.values = values
        self.add(self._table, row)
        self.rows_read += 1
        return True
