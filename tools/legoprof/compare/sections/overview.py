"""What differs between the sides, the rows that moved, and the rows that only one side has."""

from collections.abc import Iterator

from legoprof.compare import sections, wording
from legoprof.compare.model import Comparison, Verdict
from legoprof.report import page

ORDER = 100


def render(comparison: Comparison) -> Iterator[page.Section]:
    if comparison.differences:
        yield page.Section("What differs",
                           [page.grid(["setting", "A", "B"], comparison.differences, (0, 1, 2))])
    moved = comparison.having(Verdict.REGRESSION) + comparison.having(Verdict.IMPROVEMENT)
    if moved:
        yield page.Section("Changes, worst first", [sections.numbers(comparison, moved)])
    if lone := list(wording.lone_rows(comparison)):
        yield page.Section("On one side only", [page.tag("p", text) for text in lone])
