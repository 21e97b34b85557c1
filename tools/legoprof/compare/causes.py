"""Which lines made one benchmark or program cost more, by two exact profiles.

Edited lines come first, each with all that it calls. Their cost is taken for each pass, so a line
that only runs more often, or waits longer for another, is not among them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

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

    @property
    def costs(self) -> Costs:
        total = [0] * NR_COSTS
        for instruction, _ in self.found:
            add(total, instruction.own)
            for callee, values in instruction.callees.items():
                if callee.symbol not in _ASIDE:
                    add(total, values[1:])
        return total

    @property
    def passes(self) -> int:
        """The first instruction of each inlined copy runs once a pass, even before a loop."""
        first: dict[tuple[object, ...], Instruction] = {}
        for instruction, depth in sorted(self.found, key=lambda each: each[0].address):
            if instruction.runs:
                first.setdefault((instruction.function, instruction.chain[depth + 1:]), instruction)
        return sum(instruction.runs for instruction in first.values())

    @property
    def chain(self) -> Chain:
        """At its first line, in the copy that costs most."""
        instruction, depth = min(self.found, key=lambda each: (each[0].chain[each[1]].line,
                                                               -each[0].runs))
        return instruction.chain[depth:]


def plain(function: str) -> str:
    return names.without_file(names.identity(function))


def _edited(instructions: Sequence[Instruction], side: int,
            edits: Edits) -> Iterator[tuple[Instruction, int, tuple[str, str]]]:
    for instruction in instructions:
        for depth, place in enumerate(instruction.chain):
            if (code := edits.edited_code(side, place)) is not None:
                yield instruction, depth, (plain(place.function), code)
                break


def _by_function(sides: Sequence[Sequence[Instruction]],
                 edits: Edits) -> dict[tuple[str, str], tuple[_Code, _Code]]:
    """The edited lines of each function. One that has only moved is not edited."""
    edited = [list(_edited(instructions, side, edits)) for side, instructions in enumerate(sides)]
    moved = {code for *_, code in edited[0]} & {code for *_, code in edited[1]}
    found: defaultdict[tuple[str, str], tuple[_Code, _Code]] = defaultdict(lambda: (_Code(), _Code()))
    for side in (0, 1):
        for instruction, depth, code in edited[side]:
            if code not in moved:
                found[instruction.chain[depth].file, code[0]][side].found.append((instruction, depth))
    return found


def _runs_of_lines(code: _Code) -> Iterator[_Code]:
    run, last = _Code(), 0
    for instruction, depth in sorted(code.found, key=lambda each: each[0].chain[each[1]].line):
        line = instruction.chain[depth].line
        if run.found and line - last > _NEIGHBOURS:
            yield run
            run = _Code()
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


def edited_lines(a: Sequence[Instruction], b: Sequence[Instruction], edits: Edits) -> list[Cause]:
    """Dearest first."""
    by_function = _by_function((a, b), edits)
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


def _telling(chain: Chain) -> int:
    """A header's helper is used in many places, and the line that uses it says more."""
    return next((depth for depth, place in enumerate(chain) if not place.file.endswith(".h")), 0)


def other_lines(a: Sequence[Instruction], b: Sequence[Instruction], edits: Edits,
                change: float) -> list[Cause]:
    """The unedited lines that hold most of this change in work. Spins and polls are not work."""
    moved: Counter[Place] = Counter()
    runs: tuple[Counter[Place], Counter[Place]] = Counter(), Counter()
    chains: dict[Place, Chain] = {}
    spins = set()
    for side, instructions in enumerate((a, b)):
        for instruction in instructions:
            chain = instruction.chain[_telling(instruction.chain):]
            if any(edits.edited_code(side, place) is not None for place in instruction.chain):
                continue
            line = chain[0].line if side else edits.line_in_b(chain[0]) or 0
            place = Place(plain(chain[0].function), chain[0].file, line)
            moved[place] += busy(instruction.own) * (1 if side else -1)
            runs[side][place] = max(runs[side][place], instruction.runs)
            chains[place] = (chain[0]._replace(line=line), *chain[1:])
            spins |= {place} if _only_waits(instruction) else set()
    causes = []
    for place, ticks in moved.items():
        if place not in spins and ticks / change >= _NOTABLE:
            passes = runs[1][place] or runs[0][place] or 1
            causes.append(_cause(chains[place], "B", False, passes,
                                 [ticks / passes * (cost == WORK) for cost in range(NR_COSTS)]))
    return sorted(causes, key=lambda cause: -abs(weight(cause)))
