"""What processor.exact holds. Times are ticks of the simulated clock, which are instructions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, TypeVar

from legoprof import names
from legoprof.logs.model import NS

# A list of costs, as in tools/exact/code.h. The first four add up to the clock.
WORK, MACHINE, WAIT, LINK, IPIS, RPCS, BYTES, FAULTS = range(8)
NR_COSTS = 8
KERNEL_OBJECT = 0
Costs = list[int]
Key = TypeVar("Key")
Number = TypeVar("Number", int, float)


def busy(costs: Sequence[Number]) -> Number:
    return costs[WORK] + costs[MACHINE]


def waiting(costs: Sequence[Number]) -> Number:
    return costs[WAIT] + costs[LINK]


def add(into: Costs, more: Sequence[int]) -> None:
    for index, value in enumerate(more):
        into[index] += value


def totals(width: int = NR_COSTS) -> defaultdict[Key, Costs]:
    return defaultdict(lambda: [0] * width)


class Object(NamedTuple):
    path: str
    bias: int


@dataclass(eq=False)
class Function:
    object: int
    start: int
    size: int
    symbol: str
    name: str = ""  # as reports show it; no two functions of a profile have the same


class Block(NamedTuple):
    function: Function
    address: int
    length: int  # the instructions that take time
    sizes: str  # a hexadecimal digit for each instruction

    @property
    def addresses(self) -> list[int]:
        return list(accumulate((int(size, 16) for size in self.sizes[:-1]), initial=self.address))


class Thread(NamedTuple):
    name: str
    node: int
    is_program: bool


class Stack(NamedTuple):
    thread: Thread
    parent: int  # 0 for a thread's root
    function: Function | None  # None in a root, and for callers that were not kept


@dataclass
class Phase:
    """A benchmark, a program, or what lies between them. Each list ends with the costs."""

    name: str
    blocks: dict[int, list[int]] = field(default_factory=dict)  # runs, those of them that waited
    arcs: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # site, callee: calls
    stacks: dict[int, list[int]] = field(default_factory=dict)  # sleeps, asleep, runnable
    total: Costs = field(default_factory=lambda: [0] * NR_COSTS)


@dataclass
class Profile:
    folder: str
    unit: str = NS
    khz: int = 0
    clock: int = 0  # of all CPUs together
    objects: dict[int, Object] = field(default_factory=dict)
    functions: dict[int, Function] = field(default_factory=dict)
    blocks: dict[int, Block] = field(default_factory=dict)
    stacks: dict[int, Stack] = field(default_factory=dict)
    phases: list[Phase] = field(default_factory=list)
    calls: dict[int, list[str]] = field(default_factory=dict)  # by function, for exact.graph

    def time(self, ticks: float) -> float:
        """In the run's unit."""
        return round(ticks * 1e6 / self.khz, 3) if self.unit == NS else ticks

    @cached_property
    def whole(self) -> Phase:
        return merge(self.phases)


def _summed(tables: Iterable[dict[Key, list[int]]]) -> dict[Key, list[int]]:
    summed: dict[Key, list[int]] = {}
    for table in tables:
        for key, values in table.items():
            before = summed.get(key)
            summed[key] = [a + b for a, b in zip(before, values)] if before else values
    return summed


def merge(phases: Sequence[Phase], name: str = "") -> Phase:
    return Phase(name, _summed(phase.blocks for phase in phases),
                 _summed(phase.arcs for phase in phases), _summed(phase.stacks for phase in phases),
                 [sum(phase.total[cost] for phase in phases) for cost in range(NR_COSTS)])


def name_functions(profile: Profile) -> None:
    """The shortest of these that is its alone: no clone's suffix, with it, and with its binary."""
    functions = list(profile.functions.values())
    whole = names.demangle_all(function.symbol for function in functions)
    plain = list(map(names.identity, whole))
    in_object = Counter(zip((function.object for function in functions), plain))
    for function, full, short in zip(functions, whole, plain):
        function.name = short if in_object[function.object, short] == 1 else full
    objects: defaultdict[str, set[int]] = defaultdict(set)
    for function in functions:
        objects[function.name].add(function.object)
    seen: Counter[str] = Counter()
    for function in functions:
        others = objects[function.name] - {function.object}
        if function.object == KERNEL_OBJECT:
            function.name += names.IN_KERNEL * bool(others)
        elif others - {KERNEL_OBJECT}:
            function.name += f"@{profile.objects[function.object].path.lstrip('/')}"
        seen[function.name] += 1
        if seen[function.name] > 1:
            function.name += f"#{seen[function.name]}"
