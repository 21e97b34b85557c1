"""Finds, from an image's DWARF call frame information, where the frame pointer cannot be trusted.

That is in prologues, epilogues, functions with no frame, and the entry code. The kernel's walker,
arch/x86/kernel/backtrace.c, follows the frame pointer everywhere else.
"""

import re
import subprocess
from enum import IntEnum
from typing import NamedTuple

_FUNCTION = re.compile(r" FDE cie=\w+ pc=(\w+)\.\.(\w+)")


class Kind(IntEnum):
    """As enum unwind_kind in backtrace.c."""

    FRAME = 0
    RETURN = 1
    RETURN_AND_BP = 2
    INTERRUPT = 3
    SYSCALL = 4
    UNKNOWN = 5


class Rule(NamedTuple):
    kind: Kind
    slot: int = 0  # of the return address, in words above the stack pointer


def _rule(row: dict[str, str]) -> Rule:
    if row["ra"] != "c-8":
        return Rule(Kind.SYSCALL if row["ra"] == "rcx" else Kind.UNKNOWN)
    if not row["CFA"].startswith("rsp+"):
        return Rule(Kind.FRAME)
    slot = int(row["CFA"].removeprefix("rsp+")) // 8 - 1
    if row.get("rsp") == "c+16":
        return Rule(Kind.INTERRUPT, slot)
    return Rule(Kind.RETURN_AND_BP if slot and row.get("rbp") == "c-16" else Kind.RETURN, slot)


def read_rules(image: str) -> list[tuple[int, Rule]]:
    """Each rule holds from its address up to the next one's."""
    # Not pyelftools, which takes 6 s over this where readelf takes 0.1 s, at every link.
    listing = subprocess.run(["readelf", "--debug-dump=frames-interp", image], check=True,
                             stdout=subprocess.PIPE, encoding="latin-1").stdout
    rules: dict[int, Rule] = {}
    for entry in re.sub(r"r\d+ \((\w+)\)", r"\1", listing).split("\n\n"):
        if function := _FUNCTION.search(entry):
            start, end = (int(address, 16) for address in function.groups())
            table = [line.split() for line in entry.strip().splitlines()[1:]]
            rules[start] = Rule(Kind.RETURN)
            rules.update((int(row[0], 16), _rule(dict(zip(table[0], row)))) for row in table[1:]
                         if int(row[0], 16) < end)
            rules.setdefault(end, Rule(Kind.FRAME))
    ordered = sorted(rules.items())
    return [entry for i, entry in enumerate(ordered) if not i or entry[1] != ordered[i - 1][1]]
