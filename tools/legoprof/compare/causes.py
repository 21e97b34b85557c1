"""Which lines made one benchmark or program cost more, by two exact profiles.

Edited lines come first, each with all that it calls. Their cost is taken for each pass, so a line
that only runs more often, or waits longer for another, is not among them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from legoprof import names
from legoprof.compare.edits import Edits
from legoprof.compare.model import Cause
from legoprof.exact.costs import Instruction
from legoprof.exact.model import (BYTES, IPIS, LINK, MACHINE, NR_COSTS, RPCS, WAIT, WORK, Costs,
                                  add, busy, waiting)
from legoprof.source import lines
from legoprof.source.lines import Chain, Place

COUNTS = {IPIS: "IPI", RPCS: "RPC", BYTES: "byte"}
_NEIGHBOURS = 3  # edited lines that are so close are one cause
_ASIDE = ("interrupt_entry", "exception_entry", "vector_stubs")  # they are called by no line
_SPIN_FILES = ("kernel/spin_wait.c", "include/lego/spin_wait.h")
_NOTABLE = 0.1  # of a whole change
_STEADY = 0.05  # a cost that others decide, such as a wait, must move by more


@dataclass
class _Code:
    """The instructions of a few lines, on one side."""

    found: list[tuple[Instruction, int]] = field(default_factory=list)  # with the lines' depth
    loops: dict[int, int] = field(default_factory=dict)  # how often each was entered, by address

    @property
    def costs(self) -> Costs:
        total = [0] * NR_COSTS
        for instruction, _ in self.found:
            add(total, instruction.own)
            # An edit's instructions count even where they ran in a spin.
            spun = instruction.runs - instruction.own[WORK]
            total[WORK] += spun
            total[WAIT] -= spun
            for callee, values in instruction.callees.items():
                if callee.symbol not in _ASIDE:
                    add(total, values[1:])
        return total

    @property
    def passes(self) -> int:
        """The first instruction of each inlined copy runs once a pass, unless it heads a loop."""
        first: dict[tuple[object, ...], Instruction] = {}
        for instruction, depth in sorted(self.found, key=lambda each: each[0].address):
            if instruction.runs:
                first.setdefault((instruction.function, instruction.chain[depth + 1:]), instruction)
        return sum(self.loops.get(each.address, each.runs) for each in first.values())

    @property
    def chain(self) -> Chain:
        """At its first line, in the copy that costs most."""
        instruction, depth = min(self.found, key=lambda each: (each[0].chain[each[1]].line,
                                                               -each[0].runs))
        return instruction.chain[depth:]


@cache
def plain(function: str) -> str:
    return names.without_file(names.identity(function))


def _identity(place: Place, side: int, edits: Edits) -> tuple[str, str, str | int]:
    """Of a line, wherever in its file it has moved."""
    return plain(place.function), place.file, edits.code(side, place) or place.line


def edited_places(sides: Sequence[Sequence[Instruction]], edits: Edits) -> list[set[Place]]:
    """Of each side. A line that its function has as often as before has only moved."""
    places = [{place for each in instructions for place in each.chain} for instructions in sides]
    counts = [Counter(_identity(place, side, edits) for place in {
        place._replace(function=plain(place.function)) for place in places[side]
        if edits.code(side, place) is not None}) for side in (0, 1)]
    return [{place for place in places[side] if edits.is_edited(side, place)
             and len({each[_identity(place, side, edits)] for each in counts}) > 1}
            for side in (0, 1)]


def _loops(instructions: Sequence[Instruction], edited: set[Place]) -> dict[int, int]:
    """Edited code that runs more often than what is just before it and just after it.

    The compiler may give the start of a loop to another line, and leave the edit only the turns.
    """
    ordered = sorted((each for each in instructions if each.runs), key=lambda each: each.address)
    groups = [(is_old, [*group]) for is_old, group in groupby(
        ordered, lambda each: edited.isdisjoint(each.chain))]
    return {own[0].address: before[-1].runs
            for (_, before), (is_old, own), (_, after) in zip(groups, groups[1:], groups[2:])
            if not is_old and before[-1].function == own[0].function == after[0].function
            and before[-1].runs == after[0].runs < own[0].runs}


def _by_function(sides: Sequence[Sequence[Instruction]],
                 edited: Sequence[set[Place]]) -> dict[tuple[str, str], list[_Code]]:
    """The instructions of each function's edited lines, in A and in B."""
    found: defaultdict[tuple[str, str], list[_Code]] = defaultdict(lambda: [_Code(), _Code()])
    for side, instructions in enumerate(sides):
        loops = _loops(instructions, edited[side])
        for each in instructions:
            if not edited[side].isdisjoint(each.chain):
                depth, place = next(item for item in enumerate(each.chain)
                                    if item[1] in edited[side])
                code = found[place.file, plain(place.function)][side]
                code.found.append((each, depth))
                code.loops = loops
    return found


def _runs_of_lines(code: _Code) -> Iterator[_Code]:
    run, last = _Code(loops=code.loops), 0
    for instruction, depth in sorted(code.found, key=lambda each: each[0].chain[each[1]].line):
        line = instruction.chain[depth].line
        if run.found and line - last > _NEIGHBOURS:
            yield run
            run = _Code(loops=code.loops)
        run.found.append((instruction, depth))
        last = line
    yield run


def _cause(chain: Chain, side: str, edited: bool, passes: int, each: list[float]) -> Cause:
    where = lines.describe(chain).replace(names.IN_KERNEL, "")
    return Cause(chain[0].function, where, chain[0].file, chain[0].line, side, edited, passes, each,
                 [value * passes for value in each])


def _edit(before: _Code, after: _Code) -> Cause:
    old, new = ([value / max(code.passes, 1) for value in code.costs] for code in (before, after))
    each = [b - a for a, b in zip(old, new)]
    for group in ((WAIT, LINK), (MACHINE,), (IPIS,), (RPCS,), (BYTES,)):
        if abs(sum(each[cost] for cost in group)) <= _STEADY * sum(old[cost] for cost in group):
            each = [0 if cost in group else value for cost, value in enumerate(each)]
    code = after if after.found else before
    return _cause(code.chain, "B" if after.found else "A", True, code.passes, each)


def weight(cause: Cause) -> float:
    return sum(cause.total[:LINK + 1])


def edited_lines(a: Sequence[Instruction], b: Sequence[Instruction],
                 edited: Sequence[set[Place]]) -> list[Cause]:
    """Dearest first."""
    by_function = _by_function((a, b), edited)
    ran = [{plain(place.function) for each in side for place in each.chain} for side in (a, b)]
    causes = []
    for (_, function), (before, after) in by_function.items():
        # A function that one side lacks is in the cost of the edited line that calls it.
        if any(function not in each for each in ran) and any(
                plain(callee.name) == function for codes in by_function.values() for code in codes
                for instruction, _ in code.found for callee in instruction.callees):
            continue
        if before.found and after.found:
            causes.append(_edit(before, after))
        else:
            causes += [_edit(run, after) if before.found else _edit(before, run)
                       for run in _runs_of_lines(before if before.found else after)]
    return sorted((cause for cause in causes if cause.passes and (
        abs(sum(cause.each[:LINK + 1])) >= 0.5 or any(cause.each[cost] for cost in COUNTS))),
        key=lambda cause: -abs(weight(cause)))


def _only_waits(instruction: Instruction) -> bool:
    return bool(waiting(instruction.own)) or any(place.file in _SPIN_FILES
                                                 for place in instruction.chain)


def other_lines(a: Sequence[Instruction], b: Sequence[Instruction], edits: Edits,
                edited: Sequence[set[Place]], change: float) -> list[Cause]:
    """The unedited lines that hold most of this change in work. Spins and polls are not work."""
    moved: Counter[object] = Counter()
    runs: list[Counter[object]] = [Counter(), Counter()]
    chains: dict[object, tuple[Chain, str]] = {}
    spins: set[object] = set()
    for side, instructions in enumerate((a, b)):
        for instruction in instructions:
            if not edited[side].isdisjoint(instruction.chain):
                continue
            chain = lines.outside_headers(instruction.chain)
            line = _identity(chain[0], side, edits)
            moved[line] += busy(instruction.own) * (1 if side else -1)
            runs[side][line] = max(runs[side][line], instruction.runs)
            chains[line] = chain, "B" if side or edits.code(0, chain[0]) is None else "A"
            spins.update([line] * _only_waits(instruction))
    causes = []
    for key, ticks in moved.items():
        if key not in spins and ticks / change >= _NOTABLE:
            passes = runs[1][key] or runs[0][key] or 1
            causes.append(_cause(*chains[key], False, passes,
                                 [ticks / passes * (cost == WORK) for cost in range(NR_COSTS)]))
    return sorted(causes, key=lambda cause: -abs(weight(cause)))
