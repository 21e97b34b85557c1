"""What differs between two sides apart from their numbers, and what makes a comparison unfair."""

import re
from collections import Counter
from collections.abc import Iterator

from legoprof.compare.model import Comparison, Side
from legoprof.logs.model import EXPERIMENT, Boot
from legoprof.report import words

# What should be the same on both sides, and what a warning calls it.
_CONDITIONS = {"accelerator": "accelerator", "cpus": "CPU count", "transport": "transport",
               "host cores": "host's core count", "clock": "clock", "qemu": "version of QEMU",
               "apic": "APIC mode", "pcache": "pcache", "link delay": "link delay",
               "program": "program", "commands": "list of commands",
               "memory cpus": "memory nodes' CPU count",
               "parameter memory_nodes": "number of memory nodes"}
_SHOWN = ("revision", "build id", "machine", *_CONDITIONS)
_NONE_IF_UNSET = ("link delay", "program", "commands")  # any other is unknown if it is not logged
# Kernel parameters that the header restates.
_RESTATED = re.compile(r"accel|host_cores|transport|qemu|machine|cost\..*|sim\.(?:memory_)?cpus")
_COST = "cost "
_UNSET = "(unset)"


def _settings(boot: Boot) -> dict[str, str]:
    """The first node's header fields, config and kernel parameters, and every node's CPUs."""
    first = boot.node()
    setup = first.setup
    if not first.exact:
        setup.pop("clock", None)  # its calibration differs in every boot
    elif first.header:
        setup["clock"] = setup.get("clock", "shared by all CPUs").removesuffix(
            ", in step on all CPUs")
    found = {key: setup[key] for key in _SHOWN if key in setup}
    found.update((_COST + name, cost) for name, cost in first.costs.items())
    for node in list(boot.nodes.values())[1:]:
        if "cpus" in node.header:
            found[f"{node.name} cpus"] = node.header["cpus"]
    found.update(first.config)
    for word in first.header.get("command line", "").split():
        name, _, value = word.partition("=")
        if not _RESTATED.fullmatch(name):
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
            if node.errors and not node.failure:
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


def _failures(name: str, side: Side) -> Iterator[str]:
    for boot in (*side.boots, *side.schedules):
        # One node's crash takes the others along, and the first that knows a cause is enough.
        failed = sorted((node for node in boot.nodes.values() if node.failure),
                        key=lambda node: not (node.partial or node.errors))
        if failed:
            yield f"on side {name}, {failed[0].source} {failed[0].failure}"


def _unfair(differences: list[tuple[str, str, str]]) -> Iterator[str]:
    for name, in_a, in_b in differences:
        known = _UNSET not in (in_a, in_b)
        if name in _CONDITIONS and (known or name in _NONE_IF_UNSET):
            what = _CONDITIONS[name]
        elif name.endswith(" cpus") and known:
            what = name.replace("cpus", "CPU count")
        else:
            continue
        yield (f"the {what} differs ({in_a} in A, {in_b} in B), so the changes are not the "
               "kernel's alone")


def _other_machine(a: dict[str, str], b: dict[str, str]) -> Iterator[str]:
    if "machine" not in a or "machine" not in b:
        return
    costs = [f"{name.removeprefix(_COST)} {a.get(name, _UNSET)} against {b.get(name, _UNSET)}"
             for name in a | b if name.startswith(_COST) and a.get(name) != b.get(name)]
    names = f"the simulated machine differs ({a['machine']} in A, {b['machine']} in B)"
    if costs:
        yield f"{names} in its costs: {', '.join(costs)}; so the changes are not the kernel's alone"
    elif a["machine"] != b["machine"]:
        yield f"{names}, but only in its name"


def describe(comparison: Comparison) -> None:
    """Fill in the experiment, the differences, the failures and the warnings."""
    a, b = _summary(comparison.a), _summary(comparison.b)
    if ("machine" in a) != ("machine" in b):
        a, b = ({name: value for name, value in side.items() if not name.startswith(_COST)}
                for side in (a, b))
    if bool(a) != bool(b):
        comparison.warnings.append(
            f"side {'B' if a else 'A'} has no header, so its config, accelerator, CPU count and "
            "transport are unknown and may differ")
    else:
        comparison.differences = [(name, a.get(name, _UNSET), b.get(name, _UNSET))
                                  for name in a | b if a.get(name) != b.get(name)]
    comparison.experiment = {name: a[name] for name in EXPERIMENT
                             if name in a and a[name] == b.get(name)}
    comparison.warnings += [*_other_machine(a, b), *_unfair(comparison.differences)]
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        comparison.failures += _failures(name, side)
        comparison.warnings += _side_warnings(name, side, not comparison.exact)
    comparison.warnings += comparison.failures[1:]  # the summary has the first
