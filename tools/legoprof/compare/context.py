"""What differs between two sides apart from their numbers, and what makes a comparison unfair."""

from collections import Counter
from collections.abc import Iterator

from legoprof.compare.model import Comparison, Side
from legoprof.logs.model import INSTRUCTIONS, Boot
from legoprof.report import words

_MACHINE = ("accelerator", "cpus", "transport", "host cores")
_SHOWN = ("revision", "build id", *_MACHINE)
_UNSET = "(unset)"


def _settings(boot: Boot) -> dict[str, str]:
    """The first node's header fields, config and kernel parameters, and every node's CPUs."""
    first = boot.node()
    found = {key: first.header[key] for key in _SHOWN if key in first.header}
    for node in list(boot.nodes.values())[1:]:
        if "cpus" in node.header:
            found[f"{node.name} cpus"] = node.header["cpus"]
    found.update(first.config)
    for word in first.header.get("command line", "").split():
        name, _, value = word.partition("=")
        if name not in ("accel", "host_cores", "transport"):
            found[f"parameter {name}"] = value
    return found


def _summary(side: Side) -> dict[str, str]:
    """Each setting's value; its values, if the side's boots disagree."""
    each = [_settings(boot) for boot in side.boots]
    names = dict.fromkeys(name for settings in each for name in settings)
    return {name: " or ".join(dict.fromkeys(settings.get(name, _UNSET) for settings in each))
            for name in names}


def _side_warnings(name: str, side: Side, timed: bool) -> Iterator[str]:
    each = [_settings(boot) for boot in side.boots]
    mixed = [key for key in _summary(side) if len({s.get(key) for s in each}) > 1]
    if mixed:
        yield f"the boots of side {name} are not alike: they differ in {', '.join(mixed[:6])}"
    lost: Counter[str] = Counter()
    for boot in side.boots:
        yield from (f"{problem}; that table is left out" for problem in boot.problems)
        for node in boot.nodes.values():
            if node.errors:
                yield f"{node.source} has a failure: {node.errors[0]}"
            for table in node.whole_tables.values():
                # Any timed boot misses a few samples. Many are the sign of a busy host, below.
                lost[f"{node.name}'s {table.name}"] += \
                    (table.lost or 0) - words.missed_samples(table)
    if busy := sum(any(map(words.signs_of_a_busy_host, boot.nodes.values()))
                   for boot in side.boots):
        yield f"on side {name}, the host was busy in {busy} of {len(side.boots)} boots"
    for what, count in (+lost).items():
        yield f"on side {name}, {what} lost {words.plural(count, 'event')} in all"
    numbers = {hash(tuple((table.name, *row.values.values()) for _, table in boot.whole_tables()
                          for row in table.rows.values())) for boot in side.boots}
    if timed and len(numbers) < len(side.boots):
        yield (f"side {name} has timed boots with identical numbers; copies of one boot make "
               "verdicts look surer than they are")
    if not timed and len(numbers) > 1:
        yield f"the deterministic boots of side {name} do not agree with each other"


def describe(comparison: Comparison) -> None:
    """Fill in the differences and the warnings."""
    a, b = _summary(comparison.a), _summary(comparison.b)
    if bool(a) != bool(b):
        comparison.warnings.append(
            f"side {'B' if a else 'A'} has no header, so its config, accelerator, CPU count and "
            "transport are unknown and may differ")
    else:
        comparison.differences = [(name, a.get(name, _UNSET), b.get(name, _UNSET))
                                  for name in a | b if a.get(name) != b.get(name)]
    for name, in_a, in_b in comparison.differences:
        if name in _MACHINE or (name.endswith(" cpus") and _UNSET not in (in_a, in_b)):
            what = name.replace("cpus", "CPU count").replace("host cores", "host's core count")
            comparison.warnings.append(f"the {what} differs ({in_a} in A, {in_b} in B), so the "
                                       "changes are not the kernel's alone")
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        comparison.warnings += _side_warnings(name, side, comparison.unit != INSTRUCTIONS)
