"""Each lock's total wait on both sides, which also shows contention that came or went."""

from collections.abc import Iterator, Sequence
from statistics import median

from legoprof.compare import functions
from legoprof.compare.model import Comparison
from legoprof.logs.model import Boot, Table
from legoprof.report import figures, page, words

ORDER = 150


def _tables(boots: Sequence[Boot], node: str) -> list[Table]:
    return [table for boot in boots for log, table in boot.whole_tables()
            if (log.name, table.name) == (node, "lockstat")]


def _waits(tables: Sequence[Table]) -> dict[str, float]:
    """Medians over the boots that profiled locks. Nobody waited for a lock that a boot lacks."""
    columns = [table.column("wait_total") for table in tables]
    return {case: median(column.get(case, 0) for column in columns)
            for case in set().union(*columns)}


def _figure(a: dict[str, float], b: dict[str, float], unit: str) -> Iterator[page.Html]:
    larger = {case: max(a.get(case, 0), b.get(case, 0)) for case in a.keys() | b.keys()}
    cases = sorted(filter(larger.__getitem__, larger), key=lambda case: (-larger[case], case))
    if not cases:
        return
    shown = cases[:figures.MAX_ROWS]
    # Two lines a lock, so that each bar has room for its value.
    axes = figures.row_plot([label for case in shown for label in (case, "")])
    for place, name, waits, colour in ((0, "A", a, figures.GREY), (0.8, "B", b, figures.GREEN)):
        values = [waits.get(case, 0) for case in shown]
        bars = axes.barh([2 * i + place for i in range(len(shown))], values, height=0.72,
                         color=colour, label=name)
        axes.bar_label(bars, [words.quantity(value, unit) for value in values], padding=4, size=8.5)
    axes.margins(x=0.1)
    figures.scale(axes.xaxis, "total wait", unit, larger[shown[0]])
    figures.legend(axes)
    cut = f" The largest {len(shown)} of {len(cases)}." * (len(shown) < len(cases))
    yield figures.finish(axes, "How long each lock was waited for: the median over each side's "
                               f"boots. Totals grow with the work done, so are not judged.{cut}")


def render(comparison: Comparison) -> Iterator[page.Section]:
    for node in dict.fromkeys(line.node for line in comparison.lines if line.table == "lockstat"):
        in_a = _tables(comparison.a.boots, node)
        both = functions.align([*in_a, *_tables(comparison.b.boots, node)])
        a, b = _waits(both[:len(in_a)]), _waits(both[len(in_a):])
        if a and b and (body := list(_figure(a, b, comparison.unit))):
            yield page.Section(f"Waits for locks on {node}", body)
