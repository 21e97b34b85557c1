"""After a failure: the files that a program did not find, though the host has them."""

import os
import re
import shlex
from pathlib import Path

_SHOWN = 3
_LINE = re.compile(rb"^\[[ \d.]+\] /.* did not find (/.*)$", re.M)
_TAIL_BYTES = 4 << 20
# Programs look for these at every start, and do without.
_OPTIONAL = re.compile(r"/etc/(ld\.so\.preload|localtime|selinux.*)|.*/(locale|gconv)/.*"
                       r"|/root/.*|.*/__pycache__(/.*)?")


def hint(log: Path, works_at_root: bool) -> str:
    """What to add to the error, or nothing."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        paths = [os.fsdecode(path).rstrip("\r") for path in _LINE.findall(file.read())]
    flags = {}
    for path in paths[::-1]:
        if works_at_root and path.count("/") == 1 and os.path.isfile(path[1:]):
            flags[path[1:]] = f"--file {shlex.quote(path[1:])}"
        elif works_at_root and os.path.exists(path[1:]) and not os.path.exists(path):
            flags[path[1:]] = f"--dir {shlex.quote(path[1:])}"
        elif os.path.exists(path) and not _OPTIONAL.fullmatch(path):
            flags[path] = f"--dir {shlex.quote(path)}"
    shown = [*flags][:_SHOWN]
    return (f"; it did not find {', '.join(shown)}, which the host has: add "
            f"{' '.join(flags[path] for path in shown)}") if shown else ""
