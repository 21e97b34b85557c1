"""Reads all that a boot has saved with the tools that a user would, and counts what was there."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from legoprof.errors import RunError
from legoprof.logs import limits, parse_text, read_run
from legoprof.stacks import profile
from legoprof.trace import tool, wording
from soak import invariants

_STAMP = re.compile(r"\[ *(\d+\.\d{6})\] ")
# What a user is told of a profile that is honest, if not of the best.
_HARMLESS = re.compile(r"more than one period|lost \d+ of its|no NMI timer")


def _pieces(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, each with its first one's number. The reader keeps all tables of a run."""
    lines: list[str] = []
    first, tables = 1, 0
    with open(path, errors="replace") as log:
        for line in log:
            if not _STAMP.match(line):
                raise RunError(f"{path}:{first + len(lines)}: no time stamp: {line[:100]!r}")
            lines.append(line)
            tables += "] End of " in line
            if tables == limits.MAX_PRINTINGS:
                yield first, lines
                first, lines, tables = first + len(lines), [], 0
    if tables:
        yield first, lines


def _check_log(path: Path, counts: Counter[str]) -> None:
    for first, lines in _pieces(path):
        header = [] if first == 1 else ["legoprof: log format: 1\n"]
        node = parse_text("".join(header + lines), str(path))[0].node()
        offset = first - 1 - len(header)
        for problem in node.problems:
            raise RunError(f"{path}:{problem.line + offset}: {problem.text}")
        uptime_ns = 1e9 * float(_STAMP.findall(lines[-1])[0])
        for table in (table for tables in node.printings.values() for table in tables):
            for text in invariants.violations(table, uptime_ns):
                raise RunError(f"{path}:{table.line + offset}: table {table.name}: {text}")
            counts["tables"] += 1
            if table.name == "stir":
                for metric in ("controls", "reads"):
                    counts[metric] += int(sum(table.column(metric).values()))


def _check_samples(out: Path) -> None:
    for path in sorted(out.glob("*.samples")):
        for warning in profile.load(str(out), path.stem, None).warnings:
            if not _HARMLESS.search(warning):
                raise RunError(warning)


def _check_trace(out: Path, counts: Counter[str]) -> None:
    if files := tool.files_in(out):
        facts = tool.run("locks", files)
        for problem in wording.damage(facts):
            raise RunError(problem)
        if facts["late"]:
            raise RunError(f"{facts['late']} trace events came out of order")
        if broken := sum(lock["broken"] for lock in facts["locks"]):
            raise RunError(f"{broken} traced lock events cannot follow their lock's state")
        counts["trace events"] += sum(cpu["kept"] for node in facts["nodes"]
                                      for cpu in node["cpus"])


def check(out: Path) -> Counter[str]:
    """Raises RunError or UsageError at the first thing that is wrong in the run folder."""
    counts: Counter[str] = Counter()
    if (out / "stdout").exists():
        counts["pages checked"] = sum(map(int, re.findall(
            r"^(\d+) pages checked$", (out / "stdout").read_text(), re.MULTILINE)))
    for path in sorted(out.glob("*.log")):
        _check_log(path, counts)
    if counts["tables"]:
        read_run(out)
    _check_samples(out)
    _check_trace(out, counts)
    return counts
