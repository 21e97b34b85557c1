"""The sections of the HTML comparison. Each module here is found by itself, and has

    ORDER: int                  its place on the page
    def render(comparison: Comparison) -> Iterator[page.Section]

`comparison.a.boots` and `comparison.b.boots` have the logs' tables.
"""

from collections.abc import Sequence

from legoprof.compare import wording
from legoprof.compare.model import Comparison, Line, Verdict
from legoprof.report import page


def numbers(comparison: Comparison, lines: Sequence[Line]) -> page.Html:
    (headings, *rows), left = wording.grid(comparison, lines)
    for line, row in zip(lines, rows):
        if line.verdict in (Verdict.REGRESSION, Verdict.IMPROVEMENT):
            row[-1] = page.tag("span", row[-1], class_=line.verdict.value)
    return page.grid(headings, rows, left)
