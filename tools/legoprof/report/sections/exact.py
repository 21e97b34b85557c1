"""The exact profile: its tables, and flame graphs of work, of waiting and of sleep."""

from collections import Counter
from collections.abc import Iterator

from legoprof.exact import costs, reader
from legoprof.exact.model import KERNEL_OBJECT, Profile
from legoprof.exact.tables import NAMES, shortened
from legoprof.logs.model import Boot, NodeLog, Table
from legoprof.report import flame, page, sections, words

ORDER = 75
_ROWS = 100
_SECTIONS = (
    ("Exact profile", "self", "Instructions and the machine's costs", NAMES[:3]),
    ("Where CPUs waited", "wait", "Spins and polls, without idle CPUs", ()),
    ("Where threads slept", "asleep", "The time until a thread ran again", NAMES[3:]))


def _figure(profile: Profile, measure: str, what: str) -> Iterator[page.Html]:
    # A kernel's threads sleep nearly always, and would leave a program's no room.
    only_programs = measure == "asleep" and bool(
        costs.folded(profile, profile.whole, measure, lambda thread: thread.is_program))
    stacks: Counter[costs.Names] = Counter()
    for phase in profile.phases:
        found = costs.folded(profile, phase, measure,
                             lambda thread: thread.is_program or not only_programs)
        stacks.update({(phase.name or "[boot and reports]", *names): ticks
                       for names, ticks in found.items()})
    if not stacks:
        return
    root = flame.merge([stacks])
    grey = {id(box) for phase in root.children.values()
            for box in (root, phase, *phase.children.values())}
    in_programs = {function.name for function in profile.functions.values()
                   if function.object != KERNEL_OBJECT}
    yield flame.draw(
        root, f"{what}, by benchmark or program, thread and call stack. Programs are blue, and the "
              "kernel is orange." + " Only the programs' threads are drawn." * only_programs,
        lambda box: flame.GREY if id(box) in grey else flame.colour_of(box.name,
                                                                       box.name in in_programs),
        lambda box: f"{words.quantity(profile.time(box.counts[0]), profile.unit)}, "
                    f"{flame.shares(box, root)[0]:.2%}", flame.NARROWEST_EXACT)


def render(boot: Boot, node: NodeLog, tables: dict[str, Table]) -> Iterator[page.Section]:
    if "exact" not in tables or not reader.exists(boot.source):
        return
    profile = reader.load(boot.source)
    for title, measure, what, names in _SECTIONS:
        body = [*_figure(profile, measure, what),
                *(sections.numbers(node, shortened(tables.pop(name), _ROWS))
                  for name in names if name in tables)]
        if body:
            yield page.Section(title, body)
