"""What the tests of the exact profile share."""

import csv
import subprocess
from collections import defaultdict

import harness

COUNTED = ("--exact", "--deterministic", "--no-bench")


def command(*arguments, status=0, folder=None):
    result = subprocess.run([harness.LEGOPROF, *map(str, arguments)], capture_output=True,
                            text=True, cwd=folder, timeout=harness.RUN_SECONDS)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


def tables(run):
    """tables(run)["exact"]["main"]["calls"], as `report --format csv` has it."""
    found = defaultdict(lambda: defaultdict(dict))
    for row in csv.DictReader(command("report", run.out, "--format", "csv").stdout.splitlines()):
        found[row["table"]][row["case"]][row["metric"]] = float(row["value"])
    return {name: dict(rows) for name, rows in found.items()}


def folded(run, *options):
    text = command("export", run.out, "--format", "folded", "-o", "-", *options).stdout
    return {stack: int(cost) for stack, _, cost in (line.rpartition(" ")
                                                    for line in text.splitlines())}


def line_of(file, text):
    """The number of the one line of the tree's file that has the text."""
    lines = (harness.ROOT / file).read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def build_calls(program, *flags):
    return program("calls", "gcc", "-static", "-O2", "-g", *flags)
