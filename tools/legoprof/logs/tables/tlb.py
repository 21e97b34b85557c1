"""Reads the TLB shootdown report into the tables tlb_cpus, tlb_pages and tlb_sweep."""

import re

from legoprof.logs.model import COUNT, NS, Row, Table
from legoprof.logs.table_reader import TableReader, fields, unmark

_TITLE = r"Profile \(#\d+\) TLB Shootdown"
_ROW = re.compile(r"(?:\.\.\.|…) +(nr_cpus|nr_pages|sweep_pages): *([0-9]{1,9}) +(.*)")
_LIKE_A_ROW = re.compile(r"\.\.\. +(?:nr_|sweep_)|.*(?:nr_cpus:|nr_pages:|sweep_pages:)")
_PAGES_HEADING = re.compile(r"CPU\d+ +-> +CPU\d+ +#ceiling=([0-9]{1,9}) ")
_BEST = re.compile(r"Best ceiling: ([0-9]{1,9}) pages")
_DONE = re.compile(r"Profile TLB Shootdown at CPU\d+ (?:\.\.\.|…) done")
_PARTS = {  # a row's first word: table, title, the times that each row has
    "nr_cpus": ("tlb_cpus", "TLB shootdown: flush all, by remote CPUs", {"latency"}),
    "nr_pages": ("tlb_pages", "TLB shootdown: one remote CPU, by pages", {"latency"}),
    "sweep_pages": ("tlb_sweep", "TLB ceiling sweep: flush and refill", {"single", "all"}),
}


class TlbReader(TableReader):
    name = "tlb"
    OPENING = _TITLE + r"|\.\.\. +(?:nr_cpus|nr_pages|sweep_pages):"
    HINTS = ("TLB Shootdown", "nr_cpus:", "nr_pages:", "sweep_pages:")
    ONCE_A_BOOT = True

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self._part("nr_cpus")
        self._previous: dict[str, int] = {}
        self._ceiling: str | None = None

    def continues(self, text: str) -> bool:
        return text.startswith("...") and not self.closed

    def _part(self, word: str) -> Table:
        name, title, _ = _PARTS[word]
        return self.table(name, title)

    def feed(self, text: str) -> bool:
        if match := _ROW.match(text):
            if self.line == self.first_line:
                self.fail("has lost its start: this row comes first")
            return self._row(match[1], int(match[2]), match[3]) or self.damaged(text)
        if match := _PAGES_HEADING.match(text):
            self._ceiling = self._part("nr_pages").facts["ceiling"] = match[1]
        elif match := _BEST.match(text):
            self._part("sweep_pages").facts["best_ceiling"] = match[1]
        elif _DONE.match(text):
            self.closed = True
        elif _LIKE_A_ROW.match(text):
            self.damaged(text)
        else:
            return self.line == self.first_line or text.startswith("FLUSH_ALL")
        return True

    def _row(self, word: str, count: int, rest: str) -> bool:
        rest, oversubscribed = unmark(rest)
        found = fields(rest)
        previous, self._previous[word] = self._previous.get(word), count
        # The `ns` after a time shows that it has all its digits.
        if not found or not _PARTS[word][2] <= found[1]:
            return False
        values, times = found
        table = self._part(word)
        self.needs_end_line |= len(values) > 1
        # LegoOS has no end line, so only the steps from row to row show that one is missing.
        expected = {"nr_cpus": count if previous is None else previous - 1,
                    "nr_pages": (previous or 0) + 1}.get(word, count)
        if str(count) in table.rows or (count != expected and not self.needs_end_line
                                        and not self.problems):
            self.fail(f"has a row missing or doubled before {word} {count}")
        if not values.keys() <= table.units.keys():
            table.units |= {name: NS if name in times else COUNT for name in values}
        self.add(table, Row(str(count), dict(values), oversubscribed))
        self.rows_read += 1
        return True

    def finish(self, declared_rows: int | None) -> None:
        if self._ceiling and "tlb_sweep" in self.tables:
            self.tables["tlb_sweep"].facts["ceiling"] = self._ceiling
        if declared_rows is None and not self.problems:
            if self._previous.get("nr_cpus") != 0:
                self.fail("lacks its row for nr_cpus 0")
            elif self._ceiling and "nr_pages" not in self._previous:
                self.fail("lacks its nr_pages rows")
