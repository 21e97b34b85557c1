"""A comparison as text, Markdown, CSV and JSON."""

import json
import re
from collections.abc import Sequence
from typing import Any

from legoprof.compare import wording
from legoprof.compare.model import Comparison, Line, Side, Verdict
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


def as_text(comparison: Comparison) -> str:
    blocks = [[wording.side("A", comparison.a), wording.side("B", comparison.b),
               *wording.notices(comparison)]]
    if comparison.differences:
        blocks.append(output.columns([("differs", "A", "B"), *comparison.differences], (0, 1, 2)))
    if comparison.judged:
        blocks.append(output.columns(*wording.grid(comparison, comparison.judged))
                      + wording.footnotes(comparison))
    changed, title = wording.counts(comparison)
    if changed:
        blocks.append([f"{title}:", *_clearest(comparison, changed)])
    blocks.append(list(wording.lone_rows(comparison)))
    blocks.append([f"Warning: {text}" for text in comparison.warnings])
    blocks.append(wording.summary(comparison))
    return "\n".join("".join(f"{line}\n" for line in block) for block in blocks if block)


def _escaped(text: str) -> str:
    """Text that no Markdown reader takes for markup, a link or a mention."""
    text = re.sub(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_grid(rows: Sequence[Sequence[str]], left: set[int]) -> str:
    cells = [list(map(_escaped, row)) for row in rows]
    cells.insert(1, [":--" if i in left else "--:" for i in range(len(rows[0]))])
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def as_markdown(comparison: Comparison) -> str:
    """For a pull request: what has a verdict stands out, and the rest is folded away."""
    def folded(title: str, lines: list[Line]) -> list[str]:
        return [f"<details><summary>{title}</summary>",
                _markdown_grid(*wording.grid(comparison, lines)), "</details>"] if lines else []

    first, *rest = map(_escaped, wording.summary(comparison))
    blocks = [" ".join([f"**{first}**", *rest]),
              "\n".join(f"- {_escaped(text)}" for text in (
                  wording.side("A", comparison.a), wording.side("B", comparison.b),
                  *wording.notices(comparison)))]
    blocks += [f"> **Warning:** {_escaped(text)}" for text in comparison.warnings]
    if comparison.differences:
        blocks.append(_markdown_grid([("differs", "A", "B"), *comparison.differences], {0, 1, 2}))
    moved = (Verdict.REGRESSION, Verdict.IMPROVEMENT)
    if lines := [line for line in comparison.lines if line.verdict in moved]:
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
    return {"label": side.label, "boots": len(side.boots),
            "machine": side.boots[0].node().machine,
            "only": [dict(zip(_FIELDS, row)) for row in side.only]}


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
        "rows": [_record(line) | {"oversubscribed": line.oversubscribed,
                                  "points": line.points, "within_noise": line.within_noise,
                                  "a_values": list(map(words.exact, line.a.values)),
                                  "b_values": list(map(words.exact, line.b.values))}
                 for line in comparison.lines],
    }, indent=1) + "\n"
