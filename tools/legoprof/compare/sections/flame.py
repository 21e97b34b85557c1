"""A differential flame graph for each node that both sides sampled. A side's boots are pooled."""

import math
from collections import Counter
from collections.abc import Iterator

from legoprof.compare import functions
from legoprof.compare.model import Comparison, Side
from legoprof.errors import UsageError
from legoprof.report import flame, page
from legoprof.stacks import profile, stream

ORDER = 150
STANDARD_ERRORS = 3
_TOP_FUNCTIONS = 10


def _pool(side: Side, node: str, warnings: list[str]) -> Counter[profile.Names]:
    pooled: Counter[profile.Names] = Counter()
    for boot in side.boots:
        if log := boot.nodes.get(node):
            try:
                loaded = profile.load(boot.source, node, log)
            except UsageError as error:
                loaded = profile.Profile(node, warnings=[str(error)])
            pooled += loaded.folded(stream.TIMER)
            warnings += [f"{boot.source}: {text}" for text in loaded.warnings]
    return pooled


def _line_up(sides: list[Counter[profile.Names]],
             threads: dict[str, str]) -> list[Counter[profile.Names]]:
    common = functions.common_names({name for stack in side for name in stack[1:]}
                                    for side in sides)
    lined_up: list[Counter[profile.Names]] = [Counter() for _ in sides]
    for merged, side in zip(lined_up, sides):
        for stack, count in side.items():
            merged[functions.common_stack(stack, common, threads)] += count
    return lined_up


def _change(box: flame.Box, root: flame.Box) -> float:
    """Of its share, from A to B; 0 if chance in the sampling could explain it."""
    a, b = flame.shares(box, root)
    common = sum(box.counts) / sum(root.counts)
    error = math.sqrt(common * (1 - common) * sum(1 / total for total in root.counts))
    return b - a if abs(b - a) > STANDARD_ERRORS * error else 0.0


def _describe(box: flame.Box, root: flame.Box) -> list[str]:
    a, b = flame.shares(box, root)
    return [f"{a:.2%}", f"{b:.2%}", f"{100 * (b - a):+.2f} points"]


def colour_of_change(change: float) -> str:
    if not change:
        return "#e3e7ec"
    lightness = 85 - 25 * math.sqrt(min(abs(change) * 4, 1))
    return f"hsl({16 if change > 0 else 205},85%,{lightness:.0f}%)"


def _figure(root: flame.Box) -> page.Html:
    return flame.draw(
        root, f"Shares of A's {root.counts[0]} and B's {root.counts[1]} samples. Orange grew and "
              f"blue shrank; grey moved by less than {STANDARD_ERRORS} standard errors of the "
              "sampling. A box is as wide as its mean share, so code that only one side ran is "
              "there too.",
        lambda box: colour_of_change(_change(box, root)),
        lambda box: "A {}, B {}, {}".format(*_describe(box, root)))


def _movers(sides: list[Counter[profile.Names]]) -> list[page.Html]:
    """The functions whose own samples moved most."""
    innermost: list[Counter[profile.Names]] = [Counter(), Counter()]
    for own, stacks in zip(innermost, sides):
        for names, count in stacks.items():
            own[names[-1:]] += count
    root = flame.merge(innermost)
    moved = sorted((box for box in root.children.values() if _change(box, root)),
                   key=lambda box: -abs(_change(box, root)))[:_TOP_FUNCTIONS]
    rows = [[box.name, *_describe(box, root)] for box in moved]
    return [page.grid(["function, without its callees", "A", "B", "change"], rows)] if rows else []


def render(comparison: Comparison) -> Iterator[page.Section]:
    for node in dict.fromkeys(name for boot in comparison.a.boots for name in boot.nodes):
        warnings: list[str] = []
        logs = [boot.nodes[node] for boot in (*comparison.a.boots, *comparison.b.boots)
                if node in boot.nodes]
        sides = _line_up([_pool(side, node, warnings) for side in (comparison.a, comparison.b)],
                         functions.program_threads(logs))
        notes = [page.banner(text, serious=True) for text in warnings[:5]]
        title = f"Differential flame graph: {node}"
        if all(sides):
            yield page.Section(title, [*notes, _figure(flame.merge(sides)), *_movers(sides)])
        elif any(sides):
            yield page.Section(title, [*notes, page.note(
                f"Only {'A' if sides[0] else 'B'} has sampled stacks from this node.")])
