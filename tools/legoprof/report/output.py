"""What every format shares: aligned columns, CSV that a spreadsheet will not run, and the file."""

import argparse
import csv
import io
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from legoprof.cluster.folder import refuse_overwriting
from legoprof.errors import UsageError
from legoprof.logs.model import NS, Boot
from legoprof.report import words

_WIDEST = 60  # a longer cell sticks out, rather than widen every row
_FORMAT_OF = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json", ".md": "markdown"}


def columns(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> list[str]:
    """Indented lines; the columns numbered in `left` align left and the others right."""
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*rows)]
    return [("  " + "  ".join(text.ljust(width) if i in left else text.rjust(width)
                              for i, (text, width) in enumerate(zip(row, widths)))).rstrip()
            for row in rows]


def csv_cell(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return None if value is None else words.exact(value)


def to_csv(rows: Iterable[Sequence[str | float | None]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(csv_cell, row) for row in rows)
    return out.getvalue()


def add_arguments(parser: argparse.ArgumentParser, formats: Collection[str]) -> None:
    parser.add_argument("--format", choices=list(formats),
                        help="default: by the name of FILE, or text")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE",
                        help="default: standard output")


def pick_format(asked: str | None, path: Path | None, known: Collection[str]) -> str:
    """The format that was asked for, or else the one that the file's name suggests."""
    guess = _FORMAT_OF.get(path.suffix.lower(), "") if path else ""
    return asked or (guess if guess in known else "text")


def say(text: str) -> None:
    print(f"legoprof: {text}", file=sys.stderr)


def warn(text: str) -> None:
    print(f"legoprof: warning: {text}", file=sys.stderr)


def say_if_simulated(boots: Iterable[Boot]) -> None:
    """For a format that has no place for it, and whose ns would pass for measured ones."""
    nodes = (boot.node() for boot in boots)
    for text in dict.fromkeys(words.notice(n) for n in nodes if n.machine and n.unit == NS):
        say(str(text))


def write(text: str, path: Path | None, inputs: Iterable[Boot] = ()) -> None:
    """Write UTF-8 to the file, or to standard output. A log that was read is never replaced."""
    data = text.encode(errors="backslashreplace")
    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return
    sources = {node.source for boot in inputs for node in boot.nodes.values()}
    refuse_overwriting(path, sources)
    try:
        path.write_bytes(data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; give -o another path") from None
