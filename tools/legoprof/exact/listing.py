"""A function's source with each line's cost, from an exact profile or from samples."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from legoprof import names
from legoprof.errors import UsageError
from legoprof.exact import costs
from legoprof.exact.model import LINK, MACHINE, busy, waiting
from legoprof.report import output
from legoprof.source.lines import Chain
from legoprof.source.texts import Texts

EXACT_COLUMNS = ("runs", "self", "inclusive", "machine", "wait", "link")
_LONGEST_GAP = 60  # lines with no cost, between two that have one
_LONGEST_TAIL = 12


class Spot(NamedTuple):
    """An instruction, and a value for each column. A column `runs` is not added up."""

    chain: Chain
    values: Sequence[float]


@dataclass
class Part:
    """The lines that one function has in one file."""

    function: str
    file: str
    inlined: bool
    values: dict[int, list[float]]  # by line

    def total(self, column: int) -> float:
        return sum(values[column] for values in self.values.values())


def spots(instructions: Iterable[costs.Instruction]) -> Iterator[Spot]:
    """In EXACT_COLUMNS, and in ticks. A wait is that of the line and of what it calls."""
    for each in instructions:
        whole = [*map(sum, zip(each.own, *(values[1:] for values in each.callees.values())))]
        yield Spot(each.chain, (each.runs, busy(each.own), busy(whole), each.own[MACHINE],
                                waiting(whole), whole[LINK]))


def _aliases(name: str) -> set[str]:
    plain = names.without_file(names.identity(names.without_rank(name)))
    return {plain, plain.partition("(")[0]}


def choose(asked: str, known: Iterable[str], run: str) -> str:
    """The function that a user means. A file, a clone's suffix or arguments may be left out."""
    known = set(known)
    asked = names.demangle(asked)
    if asked in known:
        if asked + names.IN_KERNEL in known:
            output.say(f"this is the program's {asked}; the kernel's is {asked}{names.IN_KERNEL}")
        return asked
    matching = sorted(name for name in known if asked in _aliases(name))
    matching = matching or sorted(name for name in known if asked in name and "::" in name)
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise UsageError(f"{run} has several functions {asked!r}; choose from "
                         + ", ".join(names.abbreviate(matching[:10], 100))
                         + ", or give a part of a C++ or Rust name")
    near = difflib.get_close_matches(asked[:200], known, 3)
    raise UsageError(f"no function {asked[:200]!r} has a cost in {run}"
                     + (f"; did you mean {' or '.join(near)}?" if near else
                        "; `legoprof report` lists those that have"))


def parts(found: Iterable[Spot], function: str, has_runs: bool) -> list[Part]:
    """The function itself, and then what is inlined in it, dearest first."""
    lines: defaultdict[tuple[bool, str, str], dict[int, list[float]]] = defaultdict(dict)
    runs: defaultdict[tuple[tuple[bool, str, str], int], dict[Chain, float]] = defaultdict(dict)
    for chain, values in found:
        depths = [depth for depth, place in enumerate(chain) if place.function == function]
        seen = set()
        for depth in range(depths[-1] + 1 if depths else 0):
            place = chain[depth]
            key = place.function != function, place.function, place.file
            if (key, place.line) in seen:
                continue
            seen.add((key, place.line))
            line = lines[key].setdefault(place.line, [0] * len(values))
            line[:] = (a + b for a, b in zip(line, values))
            copies = runs[key, place.line]
            copies[chain[depth + 1:]] = max(copies.get(chain[depth + 1:], 0), values[0])
    for (key, number), copies in runs.items() if has_runs else ():
        lines[key][number][0] = sum(copies.values())
    made = [Part(name, file, inlined, values) for (inlined, name, file), values in lines.items()]
    return sorted(made, key=lambda part: (part.inlined, -part.total(has_runs), part.function))


def _with_rest_of_function(numbers: list[int], text: Sequence[str], name: str) -> Iterator[int]:
    """From the line with its name to its closing brace, without long stretches that never ran."""
    word = name.partition("(")[0].partition("@")[0].partition(".")[0].rpartition("::")[2]
    first = next((number for number in range(numbers[0], max(numbers[0] - _LONGEST_TAIL, 0), -1)
                  if word in "".join(text[number - 1:number])), numbers[0])
    last = next((number for number in range(numbers[-1], numbers[-1] + _LONGEST_TAIL)
                 if "".join(text[number - 1:number]).startswith("}")), numbers[-1])
    marks = sorted({first, *numbers, last})
    for number, following in zip(marks, [*marks[1:], last + 1]):
        yield from range(number, following if following - number <= _LONGEST_GAP else number + 1)


def rows(part: Part, texts: Texts) -> Iterator[tuple[list[float] | None, int, str]]:
    """Values, line number and text. Inlined code has only the lines that cost something."""
    numbers, text = sorted(part.values), texts.lines(part.file)
    if text and not part.inlined:
        numbers = list(_with_rest_of_function(numbers, text, part.function))
    for number in numbers:
        yield part.values.get(number), number, texts.line(part.file, number)
