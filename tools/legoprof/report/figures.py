"""Draws figures with matplotlib, in one style, as inline SVG whose text stays text.

The same data gives the same bytes. The colours are Okabe and Ito's, which colour-blind readers
can tell apart.
"""

import io
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib import figure, ticker

from legoprof import names
from legoprof.logs.model import NS, Row, Table
from legoprof.report import page, words

Axes = Any
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
INK, GREY = "#1c2430", "#8792a0"
MAX_ROWS = 30  # in one figure; the table beside it has them all
_HALF, _WIDE = 5.0, 10.3  # inches

logging.getLogger("matplotlib").setLevel(logging.ERROR)
matplotlib.rcdefaults()
matplotlib.rcParams.update({
    "svg.fonttype": "none", "svg.hashsalt": "legoprof", "text.parse_math": False,
    "font.size": 9.5, "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True,
    "axes.edgecolor": INK, "axes.labelcolor": INK, "text.color": INK, "xtick.color": INK,
    "ytick.color": INK, "grid.color": "#e6eaee", "legend.frameon": False,
    "lines.linewidth": 1.5, "lines.markersize": 4})


def plot() -> Axes:
    """Half a page's width, for y against x."""
    axes = figure.Figure(figsize=(_HALF, 3.2), layout="constrained").subplots()
    axes.grid(axis="y")
    return axes


def count_plot(across: str) -> Axes:
    """The same, where x is a count."""
    axes = plot()
    axes.set_xlabel(across)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1,
                                                    steps=(1, 2, 5, 10)))
    return axes


def row_plot(labels: Sequence[str]) -> Axes:
    """The page's width, with label i at y = i, from the top down."""
    height = 0.95 + 0.21 * len(labels)
    axes = figure.Figure(figsize=(_WIDE, height), layout="constrained").subplots()
    axes.set_yticks(range(len(labels)), names.abbreviate(labels, 48))
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return axes


def scale(axis: Any, what: str, unit: str, top: float) -> None:
    """Label a linear axis. Times are shown in the unit that fits the largest value."""
    factor, name = words.time_scale(top) if unit == NS else (1.0, unit)
    axis.set_major_formatter(lambda value, _: f"{value / factor:,.10g}")
    axis.set_label_text(words.heading(what, name))


def legend(axes: Axes, keys: Sequence[Any] | None = None, columns: int = 5) -> None:
    axes.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns,
                borderaxespad=0.6, handlelength=1.4, columnspacing=0.9, handletextpad=0.4,
                borderpad=0, fontsize=8.5)


def label(row: Row) -> str:
    return row.case + " *" * row.oversubscribed


def bars(rows: Sequence[Row], metric: str, what: str, unit: str) -> Axes:
    """A horizontal bar for each row, with its value at the end."""
    values = [row.values[metric] for row in rows]
    axes = row_plot([label(row) for row in rows])
    drawn = axes.barh(range(len(rows)), values, height=0.68, color=BLUE)
    axes.bar_label(drawn, [words.quantity(value, unit) for value in values], padding=4, size=8.5)
    axes.margins(x=0.1)
    scale(axes.xaxis, what, unit, max(values))
    return axes


def distributions(rows: Sequence[Row], what: str, unit: str) -> Axes:
    """A box plot from the percentiles that each row has, on a logarithmic axis."""
    axes = row_plot([label(row) for row in rows])

    def having(*metrics: str) -> list[list[float]]:
        found = [(y, *(row.values[m] for m in metrics)) for y, row in enumerate(rows)
                 if all(row.values.get(m, 0) > 0 for m in metrics)]
        return [list(column) for column in zip(*found)]

    if span := having("min", "max"):
        axes.hlines(*span, color=GREY, linewidth=0.8, label="min to max")
    if span := having("p25", "p75"):
        axes.hlines(*span, color=SKY, linewidth=7, label="p25 to p75")
    for metric, marker, colour, size in (("p50", "|", INK, 10), ("p99", "o", ORANGE, 4),
                                         ("p99.9", "x", ORANGE, 4)):
        if marks := having(metric):
            axes.plot(marks[1], marks[0], marker, color=colour, markersize=size,
                      markeredgewidth=2 if metric == "p50" else 1, label=metric)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axes.xaxis.set_major_formatter(
        lambda value, _: words.quantity(value, unit) if unit == NS else f"{value:,.10g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.set_xlabel(f"{what if unit == NS else words.heading(what, unit)}, logarithmic scale")
    legend(axes)
    return axes


def finish(axes: Axes, caption: str) -> page.Html:
    out = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.simplefilter("ignore", UserWarning)
        axes.figure.savefig(out, format="svg",
                            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = out.getvalue()
    return page.tag("figure", page.Html(svg[svg.index("<svg"):]), page.tag("figcaption", caption),
                    class_="wide" if axes.figure.get_figwidth() > _HALF else "")


def largest(table: Table, metric: str) -> tuple[list[Row], str]:
    """The rows to draw, by falling `metric`, and a caption's end if that leaves some out."""
    rows = sorted((row for row in table.rows.values() if row.values.get(metric, 0) > 0),
                  key=lambda row: -row.values[metric])
    return rows[:MAX_ROWS], f" The largest {MAX_ROWS} of {len(rows)}." * (len(rows) > MAX_ROWS)
