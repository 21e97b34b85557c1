"""A section for each table: every row's change with its interval, and the numbers."""

from collections.abc import Iterator

from legoprof.compare import sections, wording
from legoprof.compare.model import Comparison, Line, Verdict
from legoprof.report import figures, page, words

ORDER = 200
_MAX_FIGURES = 50
_COLOURS = {Verdict.REGRESSION: figures.ORANGE, Verdict.IMPROVEMENT: figures.BLUE,
            Verdict.SAME: figures.INK}


def _changes(comparison: Comparison, lines: list[Line]) -> page.Html:
    """A forest plot. Cases that are numbers stand in their order, so that a trend shows."""
    shown = lines[:2 * figures.MAX_ROWS]
    if all(line.case.isdecimal() for line in shown):
        shown.sort(key=lambda line: (line.metric, len(line.case), line.case))
    several = len({line.metric for line in shown}) > 1
    axes = figures.row_plot([line.case + " *" * line.oversubscribed + f"  {line.metric}" * several
                             for line in shown])
    if comparison.threshold:
        axes.axvspan(-100 * comparison.threshold, 100 * comparison.threshold, color="#e9edf1",
                     zorder=0, label=f"within {100 * comparison.threshold:g}%")
    axes.axvline(0, color=figures.INK, linewidth=0.8)
    for verdict in Verdict:
        mine = [(y, line) for y, line in enumerate(shown) if line.verdict is verdict]
        colour = _COLOURS.get(verdict, figures.GREY)
        spans = [(y, 100 * line.interval[0], 100 * line.interval[1])
                 for y, line in mine if line.interval]
        if spans:
            axes.hlines(*zip(*spans), color=colour, linewidth=1.3)
        if mine:
            axes.plot([100 * (line.change or 0) for _, line in mine], [y for y, _ in mine], "o",
                      color=colour, markersize=5, label=verdict.value)
    axes.set_xlabel("change from A to B (%)")
    figures.legend(axes)
    caption = f"The change in each row of {lines[0].table}"
    caption += ", with its 95% interval." if any(line.interval for line in shown) else "."
    return figures.finish(
        axes, caption + f" The worst {len(shown)} of {len(lines)}." * (len(shown) < len(lines)))


def render(comparison: Comparison) -> Iterator[page.Section]:
    tables: dict[tuple[str, str], list[Line]] = {
        (node.name, table.name): [] for boot in comparison.a.boots
        for node, table in boot.whole_tables()}
    for line in comparison.lines:
        tables[line.node, line.table].append(line)
    for number, ((node, table), lines) in enumerate(item for item in tables.items() if item[1]):
        drawn = [line for line in lines
                 if line.verdict is not Verdict.NOT_JUDGED and line.change is not None]
        worth_drawing = number < _MAX_FIGURES and any(line.change for line in drawn)
        body = [_changes(comparison, drawn)] if worth_drawing else []
        body.append(page.folded(f"Table {table} ({words.plural(len(lines), 'row')})",
                                sections.numbers(comparison, lines),
                                shut=bool(body) or len(lines) > 16))
        if any(line.oversubscribed for line in lines):
            body += map(page.note, wording.footnotes(comparison))
        yield page.Section(table, body, group=node)
