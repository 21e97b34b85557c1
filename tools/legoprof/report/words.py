"""How numbers, units and the facts about a log are worded, the same in every format."""

import re

from legoprof.logs.model import COUNT, INSTRUCTIONS, NS, PERCENT, NodeLog, Table

COUNTED_NOTICE = "Deterministic run: the unit is instructions, not time."
EMULATED_NOTICE = "Measured under TCG: times are the emulator's, not hardware's."
OVERSUBSCRIBED_NOTE = "* More busy virtual CPUs than host cores: includes the host's scheduling."
# What the cases count, in the tables whose cases are numbers.
ACROSS = {"tlb_cpus": "remote CPUs", "tlb_pages": "pages flushed", "tlb_sweep": "pages flushed"}
# The RPC table is wide, so these are left to the figures and to the formats for programs.
_DETAIL = ("p10", "p25", "p75")
_TIME_SCALES = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"))
_MISSED = re.compile(r"Missed: ([0-9]{1,18}) samples fell due while the host")
_BUSY_SHARE, _FEWEST_MISSED = 0.25, 20


def exact(value: float) -> int | float:
    """A number for programs: whole if it is whole, and without binary noise."""
    return int(value) if value == int(value) else round(value, 9)


def number(value: float, unit: str) -> str:
    return f"{value:.2f}" if unit == PERCENT else f"{value:.3f}".rstrip("0").rstrip(".")


def time_scale(ns: float) -> tuple[float, str]:
    """The unit that fits a time: its size in ns, and its name."""
    return next((step for step in _TIME_SCALES if abs(ns) >= step[0]), (1.0, NS))


def quantity(value: float, unit: str) -> str:
    """A number with its unit: times to four digits in a fitting unit, instructions in full."""
    if unit == NS:
        scale, name = time_scale(value)
        return f"{value / scale:.4g} {name}" if value < 1e13 else f"{value / scale:.0f} {name}"
    suffix = {COUNT: "", PERCENT: "%", INSTRUCTIONS: " instr"}.get(unit, f" {unit}")
    return number(value, unit) + suffix


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def heading(metric: str, unit: str) -> str:
    return metric if unit == COUNT else f"{metric} ({unit})"


def cells(table: Table, separator: str = "") -> list[list[str]]:
    """A table's headings, then its rows. All of a column has the same number of decimals."""
    found = [["case", *(row.case + " *" * row.oversubscribed for row in table.rows.values())]]
    for metric, unit in table.units.items():
        if table.name == "rpc" and metric in _DETAIL:
            continue
        values = table.column(metric)
        decimals = max((len(number(v, unit).partition(".")[2]) for v in values.values()), default=0)
        if table.name == "rpc":
            decimals = 0  # only the mean over the threads has any, and each of them was rounded
        found.append([heading(metric, "instr" if unit == INSTRUCTIONS else unit),
                      *(f"{values[case]:{separator}.{decimals}f}" if case in values else "-"
                        for case in table.rows)])
    return [list(row) for row in zip(*found)]


def notice(node: NodeLog) -> str | None:
    """What a reader must know before any of the node's numbers."""
    if node.machine is not None:
        return simulated_notice(node.machine, node.unit)
    if node.unit == INSTRUCTIONS:
        return COUNTED_NOTICE
    return EMULATED_NOTICE if node.header.get("accelerator") == "tcg" else None


def simulated_notice(machine: str, unit: str) -> str:
    return (f"Simulated on the machine '{machine}': "
            + ("the unit is instructions, not time." if unit == INSTRUCTIONS else
               "times follow from its costs, and were not measured."))


def partial_notice(node: NodeLog) -> str | None:
    if not node.partial:
        return None
    return f"Partial run: {node.name} {node.partial}, so its closing tables cover only a part."


def setup(node: NodeLog) -> list[tuple[str, str]]:
    """What was run, and on what."""
    costs = " ".join(f"{name}={cost}" for name, cost in node.costs.items())
    return [*node.setup.items(), *[("machine costs", costs)] * bool(costs)]


def missed_samples(table: Table) -> int:
    """The part of a heatmap's `lost` that fell due while the host ran something else."""
    found = _MISSED.search("\n".join(table.notes)) if table.name == "heatmap" else None
    return int(found[1]) if found else 0


def signs_of_a_busy_host(node: NodeLog) -> list[str]:
    signs = []
    for table in node.whole_tables.values():
        if (missed := missed_samples(table)) >= _FEWEST_MISSED:
            share = missed / (missed + int(table.facts.get("samples", 0)))
            signs += [f"it missed {share:.0%} of its samples"] * (share >= _BUSY_SHARE)
        if any(note.startswith("Stalled:") for note in table.notes):
            signs.append(f"the {table.name.partition('_')[0]} benchmark stalled")
    return list(dict.fromkeys(signs))


def remarks(node: NodeLog, table: Table, facts: bool = True) -> list[str]:
    """The lines that go under a table."""
    lines = list(table.notes)
    if facts and table.facts:
        lines.append("; ".join(f"{name.replace('_', ' ')}: {value}"
                               for name, value in table.facts.items()))
    if table.lost:
        lines.append(f"Lost: {plural(table.lost, 'event')} could not be recorded.")
    if any(row.oversubscribed for row in table.rows.values()):
        lines.append(OVERSUBSCRIBED_NOTE)
    if len(node.printings[table.name]) > 1:
        lines.append(f"Printed more than once; this is the last, from line {table.line}.")
    return lines
