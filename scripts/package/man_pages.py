"""Has help2man make the man pages from each program's help. The manual explains the options."""

import re
from argparse import HelpFormatter
from collections.abc import Sequence
from pathlib import Path

from legoprof import __version__, cli
from release import Release, run

_OVERVIEW = Path(__file__).with_name("legoprof.txt")


def _page(name: str, summary: str, text: str, others: Sequence[str], release: Release) -> str:
    title, section = name.split(".")
    text = re.sub(r"^(usage|options):", lambda word: word[0].title(), text, flags=re.MULTILINE)
    text += (f"\n*See also*\n\n{', '.join(f'{other[:-2]}({other[-1]})' for other in others)}\n\n"
             "The manual is in PREFIX/share/doc/legoprof; legoprof --version shows PREFIX.\n")
    return run("help2man", "--no-info", f"--name={summary}", f"--section={section}",
               f"--version-string={title} {__version__}", f"--source=legoprof {__version__}",
               "--manual=legoprof", "--help-option=-", "cat", stdin=text,
               SOURCE_DATE_EPOCH=str(int(release.date.timestamp())))


def _sample(source: Path) -> str:
    """From its USAGE macro and its opening comment."""
    text = source.read_text("utf-8")
    usage = re.search(r'#define USAGE "(.*?)"', text)
    about = re.match(r"/\*(.*?)\*/", text, re.DOTALL)
    words = about[1].replace("\n *", " ").split() if about else []
    return f"  {usage[1] if usage else source.stem}  {' '.join(words)}\n"


def write(tools: Sequence[Path], samples: Sequence[Path], release: Release) -> dict[str, str]:
    """Each page's text, by a name such as legoprof-run.1."""
    texts, commands = {}, []
    for name in cli.command_names():
        parser = cli.parser_of(name)
        # One line for each option, whatever the width of the terminal.
        parser.formatter_class = lambda prog: HelpFormatter(prog, 2, 100, 10_000)
        texts[f"legoprof-{name}.1"] = str(parser.description), parser.format_help()
        commands.append(f"  {name}  {parser.description}")
    for tool in tools:
        text = run(tool.absolute(), "--help")
        summary = text.splitlines()[1].rstrip(".")
        texts[f"{tool.name}.1"] = summary[0].lower() + summary[1:], text.replace("\n  -", "\n\n  -")
    texts["legoprof-samples.7"] = "the sample programs of legoprof", (
        "Usage: legoprof run -- SAMPLE [ARG]...\n\nStatic programs in PREFIX/lib/legoprof/usr. "
        f"They run on Linux too.\n\n{''.join(map(_sample, samples))}")
    pages = {name: _page(name, *texts[name], ["legoprof.1"], release) for name in texts}
    pages["legoprof.1"] = _page("legoprof.1", "boot and profile a disaggregated kernel",
                                _OVERVIEW.read_text("utf-8").format(commands="\n".join(commands)),
                                list(texts), release)
    return pages
