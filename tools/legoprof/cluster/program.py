"""The program of `legoprof run -- PROGRAM`: finding it, and refusing one that cannot run."""

import os
import shlex
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

from legoprof import layout
from legoprof.cluster.host import read_input
from legoprof.cluster.initrd import MAX_TOTAL_BYTES
from legoprof.errors import UsageError

_REBUILD = "build it for x86-64 Linux with `gcc -static`"
_HEADER = struct.Struct("<4sBB10xHH12xQ14xHH")
_X86_64 = 62
_INTERPRETER = 3


def _refusal(data: bytes) -> str | None:
    """The common mistakes, found before a boot. The kernel checks the rest."""
    if data.startswith(b"#!"):
        return "is a script; run a static interpreter, and give it the script with --file"
    if len(data) < _HEADER.size or not data.startswith(b"\x7fELF"):
        return f"is not an ELF program; {_REBUILD}"
    _, word_size, byte_order, _, machine, headers_at, size, count = _HEADER.unpack_from(data)
    if (word_size, byte_order, machine) != (2, 1, _X86_64):
        return f"is for another machine; {_REBUILD}"
    types = (data[headers_at + i * size:][:4] for i in range(count))
    if _INTERPRETER.to_bytes(4, "little") in types:
        return "is dynamically linked; link it with -static or -static-pie"
    return None


def _checked(path: Path) -> Path:
    if refusal := _refusal(read_input("the program", path, MAX_TOTAL_BYTES)):
        raise UsageError(f"{path} {refusal}")
    return path


def locate(name: str, kernel: Path) -> Path:
    """A path, a file in this folder, a command on PATH, or one of the sample programs."""
    if os.sep in name or os.path.isfile(name):
        return _checked(Path(name))
    samples = {path.name: path for folder in (layout.BUILT, kernel.parent)
               for path in folder.glob("usr/*") if os.path.isfile(path)}
    if found := shutil.which(name):
        try:
            return _checked(Path(found))
        except UsageError:  # Debian has a `scan` and a `random` of its own
            if name not in samples:
                raise
    if samples and name not in samples and not os.path.lexists(name):
        raise UsageError(f"there is no program {name!r}, here or on PATH; give a path, or one of "
                         f"the samples: {', '.join(sorted(samples))}")
    return _checked(samples.get(name, Path(name)))


def command(path: Path, arguments: Sequence[str], files: Sequence[Path]) -> str:
    """The console command. An argument that names a --file gets that file's name on the node."""
    there = {os.path.normpath(file): f"/{file.name}" for file in files}
    words = [there.get(os.path.normpath(word), word) if os.sep in word else word
             for word in arguments]
    return shlex.join(["run", f"/{path.name}", *words])
