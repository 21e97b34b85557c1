"""One self-contained HTML page, and the pieces that sections are made of.

Every function here escapes the plain strings that it is given. Only `Html` goes in as it is.
"""

import html
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from legoprof import plugins

# Nothing can be fetched, whatever a log holds.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
_LONG_WORD = 40  # characters, above which a name may wrap, so that its numbers stay in view


class Html(str):
    """Markup that is safe to insert."""


@dataclass
class Section:
    title: str
    body: Sequence[str]
    group: str = ""  # the heading that it stands under, such as a node's name


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. Write `class_` for the attribute `class`."""
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"'
                     for key, value in attributes.items() if value)
    return Html(f"<{name}{listed}>{join(children)}</{name}>")


def _words(cell: str, text: str) -> Html:
    if len(text) <= _LONG_WORD or isinstance(text, Html):
        return tag(cell, text, class_="word")
    # A path should wrap at a folder, and not within its line's number.
    return tag(cell, Html("/<wbr>".join(map(html.escape, text.split("/")))), class_="word long")


def grid(headings: Sequence[str], rows: Iterable[Sequence[str]],
         left: Collection[int] = (0,)) -> Html:
    """A table; the columns numbered in `left` hold words, and the others numbers."""
    def line(cell: str, texts: Sequence[str]) -> Html:
        return tag("tr", *(_words(cell, text) if i in left else tag(cell, text)
                           for i, text in enumerate(texts)), "\n")

    return tag("div", tag("table", tag("thead", line("th", headings)),
                          tag("tbody", *(line("td", row) for row in rows))), class_="scroll")


def folded(summary: str, *body: str, shut: bool = True) -> Html:
    return tag("details", tag("summary", summary), *body, open="" if shut else "open")


def banner(text: str, serious: bool = False) -> Html:
    return tag("p", text, class_="banner serious" if serious else "banner")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def facts(pairs: Iterable[tuple[str, str]]) -> Html:
    """A row of labelled values."""
    return tag("dl", *(tag("div", tag("dt", label), tag("dd", value)) for label, value in pairs),
               class_="facts")


def side_by_side(figures: Iterable[Html]) -> Html:
    return tag("div", *figures, class_="figures")


def modules_of(package: ModuleType) -> list[ModuleType]:
    """A package's section modules, by their ORDER."""
    return sorted(plugins.load_all(package.__name__), key=lambda module: int(module.ORDER))


def document(title: str, subtitle: str, lead: Sequence[str], sections: Sequence[Section]) -> str:
    menu, body = [], []
    group = ""
    for number, section in enumerate(sections, 1):
        if section.group != group:
            group = section.group
            menu.append(tag("strong", group))
            body.append(tag("p", group, class_="group"))
        menu.append(tag("a", section.title, href=f"#section-{number}"))
        body.append(tag("section", tag("h2", section.title), *section.body, "\n",
                        id=f"section-{number}"))
    style, script = (Html(Path(__file__).with_suffix(suffix).read_text(encoding="utf-8"))
                     for suffix in (".css", ".js"))
    head = tag("head", Html('<meta charset="utf-8">\n'
                            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
                            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
                            '<link rel="icon" href="data:,">\n'),
               tag("title", f"{title}: {subtitle}"), tag("style", style))
    main = tag("main", tag("h1", title), tag("p", subtitle, class_="subtitle"), *lead, *body)
    content = tag("body", tag("nav", *menu), main, tag("script", script))
    return f"<!DOCTYPE html>\n{tag('html', head, content, lang='en')}\n"
