"""Reads /prof/stacks: the tables `stacks` and `trace_me`. A row's case is its folded stack."""

import re

from legoprof import names
from legoprof.logs.model import COUNT, PERCENT, Row, Table
from legoprof.logs.table_reader import TableReader, is_rule

_ROW = re.compile(r"([0-9]{1,20}) +[0-9]{1,3}\.[0-9]{2}  (.+)")
_GOES_ON = " \\"
_LONGEST_STACK = 128 * 801  # of the longest names


class StacksReader(TableReader):
    OPENING = r"(?:Sampled|TRACE_ME) Stacks \(top #"
    HINTS = (" Stacks (top #",)

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self.needs_end_line = True
        self._unfinished: Row | None = None

    def feed(self, text: str) -> bool:
        if self.line == self.first_line:
            sampled = text.startswith("Sampled")
            self.name = "stacks" if sampled else "trace_me"
            self._table = self.table(self.name, "Sampled stacks" if sampled else "TRACE_ME stacks")
            self._table.units = {"nr": COUNT, "percent": PERCENT}
        elif match := _ROW.fullmatch(text):
            if self._unfinished:
                self.damaged(self._unfinished.case)
            self._extend(Row("", {"nr": float(match[1])}), match[2])
        elif text.startswith(";"):
            if not self._unfinished or len(self._unfinished.case) > _LONGEST_STACK:
                return self.damaged(text)
            self._extend(self._unfinished, text)
        else:
            return is_rule(text) or text.startswith("NR ")
        return True

    def _extend(self, row: Row, text: str) -> None:
        row.case += text.removesuffix(_GOES_ON)
        self._unfinished = row if text.endswith(_GOES_ON) else None
        if not self._unfinished:
            self.add(self._table, row)
            self.rows_read += 1

    def demangle(self, cases: list[str]) -> list[str]:
        """A name can have a semicolon, as in Rust's `[u8; 4]`. A thread's name is no symbol."""
        frames = list({frame for case in cases for frame in case.split(";")[1:]})
        plain = {frame: name.replace(";", ":")
                 for frame, name in zip(frames, names.demangle_all(frames))}
        return [";".join([thread, *map(plain.__getitem__, stack)])
                for thread, *stack in (case.split(";") for case in cases)]

    def close(self, end: dict[str, str] | None, unit: str) -> list[Table]:
        if end:
            self._check_totals(end)
        return super().close(end, unit)

    def _check_totals(self, end: dict[str, str]) -> None:
        if not all(re.fullmatch("[0-9]{1,20}", end.get(key, "")) for key in ("kept", "taken")):
            self.fail("has an end line without its kept and taken counts")
            return
        shown, kept = sum(self._table.column("nr").values()), int(end["kept"])
        if shown > kept:
            self.fail(f"has {shown:.0f} samples in its rows, but kept only {kept}")
        for row in self._table.rows.values():
            row.values["percent"] = 100 * row.values["nr"] / (kept or 1)
