"""Draws a flame graph as inline SVG. flame.js adds zooming and searching."""

import heapq
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from legoprof.report import page

MAX_BOXES = 4000
NARROWEST_EXACT = 0.0002  # an exact profile has every stack, however rare
GREY = "#d5dae1"
_WIDTH, _ROW, _LETTER = 1000, 17, 6.7  # as in flame.js


@dataclass
class Box:
    """A function, as called by way of the boxes below it."""

    name: str
    counts: list[int]  # of each profile that is drawn, its callees' included
    children: dict[str, "Box"] = field(default_factory=dict)


def merge(profiles: Sequence[Mapping[tuple[str, ...], int]]) -> Box:
    root = Box("all", [0] * len(profiles))
    for side, stacks in enumerate(profiles):
        for names, count in stacks.items():
            box = root
            box.counts[side] += count
            for name in names:
                if name not in box.children:
                    box.children[name] = Box(name, [0] * len(profiles))
                box = box.children[name]
                box.counts[side] += count
    return root


def shares(box: Box, root: Box) -> list[float]:
    return [count / total for count, total in zip(box.counts, root.counts)]


def _lay_out(root: Box) -> Iterator[tuple[Box, int, float, float]]:
    """Each box with its row, left edge and width. The width is its mean share of the profiles."""
    def width(box: Box) -> float:
        return sum(shares(box, root)) / len(root.counts)

    waiting = [(root, 0, 0.0)]
    while waiting:
        box, row, left = waiting.pop()
        yield box, row, left, width(box)
        for _, child in sorted(box.children.items()):
            waiting.append((child, row + 1, left))
            left += width(child)


def _label(name: str, width: float) -> str:
    room = int((width * _WIDTH - 4) / _LETTER)
    return name if len(name) <= room else name[:room - 1] + "…" if room >= 3 else ""


def colour_of(name: str, in_program: bool) -> str:
    """Programs are blue, and the kernel is orange."""
    shade = zlib.crc32(name.encode()) % 20
    return f"hsl({(190 if in_program else 22) + shade},80%,{64 + shade // 2}%)"


def draw(root: Box, caption: str, colour: Callable[[Box], str],
         describe: Callable[[Box], str], narrowest: float = 0) -> page.Html:
    """Every profile in `root` has at least one sample."""
    boxes = [placed for placed in _lay_out(root) if placed[3] >= narrowest]
    caption += f" Boxes below {narrowest:.2%} are not drawn." * bool(narrowest)
    if len(boxes) > MAX_BOXES:
        caption += f" The narrowest {len(boxes) - MAX_BOXES} boxes are not drawn."
        boxes = heapq.nlargest(MAX_BOXES, boxes, key=lambda placed: (placed[3], -placed[1]))
    rows = 1 + max(row for _, row, _, _ in boxes)
    drawn = []
    for box, row, left, width in boxes:
        x, y = left * _WIDTH, (rows - 1 - row) * _ROW
        drawn.append(page.tag(
            "g", page.tag("title", f"{box.name}: {describe(box)}"),
            page.tag("rect", x=f"{x:.2f}", y=str(y), width=f"{width * _WIDTH:.2f}",
                     height=str(_ROW - 1), fill=colour(box)),
            page.tag("text", _label(box.name, width), x=f"{x + 3:.2f}", y=str(y + 12),
                     stroke="none"), "\n",
            data_name=box.name, data_place=f"{row} {left:.12f} {width:.12f}"))
    picture = page.tag("svg", *drawn, viewBox=f"0 0 {_WIDTH} {rows * _ROW}", font_size="11",
                       font_family="monospace", stroke="#fff", stroke_width="0.5",
                       cursor="pointer", role="img", aria_label=caption)
    script = page.Html(Path(__file__).with_suffix(".js").read_text(encoding="utf-8"))
    return page.tag(
        "figure", page.tag("p", page.Html('<input type="search" placeholder="Find a function" '
                                          'aria-label="Find a function"> '), page.tag("output")),
        picture,
        page.tag("figcaption", f"{caption} Click a box to zoom in, or the lowest to zoom out."),
        page.tag("script", script), class_="wide flame")
