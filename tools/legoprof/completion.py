"""Answers the tab key through argcomplete, with the values that each option's help shows."""

import argparse
import re

import argcomplete
from argcomplete.completers import FilesCompleter

from legoprof import layout

_PATHS = re.compile(r"\b(FILE|DIR|PATH|IMAGE|TREE|LOG|PROGRAM|RUN|RUNS_[AB])\b")
_LISTED = re.compile(r"(?:any of|one of|commas between:) ((?:[\w:]+, )+[\w:]+)")


def _values(prefix: str, action: argparse.Action, **_: object) -> list[str]:
    shown = str(action.metavar or action.dest.upper())
    words = shown.split("|") if re.fullmatch(r"[a-z_]+(\|[a-z_]+)+", shown) else []
    if listed := _LISTED.search(action.help or ""):
        words += listed[1].split(", ")
    if "PROGRAM" in shown:
        words += [sample.name for sample in layout.BUILT.glob("usr/*") if not sample.suffix]
    return words + (list(FilesCompleter()(prefix)) if _PATHS.search(shown) else [])


def complete(parsers: dict[str, argparse.ArgumentParser]) -> None:
    """Does not return."""
    top = argparse.ArgumentParser()
    top.add_argument("--version", action="store_true")
    commands = top.add_subparsers()
    for name, parser in parsers.items():
        commands.add_parser(name, parents=[parser], add_help=False, help=parser.description)
    commands.add_parser("help").add_argument("command", choices=list(parsers))
    argcomplete.autocomplete(top, always_complete_options=False, default_completer=_values)
