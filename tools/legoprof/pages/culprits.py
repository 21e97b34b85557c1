"""A recording's misses by object and by source line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from legoprof import names
from legoprof.pages.recording import Culprit
from legoprof.source import lines

_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/", "/rustc/")


@dataclass
class Named:
    misses: int = 0
    numbers: list[int] = field(default_factory=list)  # of the culprits that have this name


def _name(culprit: Culprit, chain: lines.Chain) -> str:
    """Code that a library's header has inlined goes to the line that uses it."""
    place = next((each for each in chain if not each.file.startswith(_SYSTEM_HEADERS)), chain[0])
    return str(place) if place.file else names.demangle(culprit.name)


def ranked(folder: Path, culprits: Sequence[Culprit]) -> dict[str, Named]:
    """Most misses first. Code that has no lines goes by its function."""
    chains = {binary: lines.look_up(lines.binary(folder, binary), (
        each.address for each in culprits if each.binary == binary))
        for binary in {each.binary for each in culprits} - {""}}
    found: dict[str, Named] = {}
    for each in culprits:
        named = found.setdefault(_name(each, chains[each.binary][each.address]) if each.binary
                                 else names.demangle(each.name), Named())
        named.misses += each.misses
        named.numbers.append(each.number)
    return dict(sorted(found.items(), key=lambda item: (-item[1].misses, item[0])))
