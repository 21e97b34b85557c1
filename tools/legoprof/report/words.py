"""How numbers, units and the facts about a log are worded, the same in every format."""

from legoprof.logs.model import COUNT, INSTRUCTIONS, NS, PERCENT, NodeLog, Table

COUNTED_NOTICE = "Deterministic run: the unit is instructions, not time."
EMULATED_NOTICE = "Measured under TCG: times are the emulator's, not hardware's."
OVERSUBSCRIBED_NOTE = "* More busy virtual CPUs than host cores: includes the host's scheduling."
# In a wide table, these are left to the figures and to the formats for programs.
_DETAIL = ("p10", "p25", "p75")
_TIME_SCALES = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"))


def exact(value: float) -> int | float:
    """A number for programs: whole if it is whole, and without binary noise."""
    return int(value) if value == int(value) else round(value, 9)


def cell(value: float | None, unit: str, separator: str = "") -> str:
    """A number for a table whose heading has the unit."""
    if value is None:
        return "-"
    if unit == PERCENT:
        return f"{value:.2f}"
    return f"{value:{separator}.3f}".rstrip("0").rstrip(".")


def time_scale(ns: float) -> tuple[float, str]:
    """The unit that fits a time: its size in ns, and its name."""
    return next((step for step in _TIME_SCALES if abs(ns) >= step[0]), (1.0, NS))


def quantity(value: float, unit: str) -> str:
    """A number with its unit: times to four digits in a fitting unit, instructions in full."""
    if unit == NS:
        scale, name = time_scale(value)
        return f"{value / scale:.4g} {name}" if value < 1e13 else f"{value / scale:.0f} {name}"
    suffix = {COUNT: "", PERCENT: "%", INSTRUCTIONS: " instr"}.get(unit, f" {unit}")
    return cell(value, unit) + suffix


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def heading(metric: str, unit: str) -> str:
    return metric if unit == COUNT else f"{metric} ({unit})"


def shown_metrics(table: Table) -> list[str]:
    wide = len(table.units) > 9 and table.name == "rpc"
    return [metric for metric in table.units if not (wide and metric in _DETAIL)]


def notice(node: NodeLog) -> str | None:
    """What a reader must know before any of the node's numbers."""
    if node.unit == INSTRUCTIONS:
        return COUNTED_NOTICE
    return EMULATED_NOTICE if node.header.get("accelerator") == "tcg" else None


def remarks(node: NodeLog, table: Table) -> list[str]:
    """The lines that go under a table."""
    lines = list(table.notes)
    if table.facts:
        lines.append("; ".join(f"{name.replace('_', ' ')}: {value}"
                               for name, value in table.facts.items()))
    if table.lost:
        lines.append(f"Lost: {plural(table.lost, 'event')} could not be recorded.")
    if any(row.oversubscribed for row in table.rows.values()):
        lines.append(OVERSUBSCRIBED_NOTE)
    if len(node.printings[table.name]) > 1:
        lines.append(f"Printed more than once; this is the last, from line {table.line}.")
    return lines
