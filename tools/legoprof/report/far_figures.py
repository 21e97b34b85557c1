"""The figures of a far-memory paper: slowdown by local share and by link, and misses over time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from legoprof.pages.predict import Predictor
from legoprof.pages.recording import PAGE, Replay
from legoprof.report import figures, page, words
from legoprof.report.far_memory import Point, size_text, switches_among

_PARAMETERS = ("pcache", "ways", "policy", "link_delay", "prefetch", "threads")
_MOST_LINES = 12
_LEGEND_WIDTH = 72  # in characters, of which a key takes six


def _label(point: Point, first: Point, names: Sequence[str], unit: str) -> str:
    """Of several switches, only those that differ from the first point's."""
    def text(name: str) -> str:
        value = point[name]
        if value is None or isinstance(value, str):
            return f"{name}={value}" if "." in name else str(value)
        return (size_text(value) if name == "pcache" else f"+{words.quantity(value, unit)}"
                if name == "link_delay" else f"{name} {value}")
    switches = switches_among(names)
    return ", ".join(text(name) for name in names if name not in switches or len(switches) == 1
                     or point[name] != first[name]) or "first values"


def _against(points: Sequence[Point], across: str, varied: Sequence[str], unit: str) -> page.Html:
    lines: defaultdict[str, list[Point]] = defaultdict(list)
    for point in points:
        lines[_label(point, points[0], [name for name in varied if name != across],
                     unit)].append(point)
    axes, x = figures.plot(), "local" if across == "pcache" else across
    is_booted = "predicted_slowdown" in points[0]
    shown = dict([*lines.items()][:_MOST_LINES])
    for (label, own), (dot, colour) in zip(shown.items(),
                                           product("os^" if is_booted else ".s^", figures.COLOURS)):
        for metric, style in ((("slowdown", dot if own[0].get("predicted_slowdown") else f"{dot}:"),
                               ("predicted_slowdown", "-")) if is_booted
                              else (("slowdown", f"{dot}-"),)):
            pairs = sorted((float(each[x] or 0), float(each[metric] or 0)) for each in own
                           if each[metric])
            if pairs:
                axes.plot(*zip(*pairs), style, color=colour,
                          label=label if metric == "slowdown" else "")
    axes.set_ylim(bottom=0)
    axes.set_ylabel("run time / all local")
    if across == "link_delay":
        figures.scale(axes.xaxis, "link delay", unit, max(float(each[x] or 0) for each in points))
    else:
        axes.set_xlabel("local memory, % of the footprint" if across == "pcache" else across)
    if len(lines) > 1:
        columns = max(1, _LEGEND_WIDTH // (6 + max(map(len, shown))))
        axes.figure.set_figheight(axes.figure.get_figheight() + 0.17 * (len(shown) // columns))
        figures.legend(axes, columns=columns)
    cut = f" The first {_MOST_LINES} of {len(lines)}." * (len(lines) > _MOST_LINES)
    return figures.finish(axes, ("Dots are boots, and solid lines are predictions." if is_booted
                                 else "Predicted from one recording.") + cut)


def slowdowns(points: Sequence[Point], unit: str) -> Iterator[page.Html]:
    switches = [name for name in points[0] if "." in name]
    varied = [name for name in (*_PARAMETERS, *switches)
              if len({each.get(name) for each in points}) > 1]
    for across in varied:
        if across not in ("policy", *switches) and not (across == "prefetch" and switches):
            yield _against(points, across, varied, unit)


def over_time(predictor: Predictor, own: Replay) -> Iterator[page.Html]:
    if len(own.windows) < 2:
        return
    edges = [0, *(end * predictor.recording.ns_per_tick for end, *_ in own.windows)]
    for values, what, caption in (
            ([window[1] for window in own.windows], "misses", "Misses in each window of time."),
            ([window[2] * PAGE / 2**20 for window in own.windows], "working set (MiB)",
             "The pages that were touched in each window.")):
        axes = figures.plot()
        axes.stairs(values, edges, fill=True, color=figures.SKY)
        axes.set_ylabel(what)
        figures.scale(axes.xaxis, "time", predictor.boot.unit, edges[-1])
        yield figures.finish(axes, caption)
    missed = [(begin + (end - begin) * at / len(places), place)
              for begin, end, (_, _, _, *places) in zip(edges, edges[1:], own.windows)
              for at, place in enumerate(places)]
    rank = {place: at for at, place in enumerate(sorted({place for _, place in missed}))}
    axes = figures.plot()
    axes.plot([time for time, _ in missed], [rank[place] for _, place in missed], ".",
              markersize=1.5, color=figures.BLUE)
    axes.set_yticks(())
    axes.set_ylabel("address, with the gaps closed")
    figures.scale(axes.xaxis, "time", predictor.boot.unit, edges[-1])
    yield figures.finish(axes, "Where the misses fell: up to 32 from each window.")
