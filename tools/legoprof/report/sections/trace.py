"""The trace: where remote misses spent their time, on both sides of the link."""

from collections.abc import Iterator
from pathlib import Path

from legoprof.errors import LegoprofError
from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import figures, page, sections
from legoprof.trace import tool, wording
from legoprof.trace.tool import Facts

ORDER = 450
_TITLE = "Remote misses, part by part"
_COLOURS = {"entry": figures.GREY, "lock": figures.ORANGE, "eviction": figures.AMBER,
            "request": figures.SKY, "queue": figures.PINK, "handler": figures.GREEN,
            "reply": figures.BLUE, "remote": figures.BLUE, "prefetch": "#f0e442",
            "mapping": figures.INK}


def _stacked_bars(facts: Facts, columns: dict[str, Facts], caption: str) -> page.Html:
    axes = figures.row_plot(list(columns))
    axes.figure.set_figheight(1.3 + 0.3 * len(columns))
    ends = [0.0] * len(columns)
    for part in wording.parts_shown(facts["misses"]):
        widths = [column["parts"][part] for column in columns.values()]
        axes.barh(range(len(columns)), widths, left=ends, height=0.68, color=_COLOURS[part],
                  label=wording.PARTS[part])
        ends = [end + width for end, width in zip(ends, widths)]
    figures.scale(axes.xaxis, "time in the miss", wording.unit(facts), max(ends))
    figures.legend(axes)
    return figures.finish(axes, caption)


def _table(rows: list[list[str]]) -> page.Html:
    return page.grid(rows[0], rows[1:])


def _breakdown(facts: Facts) -> Iterator[page.Html]:
    """The slowest get a figure of their own: on their scale a usual miss would not show."""
    misses = facts["misses"]
    columns = wording.miss_columns(misses)
    usual = {name: columns.pop(name) for name in ("p50", "p99", "mean")}
    yield _stacked_bars(facts, usual, f"The parts of {misses['remote']:,} remote misses.")
    yield _stacked_bars(facts, columns, "The slowest misses, one by one.")
    headings, *rows = wording.miss_rows(facts)
    yield page.grid(headings, ([name, *(f"{int(cell):,}" for cell in cells)]
                               for name, *cells in rows))
    yield page.folded("Where the slowest are in the trace", _table(wording.slowest_rows(misses)))
    yield from map(page.note, (*wording.miss_notes(facts), *wording.clocks(facts)))


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    files = tool.files_in(Path(boot.source))
    if node is not boot.node() or not files:
        return
    try:
        facts = tool.run("misses", files)
    except LegoprofError as error:
        yield page.Section(_TITLE, [page.banner(f"Left out: {error}", serious=True)])
        return
    body = [page.banner(sections.sentence(text), serious=True)
            for text in (*wording.damage(facts), *wording.warnings(facts))]
    if facts["misses"]["remote"]:
        body += _breakdown(facts)
    if body:
        yield page.Section(_TITLE, body)
