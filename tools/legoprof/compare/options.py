"""What `legoprof compare` and `compare-builds` share: their options, output and exit status."""

import argparse

from legoprof.compare import formats, wording
from legoprof.compare.model import DEFAULT_ALPHA, DEFAULT_THRESHOLD, Comparison, Settings, Verdict
from legoprof.errors import UsageError
from legoprof.report import output

DEFAULT_BOOTS = 16
DEFAULT_MACHINE = "legoos"


def _as_html(comparison: Comparison) -> str:
    from legoprof.compare import html_comparison

    return html_comparison.render(comparison)


_FORMATS = {"text": formats.as_text, "markdown": formats.as_markdown, "csv": formats.as_csv,
            "json": formats.as_json, "html": _as_html}


def _number(text: str, low: float, high: float) -> float:
    try:
        if low <= float(text) <= high:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low:g} to {high:g}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true",
                        help="exit 1 on a regression, and 2 if the logs cannot rule one out")
    output.add_arguments(parser, _FORMATS)
    parser.add_argument("--all", action="store_true",
                        help="with exact profiles, show every row as well as the findings")
    parser.add_argument("--threshold", metavar="PERCENT",
                        type=lambda text: _number(text.removesuffix("%"), 0, 1000) / 100,
                        help="a smaller change counts as the same (default: "
                             f"{100 * DEFAULT_THRESHOLD:g}; 0 for exact runs)")
    parser.add_argument("--alpha", default=DEFAULT_ALPHA, metavar="P",
                        type=lambda text: _number(text, 0.001, 0.5),
                        help="the chance of any false verdict (default: %(default)s)")
    parser.add_argument("--table", action="append", default=[], metavar="PATTERN",
                        help="compare only these tables, such as rpc or 'tlb*'; may be repeated")
    parser.add_argument("--metric", action="append", default=[], metavar="NAME",
                        help="judge this metric, such as p99 or nr; may be repeated")


def settings(args: argparse.Namespace, paired: bool) -> Settings:
    return Settings(args.alpha, args.threshold, args.table, args.metric, paired)


def _doubt(comparison: Comparison) -> str | None:
    """Why the comparison could have missed a regression."""
    if comparison.failures:
        return f"no verdict: {comparison.failures[0]}; repeat that boot or take it out"
    if comparison.vanished:
        return f"{wording.vanished(comparison)}; if that is meant, choose the rest with --table"
    if comparison.judged and not comparison.has_verdicts:
        return wording.too_few(comparison)
    return None


def conclude(comparison: Comparison, args: argparse.Namespace) -> int:
    """Write the comparison and return the exit status."""
    name = output.pick_format(args.format, args.output, _FORMATS)
    boots = [*comparison.a.boots, *comparison.b.boots]
    write = formats.as_brief_text if name == "text" and not args.all else _FORMATS[name]
    output.write(write(comparison), args.output, boots)
    if name == "csv":
        output.say_if_simulated(boots)
    if name == "csv" or args.output:
        for text in comparison.warnings:
            output.warn(text)
        if not args.check and (doubt := _doubt(comparison)):
            output.warn(doubt)
    if not comparison.lines and not comparison.failures:
        raise UsageError("the two sides have no whole row in common; give logs of the same "
                         "benchmarks")
    if not args.check:
        return 0
    if comparison.having(Verdict.REGRESSION):
        return 1
    # A check that could not have failed must not pass.
    for boot in boots:
        if boot.problems:
            raise UsageError(f"--check: {boot.problems[0]}; repeat that boot or take it out")
    if doubt := _doubt(comparison):
        raise UsageError(f"--check: {doubt}")
    if not comparison.judged:
        raise UsageError("--check: the sides share no row with a time; name a --metric to judge")
    return 0
