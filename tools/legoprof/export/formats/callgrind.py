"""An exact profile in Callgrind's format, for KCachegrind and callgrind_annotate."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from legoprof.errors import UsageError
from legoprof.exact import costs
from legoprof.exact.costs import Instruction
from legoprof.exact.model import Function, Profile, add, totals
from legoprof.export import exact
from legoprof.source.lines import Place

# In the order of a list of costs.
_EVENTS = {"Ir": "instructions", "Machine": "the machine's costs", "Wait": "waiting",
           "Link": "waiting for the link", "IPIs": "IPIs sent", "RPCs": "requests sent",
           "Bytes": "bytes sent", "Faults": "page faults"}
_NO_FILE = "???"


class _Names:
    """A name is written once, and then goes by its number. That also lets it start with `(`."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def of(self, kind: str, name: str) -> str:
        numbers = self._numbers[kind]
        if name in numbers:
            return f"({numbers[name]})"
        numbers[name] = len(numbers) + 1
        return f"({numbers[name]}) {name}"


def _row(*numbers: int) -> str:
    return " ".join(map(str, numbers))


def _function(profile: Profile, instructions: Sequence[Instruction], homes: dict[Function, Place],
              names: _Names) -> Iterator[str]:
    """Inlined code counts at the line that it is inlined at, so that a function is one entry."""
    function = instructions[0].function
    home = homes[function]
    own: defaultdict[int, list[int]] = totals()
    calls: defaultdict[tuple[int, Function], list[int]] = totals(1 + len(_EVENTS))
    for each in instructions:
        line = each.chain[-1].line if each.chain[-1].file == home.file else home.line
        add(own[line], each.own)
        for callee, values in each.callees.items():
            add(calls[line, callee], values)
    yield ""
    yield f"ob={names.of('object', profile.objects[function.object].path)}"
    yield f"fl={names.of('file', home.file or _NO_FILE)}"
    yield f"fn={names.of('function', function.name)}"
    yield from (_row(line, *values) for line, values in sorted(own.items()))
    for (line, callee), (count, *values) in calls.items():
        there = homes.get(callee, Place("", "", 0))
        yield f"cob={names.of('object', profile.objects[callee.object].path)}"
        yield f"cfi={names.of('file', there.file or _NO_FILE)}"
        yield f"cfn={names.of('function', callee.name)}"
        # With no calls, a reader would take the cost of a jump for the caller's own.
        yield f"calls={max(count, 1)} {there.line}"
        yield _row(line, *values)


def _lines(profile: Profile, notices: Sequence[str]) -> Iterator[str]:
    by_function: defaultdict[Function, list[Instruction]] = defaultdict(list)
    for each in sorted(costs.by_instruction(profile, profile.whole), key=lambda each: each.address):
        by_function[each.function].append(each)
    homes = {function: next((each for each in found if each.address >= function.start),
                            found[0]).chain[-1] for function, found in by_function.items()}
    yield from ("# callgrind format", "version: 1", "creator: legoprof", "cmd: run --exact")
    yield from (f"desc: Note: {text}" for text in notices)
    yield (f"desc: Unit: Ir, Machine, Wait and Link are in instructions, each "
           f"{profile.time(1):g} {profile.unit}")
    yield "positions: line"
    yield from (f"event: {name} : {meaning}" for name, meaning in _EVENTS.items())
    yield f"events: {' '.join(_EVENTS)}"
    yield f"summary: {_row(*profile.whole.total)}"
    names = _Names()
    for found in by_function.values():
        yield from _function(profile, found, homes, names)


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    if args.node is not None:
        raise UsageError("an exact profile has each line once for all nodes; drop --node")
    out.writelines(f"{line}\n".encode(errors="replace") for line in _lines(*exact.load(args)))
