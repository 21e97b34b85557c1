"""A comparison as text, Markdown, CSV and JSON."""

import json
import re
from collections.abc import Sequence
from typing import Any

from legoprof.compare import finding_words, wording
from legoprof.compare.model import Comparison, Finding, Line, Side, Verdict
from legoprof.exact.model import BYTES, IPIS, MACHINE, RPCS, WORK, waiting
from legoprof.report import output, words

JSON_VERSION = 1
MAX_COUNTS_IN_TEXT = 20
_FIELDS = ("node", "table", "case", "metric", "unit", "a_median", "a_low", "a_high", "a_boots",
           "b_median", "b_low", "b_high", "b_boots", "change_percent", "change_low", "change_high",
           "p", "verdict")


def _clearest(comparison: Comparison, counts: Sequence[Line]) -> list[str]:
    """A program's run moves hundreds of counts, which would push the verdicts off the screen."""
    def is_clear(line: Line) -> bool:
        return line.interval is not None and not line.interval[0] <= 0 <= line.interval[1]

    shares = [line for line in counts if line.points is not None]
    others = sorted((line for line in counts if line.points is None), key=is_clear, reverse=True)
    room = max(MAX_COUNTS_IN_TEXT - len(others), MAX_COUNTS_IN_TEXT // 2)
    shown = [*shares[:room], *others][:MAX_COUNTS_IN_TEXT]
    more = len(counts) - len(shown)
    return [*output.columns(*wording.grid(comparison, shown)),
            *[f"Not shown: {more} more. Every other --format has them all."] * bool(more)]


def _finding_lines(comparison: Comparison, finding: Finding) -> list[str]:
    effects, causes, notes = finding_words.shown(finding)
    cells = [finding_words.cause_cells(comparison, cause) for cause in causes]
    return [*(finding_words.headline(comparison, effect) for effect in effects),
            *(f"  {line}" for line in output.columns(cells, (1, 2, 3))),
            *(f"    {note}" for note in notes)]


def _joined(blocks: Sequence[Sequence[str]]) -> str:
    return "\n".join("".join(f"{line}\n" for line in block) for block in blocks if block)


def as_brief_text(comparison: Comparison) -> str:
    """One screen, if there are exact profiles to make findings from."""
    if comparison.findings is None:
        return as_text(comparison)
    settings = [row for row in comparison.differences if row[0] not in ("revision", "build id")]
    return _joined([
        [wording.side("A", comparison.a), wording.side("B", comparison.b),
         *wording.notices(comparison, experiment=False)],
        output.columns([("differs", "A", "B"), *settings], (0, 1, 2)) if settings else [],
        *(_finding_lines(comparison, finding)
          for finding in comparison.findings[:finding_words.MAX_FINDINGS]),
        [*wording.lone_rows(comparison, judged_only=True),
         *(f"Warning: {text}" for text in comparison.warnings), *wording.gaps(comparison),
         *finding_words.closing(comparison, " (--all shows them)")]])


def as_text(comparison: Comparison) -> str:
    blocks = [[wording.side("A", comparison.a), wording.side("B", comparison.b),
               *wording.notices(comparison)]]
    if comparison.differences:
        blocks.append(output.columns([("differs", "A", "B"), *comparison.differences], (0, 1, 2)))
    blocks += [_finding_lines(comparison, finding) for finding in comparison.findings or ()]
    if comparison.judged:
        blocks.append(output.columns(*wording.grid(comparison, comparison.judged))
                      + wording.footnotes(comparison))
    changed, title = wording.counts(comparison)
    if changed:
        blocks.append([f"{title}:", *_clearest(comparison, changed)])
    blocks.append(list(wording.lone_rows(comparison)))
    blocks.append([f"Warning: {text}" for text in comparison.warnings])
    blocks.append(wording.summary(comparison))
    return _joined(blocks)


def _escaped(text: str) -> str:
    """Text that no Markdown reader takes for markup, a link or a mention."""
    text = re.sub(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_grid(rows: Sequence[Sequence[str]], left: set[int]) -> str:
    cells = [list(map(_escaped, row)) for row in rows]
    cells.insert(1, [":--" if i in left else "--:" for i in range(len(rows[0]))])
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _markdown_finding(comparison: Comparison, finding: Finding) -> list[str]:
    effects, causes, notes = finding_words.shown(finding)
    cells = [finding_words.cause_cells(comparison, cause) for cause in causes]
    return ["\n".join(f"- **{_escaped(finding_words.headline(comparison, effect))}**"
                      for effect in effects),
            *[_markdown_grid([finding_words.HEADINGS, *cells], {1, 2, 3})] * bool(cells),
            *map(_escaped, notes)]


def as_markdown(comparison: Comparison) -> str:
    """For a pull request: what has a verdict stands out, and the rest is folded away."""
    def folded(title: str, lines: list[Line]) -> list[str]:
        return [f"<details><summary>{title}</summary>",
                _markdown_grid(*wording.grid(comparison, lines)), "</details>"] if lines else []

    first, *rest = map(_escaped, wording.summary(comparison))
    blocks = [" ".join([f"**{first}**", *rest]),
              "\n".join(f"- {_escaped(text)}" for text in (
                  wording.side("A", comparison.a), wording.side("B", comparison.b),
                  *wording.notices(comparison, experiment=comparison.findings is None)))]
    blocks += [f"> **Warning:** {_escaped(text)}" for text in comparison.warnings]
    if comparison.differences:
        blocks.append(_markdown_grid([("differs", "A", "B"), *comparison.differences], {0, 1, 2}))
    moved = (Verdict.REGRESSION, Verdict.IMPROVEMENT)
    lines = [line for line in comparison.lines if line.verdict in moved]
    if comparison.findings is not None:
        blocks += [block for finding in comparison.findings
                   for block in _markdown_finding(comparison, finding)]
        blocks += folded(f"{words.plural(len(lines), 'row')} that moved", lines)
    elif lines:
        blocks.append(_markdown_grid(*wording.grid(comparison, lines)))
    others = [line for line in comparison.judged if line.verdict not in moved]
    blocks += folded(words.plural(len(others), "other row" if lines else "row"), others)
    changed, title = wording.counts(comparison)
    blocks += folded(title, changed)
    blocks += map(_escaped, [*wording.lone_rows(comparison), *wording.footnotes(comparison)])
    return "\n\n".join(blocks) + "\n"


def _record(line: Line) -> dict[str, Any]:
    numbers: list[float | None] = []
    for sample in (line.a, line.b):
        numbers += [sample.median, *(sample.interval or (None, None)), len(sample.values)]
    numbers += [None if part is None else round(100 * part, 6)
                for part in (line.change, *(line.interval or (None, None)))]
    return dict(zip(_FIELDS, (line.node, line.table, line.case, line.metric, line.unit,
                              *(None if n is None else words.exact(n) for n in (*numbers, line.p)),
                              line.verdict.value)))


def as_csv(comparison: Comparison) -> str:
    records = list(map(_record, comparison.lines))
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        records += [{"node": node, "table": table, "case": case, "verdict": f"only in {name}"}
                    for node, table, case in side.only]
    return output.to_csv([_FIELDS, *([record.get(f) for f in _FIELDS] for record in records)])


def _side_json(side: Side) -> dict[str, Any]:
    return {"label": side.label, "boots": len(side.boots), "schedules": len(side.schedules),
            "machine": side.boots[0].node().machine,
            "only": [dict(zip(_FIELDS, row)) for row in side.only]}


def _finding_json(comparison: Comparison, finding: Finding) -> dict[str, Any]:
    """A cause's figures are for each of its passes. Times are in the comparison's unit."""
    assert comparison.profiles
    time = comparison.profiles[1].time
    return {
        "effects": [{"name": effect.name, "text": finding_words.headline(comparison, effect),
                     "rows": [dict(zip(_FIELDS, (line.node, line.table, line.case, line.metric)))
                              for line in effect.lines],
                     "counts": [dict(zip(("name", "a", "b"), count)) for count in effect.counts]}
                    for effect in finding.effects],
        "causes": [{"function": cause.function, "where": cause.where, "file": cause.file,
                    "line": cause.line, "side": cause.side, "edited": cause.edited,
                    "passes": cause.passes,
                    **{name: words.exact(round(value, 3)) for name, value in (
                        ("instructions", cause.each[WORK]), ("machine", time(cause.each[MACHINE])),
                        ("wait", time(waiting(cause.each))), ("ipis", cause.each[IPIS]),
                        ("rpcs", cause.each[RPCS]), ("bytes", cause.each[BYTES]))}}
                   for cause in finding.causes]}


def as_json(comparison: Comparison) -> str:
    return json.dumps({
        "version": JSON_VERSION, "unit": comparison.unit, "alpha": comparison.alpha,
        "paired": comparison.paired, "exact": comparison.exact,
        "notices": wording.notices(comparison), "experiment": comparison.experiment,
        "threshold_percent": words.exact(100 * comparison.threshold),
        "a": _side_json(comparison.a), "b": _side_json(comparison.b),
        "differences": [dict(zip(("name", "a", "b"), row)) for row in comparison.differences],
        "warnings": comparison.warnings, "failures": comparison.failures,
        "vanished": [dict(zip(_FIELDS, row)) for row in comparison.vanished],
        "verdict_possible": comparison.has_verdicts, "boots_needed": comparison.boots_needed,
        "summary": " ".join(wording.summary(comparison)),
        "findings": None if comparison.findings is None else [
            _finding_json(comparison, finding) for finding in comparison.findings],
        "rows": [_record(line) | {"oversubscribed": line.oversubscribed,
                                  "within_spread": line.within_spread,
                                  "points": line.points, "within_noise": line.within_noise,
                                  "a_values": list(map(words.exact, line.a.values)),
                                  "b_values": list(map(words.exact, line.b.values))}
                 for line in comparison.lines],
    }, indent=1) + "\n"
