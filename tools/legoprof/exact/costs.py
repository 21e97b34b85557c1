"""Adds an exact profile up: by function, by instruction and by call stack."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from legoprof.exact.model import (KERNEL_OBJECT, LINK, NR_COSTS, WAIT, WORK, Costs, Function, Phase,
                                  Profile, Thread, add, busy, totals, waiting)
from legoprof.names import IN_KERNEL
from legoprof.source import lines
from legoprof.source.lines import Chain

CUT = "[cut]"
_IDLE = KERNEL_OBJECT, "cpu_idle"
# A sleep's stack ends in these, which say nothing of why it began.
_SCHEDULER = ("switch_stacks", "switch_to_next", "schedule", "schedule_until")

Names = tuple[str, ...]


def _zeros() -> Costs:
    return [0] * NR_COSTS


@dataclass
class FunctionCosts:
    calls: int = 0
    own: Costs = field(default_factory=_zeros)
    inclusive: Costs = field(default_factory=_zeros)


@dataclass(slots=True)
class Instruction:
    function: Function
    address: int
    runs: int = 0
    own: Costs = field(default_factory=_zeros)
    # What it called, or what interrupted it. Each has the calls, and then their costs.
    callees: dict[Function, list[int]] = field(default_factory=dict)
    chain: Chain = ()


def by_function(profile: Profile, phase: Phase) -> dict[Function, FunctionCosts]:
    found: defaultdict[Function, FunctionCosts] = defaultdict(FunctionCosts)
    for number, values in phase.stacks.items():
        if function := profile.stacks[number].function:
            add(found[function].own, values[3:])
    for (_, callee), (calls, *costs) in phase.arcs.items():
        entry = found[profile.functions[callee]]
        entry.calls += calls
        add(entry.inclusive, costs)
    return found


def by_instruction(profile: Profile, phase: Phase,
                   known: dict[tuple[int, int], Chain] | None = None) -> list[Instruction]:
    """Those that ran or cost something, each with its place. `known` saves asking twice."""
    found: dict[tuple[int, int], Instruction] = {}

    def at(function: Function, address: int) -> Instruction:
        key = function.object, address
        return found.get(key) or found.setdefault(key, Instruction(function, address))

    for number, (runs, waited, *costs) in phase.blocks.items():
        block = profile.blocks[number]
        addresses = block.addresses
        for address in addresses[:block.length]:
            instruction = at(block.function, address)
            instruction.runs += runs
            instruction.own[WORK] += runs - waited
            instruction.own[WAIT] += waited
        if any(costs):
            add(at(block.function, addresses[-1]).own, costs)
    for (site, callee), values in phase.arcs.items():
        if site:
            block = profile.blocks[site]
            callees = at(block.function, block.addresses[-1]).callees
            add(callees.setdefault(profile.functions[callee], [0] * len(values)), values)
    known = {} if known is None else known
    for number, owner in profile.objects.items():
        if new := [address for of, address in found.keys() - known.keys() if of == number]:
            chains = lines.look_up(lines.binary(profile.folder, owner.path), new, owner.bias)
            known.update(((number, address), chain) for address, chain in chains.items())
    theirs = {each.name for each in profile.functions.values() if each.object != KERNEL_OBJECT}
    for key, instruction in found.items():
        *inlined, outermost = known[key]
        if instruction.function.object == KERNEL_OBJECT:
            inlined = [place._replace(function=place.function + IN_KERNEL)
                       if place.function in theirs else place for place in inlined]
        # The binary's own name for the outermost, with its file if it has namesakes.
        instruction.chain = (*inlined, outermost._replace(function=instruction.function.name))
    return list(found.values())


def by_line(instructions: Iterable[Instruction]) -> dict[tuple[str, str], Costs]:
    """By the innermost place and its function. Code with no lines has a row for each function."""
    found: defaultdict[tuple[str, str], Costs] = totals()
    for each in instructions:
        # All spins wait in the same helper, so a wait goes to the line that uses that.
        waits = [value * (cost in (WAIT, LINK)) for cost, value in enumerate(each.own)]
        work = [value - waited for value, waited in zip(each.own, waits)]
        for place, values in ((each.chain[0], work), (lines.outside_headers(each.chain)[0], waits)):
            add(found[str(place), place.function], values)
    return found


def callers(profile: Profile, number: int) -> list[Function | None]:
    """A stack's functions, outermost first. None stands for those that were not kept."""
    found = []
    while (stack := profile.stacks[number]).parent:
        found.append(stack.function)
        number = stack.parent
    return found[::-1]


def _folded(profile: Profile, number: int) -> Names:
    return (profile.stacks[number].thread.name.replace(";", ":"),
            *(function.name.replace(";", ":") if function else CUT
              for function in callers(profile, number)))


def is_idle(profile: Profile, number: int) -> bool:
    function = profile.stacks[number].function
    return function is not None and (function.object, function.symbol) == _IDLE


# What a flame graph or a folded stack can be as wide as.
MEASURES: dict[str, Callable[[Profile, int, Sequence[int]], int]] = {
    "self": lambda profile, number, values: busy(values[3:]),
    "wait": lambda profile, number, values: 0 if is_idle(profile, number) else waiting(values[3:]),
    "asleep": lambda profile, number, values: values[1]}


def _without_scheduler(names: Names) -> Names:
    while len(names) > 2 and names[-1] in _SCHEDULER:
        names = names[:-1]
    return names


def folded(profile: Profile, phase: Phase, measure: str = "self",
           wanted: Callable[[Thread], bool] = lambda thread: True) -> Counter[Names]:
    """Ticks by thread name and functions, outermost first."""
    found: Counter[Names] = Counter()
    for number, values in phase.stacks.items():
        ticks = MEASURES[measure](profile, number, values)
        if ticks and wanted(profile.stacks[number].thread):
            names = _folded(profile, number)
            found[_without_scheduler(names) if measure == "asleep" else names] += ticks
    return found


def sleeps(profile: Profile, phase: Phase) -> Iterator[tuple[Names, list[int]]]:
    """Each stack that left its CPU: sleeps, ticks asleep, and ticks runnable. Programs' first."""
    found: defaultdict[tuple[bool, Names], Costs] = totals(3)
    for number, values in phase.stacks.items():
        if any(values[:3]):
            names = _without_scheduler(_folded(profile, number))
            add(found[profile.stacks[number].thread.is_program, names], values[:3])
    for (_, names), values in sorted(found.items(), key=lambda item: (not item[0][0],
                                                                      -sum(item[1][1:]))):
        yield names, values
