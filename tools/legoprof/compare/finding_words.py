"""The findings' sentences, the same in text, Markdown, HTML and JSON."""

from collections.abc import Iterator, Sequence

from legoprof.compare import causes, parts, wording
from legoprof.compare.model import Cause, Comparison, Effect, Finding, Line, Verdict
from legoprof.exact.model import MACHINE, WORK, waiting
from legoprof.report import words

MAX_FINDINGS = 4
MAX_CAUSES = 4
_WAYS = {Verdict.REGRESSION: "slower", Verdict.IMPROVEMENT: "faster"}
HEADINGS = ["instructions a pass", "function", "line", "passes"]


def _signed(value: float) -> str:
    return f"{value:+.0f}" if abs(value) >= 100 or round(value, 1) % 1 == 0 else f"{value:+.1f}"


def _time(comparison: Comparison, ticks: float) -> str:
    assert comparison.profiles
    profile = comparison.profiles[1]
    return "+" * (ticks > 0) + words.quantity(round(profile.time(ticks), 1), profile.unit)


def _benchmark(effect: Effect, lines: Sequence[Line]) -> tuple[str, Line]:
    counts = {word: len({(line.table, line.case) for line in lines if line.verdict is verdict})
              for verdict, word in _WAYS.items()}
    texts = [f"all {count} cases {word}" if count == effect.cases > 1 else
             f"{count} of {words.plural(effect.cases, 'case')} {word}"
             for word, count in counts.items() if count]
    return ", ".join(texts), max(lines, key=lambda line: (line.worsening > 0, abs(line.worsening)))


def _rows(comparison: Comparison, effect: Effect) -> tuple[str, str]:
    """What moved, and an example."""
    if not effect.lines:
        return "no time moved beyond its spread" if comparison.a.schedules else "no time moved", ""
    node = comparison.b.boots[0].node()
    if effect.cases:
        text, line = _benchmark(effect, effect.lines)
        case = line.case if line.table == effect.name else f"{line.table} {line.case}"
        return text, f" ({case} {wording.percent(line.change)})"
    for line in effect.lines:
        if (line.table, parts.split(node, line.case)[1]) == ("summary", "run"):
            return (f"runs {wording.percent(abs(line.worsening))[1:]} "
                    f"{'slower' if line.worsening > 0 else 'faster'}"), ""
    line = max(effect.lines, key=lambda line: (line.metric != "p50", line.worsening > 0,
                                               abs(line.worsening)))
    return (f"{words.plural(len(effect.lines), 'row')} moved",
            f" ({line.table} {parts.split(node, line.case)[1]} {wording.percent(line.change)})")


def headline(comparison: Comparison, effect: Effect) -> str:
    moved, example = _rows(comparison, effect)
    work = sum(cause.total[WORK] for cause in effect.causes if cause.edited)
    each = work / effect.operations if effect.operations else 0
    counts = "".join(f"; {name} {a:.0f} to {b:.0f} ({wording.percent(b / a - 1 if a else None)})"
                     for name, a, b in effect.counts)
    return (f"{effect.name}: {moved}"
            + f", {_signed(each)} instructions {effect.operation}" * (abs(each) >= 0.5)
            + example + counts)


def _more(comparison: Comparison, cause: Cause) -> Iterator[str]:
    for ticks, what in ((cause.each[MACHINE], "for the machine"), (waiting(cause.each), "waiting")):
        if abs(ticks) >= 0.5:
            yield f"{_time(comparison, ticks)} {what}"
    for cost, noun in causes.COUNTS.items():
        if abs(value := cause.each[cost]) >= 0.05:
            yield f"{_signed(value)} {noun}{'s' * (round(abs(value), 1) != 1)}"


def cause_cells(comparison: Comparison, cause: Cause) -> list[str]:
    """Instructions for each pass, the function, the place, and the rest."""
    place = f"{cause.file}:{cause.line}" if cause.file else ""
    notes = [*_more(comparison, cause), words.plural(cause.passes, "time")]
    remark = " (not edited)" * (not cause.edited) + " (line of A)" * (cause.side == "A")
    return [_signed(cause.each[WORK]), cause.where, place, ", ".join(notes) + remark]


def shown(finding: Finding) -> tuple[Sequence[Effect], Sequence[Cause], list[str]]:
    """The effects worth a line, the first causes, and a note on the rest."""
    effects = [effect for effect in finding.effects if effect.lines or effect.counts]
    effects = ([effect for effect in effects if effect.name != parts.BEFORE_PROGRAMS]
               or effects or finding.effects[:1])
    more = len(finding.causes) - MAX_CAUSES
    notes = [f"and {words.plural(more, 'more line')}"] * (more > 0)
    if not finding.causes:
        notes.append("no line's work changed: waits, or the order of events, did")
    return effects, finding.causes[:MAX_CAUSES], notes


def closing(comparison: Comparison, how: str) -> list[str]:
    found = comparison.findings or []
    unclear = len(comparison.having(Verdict.UNCLEAR))
    same = len(comparison.having(Verdict.SAME))
    lines = ["No finding."] * (not found)
    if len(found) > MAX_FINDINGS:
        lines.append(f"{words.plural(len(found) - MAX_FINDINGS, 'more finding')}.")
    lines.append(f"{words.plural(same, 'row')} unchanged"
                 + f", and {unclear} within the spread of seeded schedules" * bool(unclear) + how)
    if any(effect.lines for finding in found for effect in finding.effects) \
            and not comparison.a.schedules:
        lines.append("With several threads, any edit also changes how they interleave; "
                     "`make compare` measures that.")
    return lines
