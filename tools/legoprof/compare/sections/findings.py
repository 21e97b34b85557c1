"""The findings, the source of their causes, and the exact profiles' differential flame graph."""

from collections import Counter
from collections.abc import Iterator

from legoprof.compare import causes, finding_words, findings
from legoprof.compare.edits import Edits
from legoprof.compare.model import Cause, Comparison
from legoprof.compare.sections.flame import colour_of_change
from legoprof.exact import costs, listing
from legoprof.exact.model import Profile
from legoprof.report import flame, page, words
from legoprof.source.lines import Place
from legoprof.source.texts import Texts

ORDER = 50
_VISIBLE = 0.001  # of a box: a smaller change has no colour


def _part(spots: list[listing.Spot], cause: Cause) -> listing.Part:
    names = {place.function for spot in spots for place in spot.chain if place.file == cause.file
             and causes.plain(place.function) == causes.plain(cause.function)}
    found = [part for name in sorted(names) for part in listing.parts(spots, name, has_runs=True)
             if not part.inlined and part.file == cause.file]
    return found[0] if found else listing.Part(cause.function, cause.file, False, {})


def _source(cause: Cause, spots: list[list[listing.Spot]], edits: Edits,
            profile: Profile) -> page.Html:
    """B's lines, with what each cost on both sides."""
    in_a, in_b = (_part(each, cause) for each in spots)
    before = {edits.line_in_b(Place("", cause.file, line)): values
              for line, values in in_a.values.items()}
    rows = []
    for values, number, text in listing.rows(in_b, edits.texts[1]) if in_b.values else ():
        a, b = (each[2] if each else 0 for each in (before.get(number), values))
        is_edited = edits.is_edited(1, Place("", cause.file, number))
        rows.append([*(words.quantity(profile.time(ticks), profile.unit) if ticks else ""
                       for ticks in (a, b, b - a)), str(number),
                     page.tag("code", text, class_="regression" * is_edited)])
    return page.folded(f"{cause.function}, in {cause.file}", page.grid(
        ["A", "B", "change", "line", "B's source; costs are inclusive, and edits stand out"], rows,
        (4,)), shut=False) if rows else page.Html()


def _flame(comparison: Comparison, profiles: tuple[Profile, Profile]) -> page.Html:
    sides: list[Counter[costs.Names]] = [Counter(), Counter()]
    for stacks, profile, side in zip(sides, profiles, (comparison.a, comparison.b)):
        for name, phase in findings.phases_by_name(profile, side.boots[0].node()).items():
            stacks.update({(name, *names): ticks
                           for names, ticks in costs.folded(profile, phase).items()})

    def colour(box: flame.Box) -> str:
        change = (box.counts[1] - box.counts[0]) / max(box.counts)
        return colour_of_change(change if abs(change) >= _VISIBLE else 0)

    def describe(box: flame.Box) -> str:
        a, b = (words.quantity(profiles[1].time(ticks), profiles[1].unit) for ticks in box.counts)
        return f"A {a}, B {b}, {box.counts[1] - box.counts[0]:+} instructions' time"

    return flame.draw(flame.merge(sides), "Work, by benchmark or program, thread and call stack. "
                      "Orange grew and blue shrank. Where several threads ran, their interleaving "
                      "has changed too.", colour, describe, flame.NARROWEST_EXACT)


def render(comparison: Comparison) -> Iterator[page.Section]:
    if not (profiles := comparison.profiles):
        return
    edits = Edits(*(Texts(profile.folder) for profile in profiles))
    spots = [list(listing.spots(costs.by_instruction(profile, profile.whole)))
             for profile in profiles] if comparison.findings else []
    for number, finding in enumerate(comparison.findings or (), 1):
        effects, shown, notes = finding_words.shown(finding)
        cells = [finding_words.cause_cells(comparison, cause) for cause in shown]
        by_function = {(cause.file, cause.function): cause for cause in shown if cause.file}
        yield page.Section(f"Finding {number}", [
            *(page.tag("p", finding_words.headline(comparison, effect)) for effect in effects),
            *[page.grid(finding_words.HEADINGS, cells, (1, 2, 3))] * bool(cells),
            *map(page.note, notes),
            *(_source(cause, spots, edits, profiles[1]) for cause in by_function.values())])
    yield page.Section("Differential flame graph: exact", [_flame(comparison, profiles)])
