"""Flame graphs of a node's timer samples and TRACE_ME samples."""

from collections.abc import Iterator

from legoprof.errors import UsageError
from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import flame, page, sections
from legoprof.stacks import profile, stream

ORDER = 410
_TITLES = {stream.TIMER: "Flame graph", stream.TRACE_ME: "TRACE_ME"}


def _program_boxes(box: flame.Box, in_programs: set[str]) -> Iterator[int]:
    """Both may have a `memset`, but the kernel never calls a program's."""
    for child in box.children.values():
        if child.name in in_programs or child.name == "[cut]":
            yield id(child)
            yield from _program_boxes(child, in_programs)


def _figure(loaded: profile.Profile, source: int) -> page.Html:
    root = flame.merge([loaded.folded(source)])
    in_programs = {frame.name for stack in loaded.stacks for frame in stack.frames
                   if 0 < frame.address < stream.KERNEL_HALF}
    threads = {id(box) for box in (root, *root.children.values())}
    programs = {box for thread in root.children.values()
                for box in _program_boxes(thread, in_programs)}

    def colour(box: flame.Box) -> str:
        if id(box) in threads:
            return flame.GREY
        return flame.colour_of(box.name, id(box) in programs and box.name in in_programs)

    def describe(box: flame.Box) -> str:
        return f"{box.counts[0]} samples, {flame.shares(box, root)[0]:.2%}"

    key = " Programs are blue, and the kernel is orange." * bool(in_programs)
    return flame.draw(root, f"{root.counts[0]} samples by thread and call stack, callers below "
                            f"their callees.{key}", colour, describe)


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    try:
        loaded = profile.load(boot.source, node.name, node)
    except UsageError as error:
        loaded = profile.Profile(node.name, warnings=[str(error)])
    warnings = [page.banner(text, serious=True) for text in loaded.warnings]
    for source, name in profile.TABLES.items():
        body = [_figure(loaded, source)] if loaded.kept(source) else []
        if table := tables.pop(name, None):
            body.append(sections.numbers(node, table))
        if body or warnings:
            yield page.Section(_TITLES[source], [*warnings, *body])
            warnings = []
