"""Asks a QEMU for its version, and knows what an old one cannot do."""

import functools
import re
import subprocess
from typing import NamedTuple

from legoprof.errors import RunError

_SECONDS = 30


class Version(NamedTuple):
    major: int
    minor: int
    micro: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.micro}"


# Before it, TCG wrote a page table entry back whole to set its accessed or dirty bit, which can
# undo another CPU's change. The pcache relies on those bits.
FIRST_WITH_ATOMIC_PAGING = Version(7, 2, 0)


@functools.cache
def of(program: str) -> Version:
    try:
        answer = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                errors="replace", timeout=_SECONDS).stdout
    except OSError as error:
        raise RunError(f"cannot start {program}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"`{program} --version` has not answered after {_SECONDS} s") from None
    match = re.search(r"version ([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})", answer)
    if not match:
        raise RunError(f"`{program} --version` names no version of QEMU; it says "
                       f"{answer.strip()[:200]!r}")
    return Version(*map(int, match.groups()))


def require_atomic_paging(program: str) -> None:
    """For a run in which TCG's threads may share a program's page tables."""
    if (version := of(program)) < FIRST_WITH_ATOMIC_PAGING:
        raise RunError(f"QEMU {version} can corrupt a program's memory when it emulates several "
                       "CPUs at once; give --deterministic, --cpus 1 or --accel kvm, or use QEMU "
                       "7.2 or later")
