"""`legoprof report`: one boot's tables in another format.

Tables that are whole are always written. If any other is cut short or damaged, the status is 2.
"""

import argparse
from collections.abc import Callable
from fnmatch import fnmatchcase

from legoprof.errors import UsageError
from legoprof.exact import tables as exact_tables
from legoprof.logs import Boot, read_boots
from legoprof.logs.left_out import require_table
from legoprof.pages import tables as page_tables
from legoprof.report import formats, output, words

SUMMARY = "turn a run's logs into text, CSV, JSON, benchstat input or an HTML page"


def _as_html(boots: list[Boot]) -> str:
    from legoprof.report import html_report

    return html_report.render(boots)


_FORMATS: dict[str, Callable[[list[Boot]], str]] = {
    "text": formats.as_text, "csv": formats.as_csv, "json": formats.as_json,
    "html": _as_html, "benchstat": formats.as_benchstat}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN",
                        help="a folder from `legoprof run --out`, a log file, or - for stdin")
    output.add_arguments(parser, _FORMATS)
    parser.add_argument("--boot", metavar="N|all",
                        help="if RUN has several boots (default: the last; all for benchstat)")
    parser.add_argument("--table", action="append", default=[], metavar="PATTERN",
                        help="only these tables, such as heatmap or 'tlb*'; may be repeated")


def _choose(boots: list[Boot], asked: str | None, run: str) -> list[Boot]:
    if asked == "all":
        return boots
    if asked is None:
        if len(boots) > 1:
            output.warn(f"{run} has {len(boots)} boots and this is the last; "
                        "choose with --boot N or --boot all")
        return boots[-1:]
    if asked not in map(str, range(1, len(boots) + 1)):
        raise UsageError(f"--boot {asked}: {run} has {words.plural(len(boots), 'boot')}; "
                         "give a number from 1 up to that, or `all`")
    return [boots[int(asked) - 1]]


def _keep_tables(boots: list[Boot], patterns: list[str]) -> None:
    nodes = [node for boot in boots for node in boot.nodes.values()]
    names = dict.fromkeys(name for node in nodes for name in node.printings)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            require_table(boots, pattern)
            raise UsageError(f"no table matches {pattern!r}; choose from {', '.join(names)}")
    for node in nodes:
        node.printings = {name: tables for name, tables in node.printings.items()
                          if any(fnmatchcase(name, pattern) for pattern in patterns)}


def main(args: argparse.Namespace) -> int:
    name = output.pick_format(args.format, args.output, _FORMATS)
    if args.table and name == "html":
        raise UsageError("an HTML page has every table; drop --table")
    skipped: list[str] = []
    found = read_boots(args.run, skipped)
    for what in skipped:
        output.warn(f"{what} has no table")
    boots = _choose(found, args.boot or ("all" if name == "benchstat" else None), args.run)
    for boot in boots:
        exact_tables.attach(boot)
        page_tables.attach(boot)
    problems = [problem for boot in boots for problem in boot.problems]
    for boot in found:
        if not any(boot is chosen for chosen in boots) and boot.problems:
            output.warn(f"in another boot: {boot.problems[0]}")
    if name not in ("text", "html"):
        for boot in boots:
            for text in filter(None, map(words.partial_notice, boot.nodes.values())):
                output.warn(text)
    if name == "csv":
        output.say_if_simulated(boots)
    write = _FORMATS[name]
    if args.table:
        _keep_tables(boots, args.table)
        write = formats.as_bare_text if name == "text" else write
    if any(any(boot.whole_tables()) for boot in boots):
        output.write(write(boots), args.output, found)
    if problems:
        for problem in problems[1:]:
            output.warn(str(problem))
        raise UsageError(f"{problems[0]}; that table is left out, so save the log again or "
                         "repeat the run")
    return 0
