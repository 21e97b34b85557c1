"""The cells and sentences of a comparison, the same in text, Markdown and HTML."""

from collections.abc import Iterator, Sequence
from statistics import median

from legoprof.compare.model import Comparison, Line, Sample, Side, Verdict
from legoprof.logs.model import NS
from legoprof.nodes import PROCESSOR
from legoprof.report import words


def percent(fraction: float | None) -> str:
    if fraction is None:
        return "from 0"
    if abs(fraction) < 1e-12:  # a ratio of equal numbers, by way of logarithms
        return "0%"
    return f"{100 * fraction:+.1f}%" if abs(fraction) >= 0.0095 else f"{100 * fraction:+.2g}%"


def _sample(sample: Sample, unit: str) -> str:
    text = words.quantity(sample.median, unit)
    if sample.interval and not sample.median and sample.interval[1] > 0:
        text += f" to {words.quantity(sample.interval[1], unit)}"
    if sample.interval and sample.median:
        reach = max(abs(end - sample.median) for end in sample.interval) / abs(sample.median)
        text += f" {f'±{100 * reach:.0f}%':>5}"
    return text


def table_name(node: str, table: str) -> str:
    return table if node == PROCESSOR else f"{node} {table}"


def grid(comparison: Comparison, lines: Sequence[Line]) -> tuple[list[list[str]], set[int]]:
    """Headings and a row of cells for each line, and the columns that hold words."""
    counted = comparison.exact
    rows = [["table", "case", "metric", "A", "B", "change",
             "difference" if counted else "95% interval", "p", "verdict"]]
    for line in lines:
        change = percent(line.change)
        if line.points is not None and line.verdict is Verdict.NOT_JUDGED:
            change = f"{line.points:+.2f} points" if line.points else "0 points"
            detail = "within noise" * line.within_noise
        elif counted:
            difference = line.b.median - line.a.median
            detail = "+" * (difference > 0) + (words.quantity if line.unit == NS else words.number)(
                difference, line.unit) + ", within the spread" * line.within_spread
        else:
            detail = " to ".join(map(percent, line.interval or ()))
        rows.append([
            table_name(line.node, line.table), line.case + " *" * line.oversubscribed, line.metric,
            _sample(line.a, line.unit), _sample(line.b, line.unit), change, detail,
            "" if line.p is None else "<0.001" if line.p < 0.001 else f"{line.p:.3f}",
            "" if line.verdict is Verdict.NOT_JUDGED else line.verdict.value])
    used = [i for i in range(len(rows[0])) if any(row[i] for row in rows[1:])]
    return ([[row[i] for i in used] for row in rows],
            {place for place, i in enumerate(used) if i in (0, 1, 2, 8)})


def counts(comparison: Comparison) -> tuple[list[Line], str]:
    """The counts and shares that changed, and their title."""
    lines = comparison.having(Verdict.NOT_JUDGED)
    changed = [line for line in lines if not line.within_noise
               and (line.change != 0 if line.points is None else line.points)]
    noisy = sum(line.within_noise for line in lines)
    same = len(lines) - len(changed) - noisy
    return changed, ("Counts and shares, which get no verdict"
                     + f"; {same} more did not change" * bool(same)
                     + f"; the samples cannot tell whether {noisy} more moved" * bool(noisy))


def side(name: str, of: Side) -> str:
    return f"{name}: {of.label} ({words.plural(len(of.boots), 'boot')})"


def notices(comparison: Comparison, experiment: bool = True) -> list[str]:
    boots = (*comparison.a.boots, *comparison.b.boots)
    both = "; ".join(f"{name}: {value}" for name, value in comparison.experiment.items())
    return [*dict.fromkeys(filter(None, (words.notice(boot.node()) for boot in boots))),
            *[f"On both sides: {both}"] * bool(both and experiment)]


def lone_rows(comparison: Comparison, judged_only: bool = False) -> Iterator[str]:
    judged = {(line.node, line.table) for line in comparison.judged}
    for name, of in (("A", comparison.a), ("B", comparison.b)):
        tables: dict[str, list[str]] = {}
        for node, table, case in of.only:
            if not judged_only or (node, table) in judged:
                tables.setdefault(table_name(node, table), []).append(case)
        yield from (f"Only in {name}: {table}: {', '.join(cases)}"
                    for table, cases in tables.items())


def too_few(comparison: Comparison) -> str:
    return (f"no verdict is possible from {len(comparison.a.boots)} and "
            f"{len(comparison.b.boots)} boots: {words.plural(len(comparison.judged), 'row')} "
            f"need{'s' * (len(comparison.judged) == 1)} {comparison.boots_needed} boots a side, "
            "or one with --deterministic")


def vanished(comparison: Comparison) -> str:
    tables: dict[str, list[str]] = {}
    for node, table, case in comparison.vanished:
        tables.setdefault(table_name(node, table), []).append(case)
    named = [f"{table} {cases[0]}" + f" and {len(cases) - 1} more" * (len(cases) > 1)
             for table, cases in tables.items()]
    return (f"B lacks {words.plural(len(comparison.vanished), 'judged row')} that A has: "
            + ", ".join(named))


def gaps(comparison: Comparison) -> list[str]:
    return [f"No verdict on the whole: {vanished(comparison)}."] if comparison.vanished else []


def summary(comparison: Comparison) -> list[str]:
    """The outcome in one sentence, then how far it can be trusted."""
    if comparison.failures:
        return [f"No verdict: {comparison.failures[0]}."]
    found = [] if comparison.findings is None else [
        f"{words.plural(len(comparison.findings), 'finding')}." if comparison.findings
        else "No finding."]
    return gaps(comparison) + found + _outcome(comparison)


def _outcome(comparison: Comparison) -> list[str]:
    judged = comparison.judged
    if not judged:
        return ["No verdict is possible: the sides share no row with a time."]
    if not comparison.has_verdicts:
        return [f"N{too_few(comparison)[1:]}."]
    count = {verdict: len(comparison.having(verdict)) for verdict in Verdict}
    parts = [words.plural(count[Verdict.REGRESSION], "regression"),
             words.plural(count[Verdict.IMPROVEMENT], "improvement"),
             f"{count[Verdict.SAME]} same"]
    parts += [f"{count[Verdict.UNCLEAR]} unclear"] * bool(count[Verdict.UNCLEAR])
    parts += [f"{count[Verdict.TOO_FEW]} in too few boots"] * bool(count[Verdict.TOO_FEW])
    sentences = [f"Of {words.plural(len(judged), 'row')}: {', '.join(parts)}."]
    if count[Verdict.REGRESSION]:
        worst = judged[0]
        sentences.append(f"Worst: {table_name(worst.node, worst.table)} {worst.case} "
                         f"{worst.metric}, {percent(worst.change)}.")
    if comparison.threshold:
        sentences.append(f"A change below {100 * comparison.threshold:g}% counts as the same.")
    if not comparison.exact:
        sentences.append("The chance that noise alone gave any regression or improvement is at "
                         f"most {100 * comparison.alpha:g}%.")
        reach = [(line.interval[1] - line.interval[0]) / 2
                 for line in comparison.having(Verdict.UNCLEAR) if line.interval]
        if reach:
            sentences.append(f"A typical unclear row is known to ±{100 * median(reach):.0f}%; "
                             "more boots, or --deterministic, would show smaller changes.")
    return sentences


def footnotes(comparison: Comparison) -> list[str]:
    return [words.OVERSUBSCRIBED_NOTE] * any(line.oversubscribed for line in comparison.lines)
