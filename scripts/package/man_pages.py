"""Writes the man pages. They list options; the manual explains them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from interfaces import Argument, Command, Sample
from legoprof import __version__
from release import Release

_DESCRIPTION = """\
legoprof is a disaggregated x86-64 research kernel that is built to be measured. This command boots
its processor manager and its memory managers as QEMU machines, runs static Linux programs on them,
and turns the profiles in their logs into tables, pages and comparisons. It needs no privileges."""
_EXAMPLES = ("legoprof run", "legoprof run --pcache 8M --out first -- scan 32M",
             "legoprof report first -o report.html")
_STATUS = {"0": "Success.",
           "1": "A run, a command or a program failed, or --check found a regression.",
           "2": "Bad usage or input.", "128+N": "Signal N stopped the command."}
_ENVIRONMENT = {
    "LEGOPROF_PYTHON": "The interpreter, in place of /usr/bin/python3.",
    "LEGOPROF_QEMU": "The QEMU to run, in place of qemu-system-x86_64.",
    "XDG_CACHE_HOME": "Where the choice between KVM and TCG is kept, in place of ~/.cache.",
    "XDG_RUNTIME_DIR": "Where the sockets of running clusters are."}
_FILES = {"PREFIX/lib/legoprof/vmImage": "The default kernel, with symbols for gdb and perf.",
          "PREFIX/lib/legoprof/usr/": "The sample programs.",
          "PREFIX/share/doc/legoprof/README.md": "The manual's first page."}
_ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti",
                          "^": r"\(ha", "|": r"|\:", "\n": " "})


def _escape(text: str) -> str:
    """Text that roff takes for text, also at the start of a line."""
    plain = re.sub(r"[^ -~]", lambda odd: rf"\[u{ord(odd[0]):04X}]", text.translate(_ESCAPES))
    return rf"\&{plain}" if plain.startswith(".") else plain


def _bold(text: str) -> str:
    return rf"\fB{_escape(text)}\fR"


def _value(argument: Argument) -> str:
    return rf"\fI{_escape(argument.value)}\fR{'...' * argument.repeats}"


def _term(argument: Argument) -> str:
    flags = ", ".join(map(_bold, argument.flags))
    return f"{flags} {_value(argument)}".strip() if argument.value else flags


def _table(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    for term, text in rows:
        yield from (".TP", term, _escape(text) or r"\&")


def _terms(heading: str, rows: dict[str, str]) -> list[str]:
    return [f".SH {heading}", *_table((_bold(term), rows[term]) for term in rows)]


def _page(name: str, summary: str, body: Iterable[str], others: Iterable[str],
          release: Release) -> str:
    title, section = name.split(".")
    see = ", ".join(f"{_bold(other[:-2])}({other[-1]})" for other in others)
    return "\n".join([
        f'.TH {_escape(title.upper())} {section} {release.date:%Y-%m-%d} "legoprof {__version__}"',
        ".nh", ".ad l", ".SH NAME", rf"{_escape(title)} \- {_escape(summary)}", *body,
        ".SH SEE ALSO", see, ".PP", "The manual is in PREFIX/share/doc/legoprof;",
        f"{_bold('legoprof --version')} shows where legoprof is installed.", ""])


def _command(command: Command) -> Iterator[str]:
    yield from (".SH SYNOPSIS", _bold(command.name), r"[\fIOPTION\fR]...")
    yield from (_term(option) for option in command.options if option.required)
    yield from (_term(each) if each.required else f"[{_term(each)}]"
                for each in command.positionals)
    text = " ".join(command.about).rstrip(".")
    yield from (".SH DESCRIPTION", _escape(f"{text[0].upper()}{text[1:]}."), ".SH OPTIONS")
    group = ""
    for argument in command.arguments:
        if argument.group != group:
            group = argument.group
            yield f".SS {_escape(group[0].upper() + group[1:])}"
        if argument.flags or argument.text:
            yield from _table([(_term(argument), argument.text)])


def _overview(commands: Sequence[Command]) -> list[str]:
    return [".SH SYNOPSIS", rf"{_bold('legoprof')} \fICOMMAND\fR [\fIOPTION\fR]...", ".br",
            f"{_bold('legoprof --help')} | {_bold('--version')}",
            ".SH DESCRIPTION", _escape(_DESCRIPTION), ".SH COMMANDS",
            *_table((_bold(each.name.split()[1]), each.about[0]) for each in commands),
            *_terms("EXIT STATUS", _STATUS),
            *_terms("ENVIRONMENT", _ENVIRONMENT), *_terms("FILES", _FILES),
            ".SH EXAMPLES", ".nf", *map(_escape, _EXAMPLES), ".fi"]


def _samples(samples: Sequence[Sample]) -> list[str]:
    return [".SH SYNOPSIS", rf"{_bold('legoprof run --')} \fISAMPLE\fR [\fIARG\fR]...",
            ".SH DESCRIPTION", "Static programs in PREFIX/lib/legoprof/usr. They run on Linux too.",
            *_table((_bold(sample.usage), sample.about) for sample in samples)]


def write(commands: Sequence[Command], tools: Sequence[Command], samples: Sequence[Sample],
          release: Release) -> dict[str, str]:
    """Each page's text, by a name such as legoprof-run.1."""
    pages = {}
    for command in (*commands, *tools):
        name = f"{command.name.replace(' ', '-')}.1"
        summary = command.about[0].rstrip(".")
        pages[name] = _page(name, summary[0].lower() + summary[1:], _command(command),
                            ["legoprof.1"], release)
    name = "legoprof-samples.7"
    pages[name] = _page(name, "the sample programs of legoprof", _samples(samples),
                        ["legoprof-run.1"], release)
    pages["legoprof.1"] = _page("legoprof.1", "boot and profile a disaggregated kernel",
                                _overview(commands), list(pages), release)
    return pages
