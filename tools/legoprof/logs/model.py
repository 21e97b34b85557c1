"""What a log holds: boots of nodes, their tables, and the problems met while reading them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from legoprof.errors import UsageError

NS = "ns"
INSTRUCTIONS = "instructions"
COUNT = "count"
PERCENT = "%"
PER_SECOND = "1/s"
PER_GIGA_INSTRUCTION = "1/Ginstr"
TIME_UNITS = (NS, INSTRUCTIONS)
RATE_UNITS = (PER_SECOND, PER_GIGA_INSTRUCTION)
PANIC = "Kernel panic: "
# The keys of NodeLog.setup that say what the experiment was, beside the kernel and its CPUs.
EXPERIMENT = ("qemu", "apic", "pcache", "link delay", "program", "commands")


@dataclass(frozen=True, slots=True)
class Problem:
    source: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.text}"


@dataclass(slots=True)
class Row:
    case: str
    values: dict[str, float]  # by metric; times are in the table's unit
    oversubscribed: bool = False
    shares_cpu: bool = False  # some of its threads took turns on one CPU
    in_kernel: bool = False  # in the heatmap: not a program's function
    source: str = ""  # of a profile point: FILE:LINE


@dataclass(slots=True)
class Table:
    name: str
    title: str
    line: int = 0
    unit: str = NS  # of its times: NS or INSTRUCTIONS
    units: dict[str, str] = field(default_factory=dict)  # by metric, in column order
    rows: dict[str, Row] = field(default_factory=dict)  # by case, in the log's order
    facts: dict[str, str] = field(default_factory=dict)  # such as ceiling, samples, idle
    notes: list[str] = field(default_factory=list)
    lost: int | None = None  # None if the log does not say
    problems: list[Problem] = field(default_factory=list)
    stamp: float | None = None  # printk's time on its first line, if the log has kept that
    programs_before: int = 0  # how many the node had started by then

    @property
    def whole(self) -> bool:
        return not self.problems

    @property
    def partial(self) -> bool:
        """Printed after a panic, or after the run was cut short."""
        return self.facts.get("partial") == "1"

    def column(self, metric: str) -> dict[str, float]:
        """One metric by case, for the rows that have it."""
        return {case: row.values[metric] for case, row in self.rows.items()
                if metric in row.values}


@dataclass(slots=True)
class NodeLog:
    """One boot of one node. Of a table that was printed more than once, `tables` has the last."""

    name: str  # "processor", "memory1", ...
    source: str
    line: int
    header: dict[str, str] = field(default_factory=dict)  # "cpus", "build id", ...
    config: dict[str, str] = field(default_factory=dict)
    costs: dict[str, str] = field(default_factory=dict)  # of a simulated machine
    work: dict[str, list[str]] = field(default_factory=dict)  # "program", "link delay", "commands"
    printings: dict[str, list[Table]] = field(default_factory=dict)  # by name, oldest first
    problems: list[Problem] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # its `error:` and `Kernel panic:` lines
    status: int | None = None  # from its `Power off` line
    cut_short: str | None = None  # why the run was ended early

    @property
    def tables(self) -> dict[str, Table]:
        """Whole or not: see Table.whole."""
        return {name: tables[-1] for name, tables in self.printings.items()}

    @property
    def all_printings(self) -> list[Table]:
        return [table for tables in self.printings.values() for table in tables]

    @property
    def whole_tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.tables.items() if table.whole}

    @property
    def unit(self) -> str:
        units = {self.header.get("unit"), *(table.unit for table in self.tables.values())}
        return INSTRUCTIONS if INSTRUCTIONS in units else NS

    @property
    def machine(self) -> str | None:
        """The simulated machine's name, if there is one."""
        return self.header.get("machine")

    @property
    def exact(self) -> bool:
        """Whether another boot would give the very same numbers."""
        return self.machine is not None or self.unit == INSTRUCTIONS

    @property
    def setup(self) -> dict[str, str]:
        """The header, and what the node was told to do."""
        return self.header | {key: "; ".join(values) for key, values in self.work.items()}

    @property
    def partial(self) -> str | None:
        """Why the tables cover only a part of the run, if the log says that they do."""
        if self.cut_short is not None:
            return f"was cut short ({self.cut_short})"
        if panic := next((text for text in self.errors if text.startswith(PANIC)), None):
            return f"crashed ({panic})"
        if any(table.partial for table in self.tables.values()):
            return "was cut short"
        return None

    @property
    def failure(self) -> str | None:
        """Why this is not a whole run that went well. Without a header, no power-off is due."""
        if self.partial:
            return self.partial
        if self.status:
            return f"failed ({self.errors[0] if self.errors else f'status {self.status}'})"
        if self.status is None and "log format" in self.header:
            return "stops before its power-off"
        return None


@dataclass(slots=True)
class Boot:
    """One boot of a cluster. Its look-ups raise UsageError rather than give a doubtful number."""

    source: str
    nodes: dict[str, NodeLog]

    @property
    def unit(self) -> str:
        units = {node.unit for node in self.nodes.values()}
        return INSTRUCTIONS if INSTRUCTIONS in units else NS

    @property
    def exact(self) -> bool:
        return any(node.exact for node in self.nodes.values())

    @property
    def problems(self) -> list[Problem]:
        return [problem for node in self.nodes.values() for problem in node.problems]

    def whole_tables(self) -> Iterator[tuple[NodeLog, Table]]:
        for node in self.nodes.values():
            for table in node.whole_tables.values():
                yield node, table

    def node(self, name: str | None = None) -> NodeLog:
        """The node of that name; by default the first, which is the processor if there is one."""
        if name is None:
            return next(iter(self.nodes.values()))
        if name not in self.nodes:
            raise UsageError(f"{self.source} has no node {name}; it has {', '.join(self.nodes)}")
        return self.nodes[name]

    def table(self, name: str, node: str | None = None) -> Table:
        log = self.node(node)
        table = log.tables.get(name)
        if table is None:
            raise UsageError(f"{log.source} has no table {name}; "
                             f"it has {', '.join(log.tables) or 'none'}")
        if not table.whole:
            raise UsageError(str(table.problems[0]))
        return table

    def value(self, table: str, case: str | int, metric: str, node: str | None = None) -> float:
        rows = self.table(table, node).rows
        row = rows.get(str(case))
        if row is None:
            raise UsageError(f"{self.source}: table {table} has no case {case}; "
                             f"it has {', '.join(rows) or 'none'}")
        if metric not in row.values:
            raise UsageError(f"{self.source}: {table} {case} has no {metric}; "
                             f"it has {', '.join(row.values) or 'none'}")
        return row.values[metric]
