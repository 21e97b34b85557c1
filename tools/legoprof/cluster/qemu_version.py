"""Asks a QEMU for its version."""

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
