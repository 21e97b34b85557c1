"""Reads the heatmap. Percentages are worked out from the counts, since LegoOS prints wrong ones."""

import re

from legoprof import names
from legoprof.logs.model import COUNT, PERCENT, Row
from legoprof.logs.table_reader import TableReader, is_rule

_TITLE = re.compile(r"Kernel Heatmap +\(top #([0-9]{1,9})\)")
_ROW = re.compile(r"(?:0x)?[0-9a-f]{16} +(\S+(?: +\S+)*?) +([0-9]{1,20}) +\d+\.\d\d")
_LIKE_A_ROW = re.compile(r"(?:0x)?[0-9a-f]{16}(?: |$)|ffff[0-9a-f]*$|.*\S  +\d+  +\d+\.\d\d$")
_TOTAL = re.compile(r"([0-9]{1,20}) +\d+\.\d\d")


class HeatmapReader(TableReader):
    name = "heatmap"
    OPENING = r"Kernel Heatmap +\(top #|Address +Function +NR +%"
    HINTS = ("Kernel Heatmap", " Function ")
    ROW_STARTS = ("ffff",)

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self._table = self.table("heatmap", "Heatmap")
        self._table.units = {"nr": COUNT, "percent": PERCENT}
        self._rules = self._top = 0
        self._total: int | None = None

    def continues(self, text: str) -> bool:
        return text.startswith("Address") and not self._rules

    def feed(self, text: str) -> bool:
        if self.closed:
            return False
        if match := _ROW.fullmatch(text):
            self.add(self._table, Row(match[1], {"nr": float(match[2])},
                                      in_kernel=text.startswith(("ffff", "0xffff"))))
            self.rows_read += 1
        elif is_rule(text):
            self._rules += 1
        elif (self._rules > 1 or self.rows_read) and (match := _TOTAL.fullmatch(text)):
            self._total = int(match[1])
            self.closed = True
        elif match := _TITLE.match(text):
            self._top = int(match[1])
        elif _LIKE_A_ROW.match(text):
            self.damaged(text)
        else:
            return text.startswith("Address")
        return True

    def finish(self, declared_rows: int | None) -> None:
        rows = self._table.rows.values()
        if in_programs := {names.without_rank(row.case) for row in rows if not row.in_kernel}:
            cases = (names.without_rank(row.case) for row in rows)
            self.rename(self._table, [
                case + names.IN_KERNEL * (row.in_kernel and case in in_programs)
                for row, case in zip(rows, cases)])
        shown = sum(self._table.column("nr").values())
        if self._total is None:
            if self.rows_read and not self.problems:
                self.fail("lacks the line with its total")
            return
        # With no end line to count the rows: a table shorter than its `top` shows every sample.
        short = declared_rows is None and self.rows_read < self._top and not self.problems
        if shown > self._total or (short and shown < self._total):
            self.fail(f"has {shown:.0f} samples in its rows, but a total of {self._total}")
            return
        self._table.facts["samples"] = str(self._total)
        for row in self._table.rows.values():
            row.values["percent"] = 100 * row.values["nr"] / (self._total or 1)
