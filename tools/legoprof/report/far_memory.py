"""Rows of caches and links, predicted or booted, in each format; and a recording's answer."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from legoprof.logs.model import COUNT
from legoprof.pages import study
from legoprof.pages.predict import Prediction, Predictor
from legoprof.report import output, page, words

FORMATS = ("text", "csv", "json", "html")
_FEW_SWITCHES = 2
Point = dict[str, str | float | None]


def size_text(size: float) -> str:
    return f"{size / 2**20:.4g}M" if size >= 2**20 else f"{size / 2**10:.4g}K"


def point_of(each: Prediction) -> Point:
    return {"pcache": each.cache.size, "local": round(each.local, 1), "ways": each.cache.ways,
            "policy": each.cache.policy, "link_delay": each.link_delay,
            "misses": each.replay.misses, "write_backs": each.replay.write_backs,
            "run": round(each.run), "doubt": round(each.doubt), "slowdown": round(each.slowdown, 3)}


def _cell(name: str, value: str | float | None, unit: str) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    if name.removeprefix("predicted_") in ("run", "doubt", "link_delay"):
        return words.quantity(value, unit)
    return (size_text(value) if name == "pcache" else f"{value:.0f}%" if name == "local"
            else f"{value:.2f}" if name.endswith("slowdown") else words.number(value, COUNT))


def switches_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if "." in name or name == "prefetch"]


def _with_switches_as_one(point: Point, first: Point, switches: Sequence[str]) -> Point:
    changed = " ".join(f"{name}={point[name]}" for name in switches if point[name] != first[name])
    return dict(("changed", changed) if name in switches else (name, value)
                for name, value in point.items())


def cells(points: Sequence[Point], unit: str) -> list[list[str]]:
    """For people, who need no column that is empty or all zeros, nor one for every switch."""
    switches = switches_among(name for name, value in points[0].items() if value is not None)
    if len(switches) > _FEW_SWITCHES:
        points = [_with_switches_as_one(point, points[0], switches) for point in points]
    shown = [name for name in points[0] if any(point[name] for point in points)]
    return [shown, *([_cell(name, point[name], unit) for name in shown] for point in points)]


class Answer:
    """For the run as it was recorded."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.unit = predictor, predictor.boot.unit
        self.own = study.own_replay(predictor)
        self.objects = study.kept_local(predictor, self.own)
        self.caches = study.other_caches(predictor, self.own)

    @cached_property
    def curve(self) -> list[Prediction]:
        return study.curve(self.predictor)

    def sentences(self) -> Iterator[str]:
        predictor, (cold, capacity, conflict) = self.predictor, study.causes(self.predictor)
        yield (f"With a pcache of {size_text(predictor.cache.size)} for a footprint of "
               f"{size_text(predictor.footprint)}, the job ran "
               f"{predictor.run / predictor.all_local:.2f} times as long as with all memory local.")
        yield (f"Of its {cold + capacity + conflict:,} misses, {cold:,} were first touches, "
               f"{capacity:,} were for want of room, and {conflict:,} were conflicts or the "
               "policy's doing.")
        if knee := study.knee(self.curve):
            yield (f"The knee is at {size_text(knee.cache.size)}, {knee.local:.0f}% of the "
                   f"footprint, where the slowdown is {knee.slowdown:.2f}.")
        enough = study.enough(predictor, self.curve)
        yield (f"{size_text(enough.cache.size)}, {enough.local:.0f}% of the footprint, keeps the "
               "slowdown under 10%." if enough else
               "Not even twice the footprint keeps the slowdown under 10%.")
        if best := study.best_help(self.objects, self.caches):
            yield best

    def savings(self) -> Iterator[list[list[str]]]:
        for heading, found in (("kept local", self.objects), ("same size, policy", self.caches)):
            yield [[heading, "misses saved", "time saved"], *(
                [each.what, f"{each.misses:,}", f"{each.share:.1%}"] for each in found)]

    def as_html(self, *rankings: page.Html, curve: Sequence[page.Html] = ()) -> list[page.Html]:
        from legoprof.report import far_figures

        return [*(page.tag("p", sentence) for sentence in self.sentences()), *rankings,
                page.side_by_side(page.grid(rows[0], rows[1:]) for rows in self.savings()),
                page.side_by_side([*curve, *far_figures.over_time(self.predictor, self.own)])]


def render(kind: str, title: str, points: Sequence[Point], unit: str, notes: Sequence[str],
           facts: Mapping[str, object], answer: Answer | None = None) -> str:
    if kind == "csv":
        for note in notes:
            output.say(note)
        return output.to_csv([[*points[0]], *([*point.values()] for point in points)])
    if kind == "json":
        more = {"answer": [*answer.sentences()], "kept_local": [*map(vars, answer.objects)],
                "other_policies": [*map(vars, answer.caches)]} if answer else {}
        return json.dumps({"unit": unit, **facts, "notes": notes, **more, "points": points},
                          indent=1) + "\n"
    table = cells(points, unit)
    if kind == "html":
        from legoprof.report import far_figures

        banners = [*map(page.banner, notes)]
        return page.document(f"legoprof {title}", str(facts["source"]), banners, [
            *([page.Section("The answer", answer.as_html())] if answer else []),
            page.Section("Slowdown", [page.side_by_side(far_figures.slowdowns(points, unit)),
                                      page.grid([name.replace("_", " ") for name in table[0]],
                                                table[1:], ())])])
    parts = [[*answer.sentences()]] if answer else []
    parts += [output.columns(table, ()), *map(output.columns, answer.savings() if answer else ())]
    return "\n\n".join("\n".join(part) for part in (*parts, notes)) + "\n"
