"""Asks addr2line where instructions come from, inlined code included."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from legoprof import layout, names
from legoprof.errors import RunError, UsageError

KERNEL = "vmImage"
BINARIES = "binaries"
_SECONDS = 300
# Its code only enters the simulator. The line that asks for that is the one to show.
_PLUMBING = "arch/x86/include/asm/sim.h"


class Place(NamedTuple):
    function: str
    file: str  # empty without debug information
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else "[no line]"


Chain = tuple[Place, ...]  # innermost first: each is inlined in the next


def binary(folder: str | Path, name: str) -> Path:
    """A run folder's copy of the kernel, or of the program that the node had at that path."""
    inside = name if name == KERNEL else "usr" + os.path.normpath(f"/./{name}")
    return Path(folder, BINARIES, inside)


def _is_kept_whole(path: Path) -> bool:
    """Of installed programs and libraries, a run keeps only those that have lines."""
    return BINARIES in (path.parent.name, path.parent.parent.name) and not path.name.startswith("[")


def _place(function: str, position: str) -> Place:
    file, _, line = position.partition(" (discriminator ")[0].rpartition(":")
    if not line.isdecimal() or not int(line) or file == "??":
        return Place(function, "", 0)
    return Place(function, os.path.normpath(file), int(line))


def _ask(path: Path, addresses: Iterable[int]) -> str:
    try:
        return subprocess.run(
            ["addr2line", "--addresses", "--functions", "--inlines", "-e", path.absolute()],
            input="".join(f"{address:x}\n" for address in addresses), capture_output=True,
            errors="replace", check=True, timeout=_SECONDS).stdout
    except FileNotFoundError:
        raise RunError(f"addr2line is not installed; {layout.how_to_get('binutils', 'run')}") \
            from None
    except subprocess.CalledProcessError as error:
        raise UsageError(f"cannot read the lines of {path}: {error.stderr.strip()[:200]}") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"addr2line has not read {path} in {_SECONDS} s") from None


def look_up(path: Path, addresses: Iterable[int], bias: int = 0) -> dict[int, Chain]:
    """Every address has a chain of at least one place."""
    if not path.is_file() and not _is_kept_whole(path):
        return dict.fromkeys(addresses, (Place("??", "", 0),))
    if not path.is_file():
        raise UsageError(f"there is no {path}, which has the lines; keep a run folder whole")
    wanted = sorted(set(addresses))
    answers = ("\n" + _ask(path, (max(address - bias, 0) for address in wanted))).split("\n0x")[1:]
    if len(answers) != len(wanted):
        raise UsageError(f"cannot read the lines of {path}: its debug information is damaged")
    texts = [answer.partition("\n")[2].rstrip("\n") for answer in answers]
    known: dict[str, Chain] = {}
    distinct = list(dict.fromkeys(texts))
    for text, readable in zip(distinct, names.demangle_all(distinct)):
        parts = readable.split("\n")
        chain = tuple(map(_place, parts[::2], parts[1::2])) or (Place("??", "", 0),)
        while len(chain) > 1 and chain[0].file == _PLUMBING:
            chain = chain[1:]
        known[text] = chain
    return {address: known[text] for address, text in zip(wanted, texts)}


def describe(chain: Chain) -> str:
    """Such as `submit, inlined in rpc_call`."""
    inner, outer = chain[0].function, chain[-1].function
    return inner if len(chain) == 1 else f"{inner}, inlined in {outer}"


def outside_headers(chain: Chain) -> Chain:
    """A header's helper is used in many places, and the line that uses it says more."""
    return chain[next((at for at, place in enumerate(chain) if not place.file.endswith(".h")), 0):]
