"""The program of `legoprof run -- PROGRAM`: finding it, and refusing one that cannot run."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from legoprof import layout
from legoprof.errors import UsageError
from legoprof.guest import elf, initrd
from legoprof.guest.inputs import read_input

_ARGUMENTS = ".args"
_MAX_WORDS = 255  # after `run`


def _checked(path: Path) -> tuple[Path, bool]:
    data = read_input("the program", path, initrd.MAX_TOTAL_BYTES)
    if not data.startswith(b"#!") and (refusal := elf.refusal(data)):
        raise UsageError(f"{path} {refusal}")
    return path, not data.startswith(b"#!") and elf.interpreter(data) is None


def locate(name: str, kernel: Path) -> tuple[Path, bool]:
    """A path, a file in this folder, a command on PATH, or a sample; and whether it is static."""
    if os.sep in name or os.path.isfile(name):
        return _checked(Path(name))
    samples = {path.name: path for folder in (layout.BUILT, kernel.parent)
               for path in folder.glob("usr/*") if os.path.isfile(path)}
    if found := shutil.which(name):
        try:
            # Debian has a `scan` and a `random` of its own.
            if (program := _checked(Path(found)))[1] or name not in samples:
                return program
        except UsageError:
            if name not in samples:
                raise
    if samples and name not in samples and not os.path.lexists(name):
        raise UsageError(f"there is no program {name!r}, here or on PATH; give a path, or one of "
                         f"the samples: {', '.join(sorted(samples))}")
    return _checked(samples.get(name, Path(name)))


def command(name: str, arguments: Sequence[str], files: Sequence[Path],
            members: dict[str, initrd.Member] | None = None) -> str:
    """The console command. An argument that names a --file gets that file's name on the node.

    Words that no console line can hold become one of the members, if there are any.
    """
    there = {os.path.normpath(file): f"/{file.name}" for file in files}
    words = [name, *(there.get(os.path.normpath(word), word) if os.sep in word else word
                     for word in arguments)]
    line = shlex.join(["run", *words])
    if members is None or (len(words) <= _MAX_WORDS and line.isprintable()
                           and len(os.fsencode(line)) <= initrd.MAX_COMMAND_BYTES):
        return line
    members[_ARGUMENTS] = initrd.Member(b"".join(os.fsencode(word) + b"\0" for word in words))
    return f"run --args {_ARGUMENTS}"
