"""Each program's options, read from the program itself, for the man pages and the completion."""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from legoprof import cli
from legoprof.errors import RunError

RDMA_TOOLS = ("lego-memd", "lego-rpcbench")

_PATHS = re.compile(r"\b(FILE|DIR|PATH|IMAGE|TREE|LOG|PROGRAM|RUN|RUNS_[AB])\b")


@dataclass(frozen=True)
class Argument:
    flags: tuple[str, ...]  # none for a positional argument
    value: str  # such as FILE or a|b; empty for a switch
    text: str
    group: str = ""
    required: bool = False
    repeats: bool = False

    @property
    def words(self) -> list[str]:
        """The values, where they can be listed."""
        if re.fullmatch(r"[a-z_]+(\|[a-z_]+)+", self.value):
            return self.value.split("|")
        listed = re.search(r"(?:any of|one of|commas between:) ((?:[\w:]+, )+[\w:]+)", self.text)
        return listed[1].split(", ") if listed else []

    @property
    def takes_path(self) -> bool:
        return bool(_PATHS.search(self.value))


@dataclass(frozen=True)
class Command:
    name: str  # as it is typed, such as "legoprof run"
    about: list[str]  # the first line is a summary
    arguments: list[Argument]

    @property
    def options(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.flags]

    @property
    def positionals(self) -> list[Argument]:
        return [argument for argument in self.arguments if not argument.flags]


@dataclass(frozen=True)
class Sample:
    name: str
    usage: str
    about: str

    @staticmethod
    def read(source: Path) -> "Sample":
        """From its USAGE macro and its opening comment."""
        text = source.read_text("utf-8")
        usage = re.search(r'#define USAGE "(.*?)"', text)
        about = re.match(r"/\*(.*?)\*/", text, re.DOTALL)
        return Sample(source.stem, usage[1] if usage else source.stem,
                      " ".join(about[1].replace("\n *", " ").split()) if about else "")


def _argument(action: argparse.Action, group: str) -> Argument:
    value = action.metavar or "|".join(map(str, action.choices or [action.dest.upper()]))
    return Argument(tuple(action.option_strings), "" if action.nargs == 0 else str(value),
                    (action.help or "") % vars(action), group,
                    action.required and action.nargs != "*", action.nargs in ("*", "+"))


def commands() -> list[Command]:
    found = []
    for parser in map(cli.parser_of, cli.command_names()):
        # argparse has no public way to list a parser's arguments. Its own two groups come first.
        arguments = [_argument(action, (group.title or "") if index >= 2 else "")
                     for index, group in enumerate(parser._action_groups)
                     for action in group._group_actions if action.help != argparse.SUPPRESS]
        found.append(Command(parser.prog, [parser.description or ""], arguments))
    return found


def tool_help(program: Path) -> Command:
    """From --help: a usage line, sentences, and then an indented line for each option."""
    usage, *lines = subprocess.run([program.absolute(), "--help"], check=True, text=True,
                                   stdout=subprocess.PIPE, timeout=60).stdout.splitlines()
    rows = re.findall(r"^  (--\S+) ?(\S*)  +(.*)", "\n".join(lines), re.MULTILINE)
    about = [line for line in lines if not line.startswith(" ")]
    if len(about) + len(rows) != len(lines):
        raise RunError(f"cannot read an option in `{program.name} --help`, for its man page")
    return Command(program.name, about, [
        *(Argument((), name, "", required=True) for name in usage.partition("...")[2].split()),
        *(Argument((flag,), value, text) for flag, value, text in rows),
        Argument(("--help",), "", "show the options and exit")])
