"""Whatever the manual links to or names exists: pages, headings, files, goals, options, symbols."""

import functools
import re
import subprocess

import pytest
from harness import ROOT
from kconfiglib import Kconfig

from legoprof import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "Documentation").glob("*.md"))]
# Names that stand for any other, that an example brings, or that are wrong on purpose.
MADE_UP = {"CONFIG_X", "CONFIG_NAME", "CONFIG_NR_CPU", "CONFIG_PROFILING_SIZES", "small.config",
           "kernel/profile/sizes.c", "kernel/bench/bench_kmalloc.c", "net/copy.c",
           "tools/legoprof/bench/groups/kmalloc.py", "tools/legoprof/cluster/transports/copy.py"}
# The options of other programs, where the text names them apart from their command.
FOREIGN = {"--install-only", "--help", "--version", "--keep", "--suite"}
FENCED = re.compile(r"^```.*?^```$", re.M | re.S)


def prose(text):
    return re.sub(r"^    .*", "", FENCED.sub("", text), flags=re.M)


def code(text):
    """Each line of the page's examples, and each span in backticks."""
    text = text.replace("\\\n", " ")
    lines = [line for block in FENCED.findall(text) for line in block.splitlines()]
    lines += re.findall(r"^    (.*)", FENCED.sub("", text), re.M)
    return lines + [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page.read_text()), re.M)}


def links(text):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(text)) if "://" not in link]


def broken_links(text, page):
    for link in links(text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or anchor and anchor not in anchors(target):
            yield link


def missing_files(text):
    folders = "|".join(path.name for path in ROOT.iterdir() if (path / "Makefile").exists())
    for span in re.findall(r"`([^`]+)`", prose(text)):
        if re.fullmatch(rf"({folders}|arch|include|scripts|tests|tools)/[\w/.-]*", span) \
                and not re.search("[A-Z]{3}", span) and not (ROOT / span).exists() \
                and not span.startswith("lib/legoprof"):  # installed, not in the source
            yield span


@functools.cache
def kconfig_symbols():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("srctree", str(ROOT))
        return {f"CONFIG_{symbol.name}" for symbol in Kconfig("Kconfig").unique_defined_syms}


def unknown_symbols(text):
    return set(re.findall(r"\bCONFIG_[A-Z0-9_]*[A-Z0-9]\b", text)) - kconfig_symbols()


@functools.cache
def goals():
    listed = subprocess.run(["env", "-u", "MAKEFLAGS", "make", "help"], cwd=ROOT, check=True,
                            capture_output=True, text=True, timeout=60).stdout
    return set(re.findall(r"^  (\S+)", listed, re.M))


def unknown_goals(text):
    for line in code(text):
        line = re.sub(r"'[^']*'|\"[^\"]*\"", "", line)
        for words in re.findall(r"(?:^|\$ |&& |sudo )(?:make|scripts/bootstrap)((?: [^\s#&|]+)*)",
                                line):
            for word in words.split():
                if re.fullmatch(r"[a-z][\w.-]*", word) and word not in goals() | {"build"}:
                    yield word


@functools.cache
def options():
    return {name: set(cli.parser_of(name)._option_string_actions) for name in cli.command_names()}


def unknown_options(text):
    everyones = FOREIGN.union(*options().values())
    for line in code(text):
        line = re.sub(r"(?<!=)'[^']*'", "''", line)
        if used := re.search(r"(?:^|\$ |run |scripts/)legoprof ([a-z][\w-]*)([^|#;]*)", line):
            name, words = used[1], used[2].split(" -- ")[0]
        elif used := re.search(r"make (run|bench|compare)\b.* ARGS=['\"]?([^#]*)", line):
            name, words = used[1].replace("compare", "compare-builds"), used[2].split(" -- ")[0]
        else:
            name, words = None, line if re.match("--[a-z]", line) else ""
        if name and name not in options():
            yield f"legoprof {name}"
            continue
        for option in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", words):
            if option not in options().get(name, everyones):
                yield f"{name} {option}" if name else option


def faults(text, page):
    return sorted({*broken_links(text, page), *missing_files(text), *unknown_symbols(text),
                   *unknown_goals(text), *unknown_options(text)} - MADE_UP)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_all_that_a_page_names_exists(page):
    assert faults(page.read_text(), page) == []


def test_each_kind_of_fault_is_found():
    text = ("[a](gone.md) [b](Documentation/trace.md#gone) [c](#manual) "
            "`net/gone.c` `CONFIG_GONE`\n"
            "`make all gone` `legoprof gone` `--gone N` `make compare BASE=x ARGS='--cpus 2'`\n\n"
            "    scripts/legoprof run -c 'echo -x' \\\n        --boots 2 -- prog --own\n")
    assert faults(text, PAGES[0]) == [
        "--gone", "CONFIG_GONE", "Documentation/trace.md#gone", "compare-builds --cpus", "gone",
        "gone.md", "legoprof gone", "net/gone.c", "run --boots"]


def test_the_readme_links_every_page_and_every_picture_is_shown():
    assert {f"Documentation/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0].read_text()))
    shown = {page.parent / link for page in PAGES for link in links(page.read_text())}
    assert set((ROOT / "Documentation/pictures").iterdir()) <= shown
