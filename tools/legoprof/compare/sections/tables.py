"""A section for each table: every row's change with its interval, and the numbers."""

from collections.abc import Iterator

from legoprof.compare import sections, wording
from legoprof.compare.model import Comparison, Line, Verdict
from legoprof.report import figures, page, words

ORDER = 200
_MAX_TABLES_DRAWN = 50
_COLOURS = {Verdict.REGRESSION: figures.ORANGE, Verdict.IMPROVEMENT: figures.BLUE,
            Verdict.SAME: figures.INK}


def _mark_changes(axes: figures.Axes, comparison: Comparison, places: list[tuple[int, Line]],
                  upright: bool) -> None:
    """Each line's change and interval at its place; `upright` puts the change on the y axis."""
    span, zero, bars, axis = ((axes.axhspan, axes.axhline, axes.vlines, axes.yaxis) if upright else
                              (axes.axvspan, axes.axvline, axes.hlines, axes.xaxis))
    if comparison.threshold:
        span(-100 * comparison.threshold, 100 * comparison.threshold, color="#e9edf1", zorder=0,
             label=f"within {100 * comparison.threshold:g}%")
    zero(0, color=figures.INK, linewidth=0.8)
    for verdict in Verdict:
        mine = [(place, line) for place, line in places if line.verdict is verdict]
        colour = _COLOURS.get(verdict, figures.GREY)
        if spans := [(place, 100 * line.interval[0], 100 * line.interval[1])
                     for place, line in mine if line.interval]:
            bars(*zip(*spans), color=colour, linewidth=1.1)
        if points := [(place, 100 * (line.change or 0)) for place, line in mine]:
            axes.plot(*list(zip(*points))[::1 if upright else -1], "o", color=colour,
                      label=verdict.value)
    axis.set_label_text("change from A to B (%)")
    figures.legend(axes)


def _caption(lines: list[Line]) -> str:
    return (f"The change in each row of {lines[0].table}"
            + ", with its 95% interval" * any(line.interval for line in lines) + ".")


def _by_name(comparison: Comparison, lines: list[Line]) -> page.Html:
    shown = lines[:2 * figures.MAX_ROWS]
    axes = figures.row_plot([f"{line.case}{' *' * line.oversubscribed}  {line.metric}"
                             for line in shown])
    _mark_changes(axes, comparison, list(enumerate(shown)), upright=False)
    cut = f" The worst {len(shown)} of {len(lines)}." * (len(shown) < len(lines))
    return figures.finish(axes, _caption(shown) + cut)


def _by_count(comparison: Comparison, lines: list[Line]) -> Iterator[page.Html]:
    """Cases that are numbers lie along an axis, so that a trend shows."""
    across = words.ACROSS[lines[0].table]
    for metric in sorted({line.metric for line in lines}):
        places = sorted(((int(line.case), line) for line in lines if line.metric == metric),
                        key=lambda pair: pair[0])
        counts = [count for count, _ in places]
        axes = figures.count_plot(across)
        for name, colour, samples in (("A", figures.INK, [line.a for _, line in places]),
                                      ("B", figures.GREEN, [line.b for _, line in places])):
            axes.plot(counts, [sample.median for sample in samples], "o-", color=colour,
                      markersize=3, label=name)
            bands = [sample.interval or (sample.median, sample.median) for sample in samples]
            axes.fill_between(counts, *zip(*bands), color=colour, alpha=0.15, linewidth=0)
        axes.set_ylim(bottom=0)
        figures.scale(axes.yaxis, metric, places[0][1].unit, axes.get_ylim()[1])
        figures.legend(axes)
        banded = any(line.a.interval or line.b.interval for _, line in places)
        yield figures.finish(axes, "The median over each side's boots"
                                   + ", with its 95% interval" * banded + ".")
        axes = figures.count_plot(across)
        _mark_changes(axes, comparison, places, upright=True)
        yield figures.finish(axes, _caption(lines))


def _figures(comparison: Comparison, lines: list[Line]) -> list[page.Html]:
    lines = [line for line in lines
             if line.verdict is not Verdict.NOT_JUDGED and line.change is not None]
    if not any(line.change for line in lines):
        return []
    if lines[0].table in words.ACROSS and all(line.case.isdecimal() for line in lines):
        return [page.side_by_side(_by_count(comparison, lines))]
    return [_by_name(comparison, lines)]


def render(comparison: Comparison) -> Iterator[page.Section]:
    tables: dict[tuple[str, str], list[Line]] = {
        (node.name, table.name): [] for boot in comparison.a.boots
        for node, table in boot.whole_tables()}
    for line in comparison.lines:
        tables[line.node, line.table].append(line)
    for number, ((node, table), lines) in enumerate(item for item in tables.items() if item[1]):
        body = _figures(comparison, lines) if number < _MAX_TABLES_DRAWN else []
        body.append(page.folded(f"Table {table} ({words.plural(len(lines), 'row')})",
                                sections.numbers(comparison, lines),
                                shut=bool(body) or len(lines) > 16))
        if any(line.oversubscribed for line in lines):
            body += map(page.note, wording.footnotes(comparison))
        yield page.Section(table, body, group=node)
