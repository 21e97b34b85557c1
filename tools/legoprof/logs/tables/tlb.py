"""Reads the TLB shootdown report into the tables tlb_cpus, tlb_pages and tlb_sweep."""

import re

from legoprof.logs.model import COUNT, NS, Row, Table
from legoprof.logs.table_reader import Layout, TableReader, fields

_TITLE = r"Profile \(#\d+\) TLB Shootdown"
_ROW = re.compile(r"(?:\.\.\.|…) +(nr_cpus|nr_pages|sweep_pages): *(?=[0-9]{1,9} )0*([0-9]+) +(.*)")
_LIKE_A_ROW = re.compile(r"\.\.\. +(?:nr_|sweep_)|.*(?:nr_cpus:|nr_pages:|sweep_pages:)")
_PAGES_HEADING = re.compile(r"CPU\d+ +-> +CPU\d+ +#ceiling=([0-9]{1,9}) ")
_BEST = re.compile(r"Best ceiling: ([0-9]{1,9}) pages")
_DONE = re.compile(r"Profile TLB Shootdown at CPU\d+ (?:\.\.\.|…) done")
_PARTS = {  # a row's first word: table, title, the times that each row has
    "nr_cpus": ("tlb_cpus", "TLB shootdown: flush all, by remote CPUs", {"latency"}),
    "nr_pages": ("tlb_pages", "TLB shootdown: one remote CPU, by pages", {"latency"}),
    "sweep_pages": ("tlb_sweep", "TLB ceiling sweep: flush and refill", {"single", "all"}),
}


def _follows(word: str, previous: str | None, count: int) -> bool:
    """LegoOS has no end line, so only the steps from row to row show that one is missing."""
    if word == "nr_cpus":
        return previous in (None, str(count + 1))
    return word != "nr_pages" or count == int(previous or 0) + 1


class TlbReader(TableReader):
    name = "tlb"
    OPENING = _TITLE + r"|\.\.\. +(?:nr_cpus|nr_pages|sweep_pages):"
    HINTS = ("TLB Shootdown", "nr_cpus:", "nr_pages:", "sweep_pages:")
    ROW_STARTS = ("... ",)
    ONCE_A_BOOT = True

    def __init__(self, source: str, line: int) -> None:
        super().__init__(source, line)
        self._current = self._part("nr_cpus")
        self._previous: dict[str, str] = {}
        self._checked: tuple[str, Layout | None] = ("", None)  # of the row before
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
            return self._row(*match.groups()) or self.damaged(text)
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

    def _row(self, word: str, case: str, rest: str) -> bool:
        layout, numbers = fields(rest)
        previous, self._previous[word] = self._previous.get(word), case
        if not layout or ((word, layout) != self._checked and not self._take_up(word, layout)):
            return False
        if case in self._current.rows or not (self.needs_end_line or self.problems
                                              or _follows(word, previous, int(case))):
            self.fail(f"has a row missing or doubled before {word} {case}")
        self.add(self._current,
                 Row(case, dict(zip(layout.names, numbers)), layout.oversubscribed))
        self.rows_read += 1
        return True

    def _take_up(self, word: str, layout: Layout) -> bool:
        # The `ns` after a time shows that it has all its digits.
        if not _PARTS[word][2] <= layout.times:
            return False
        self._checked, self._current = (word, layout), self._part(word)
        self.needs_end_line |= len(layout.names) > 1
        for name in layout.names:
            self._current.units.setdefault(name, NS if name in layout.times else COUNT)
        return True

    def finish(self, declared_rows: int | None) -> None:
        if self._ceiling and "tlb_sweep" in self.tables:
            self.tables["tlb_sweep"].facts["ceiling"] = self._ceiling
        if declared_rows is None and not self.problems:
            if self._previous.get("nr_cpus") != "0":
                self.fail("lacks its row for nr_cpus 0")
            elif self._ceiling and "nr_pages" not in self._previous:
                self.fail("lacks its nr_pages rows")
