"""Packs the user's files and console commands into the cpio archive that the kernel reads."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from legoprof.errors import UsageError
from legoprof.guest import debug_link
from legoprof.guest.inputs import read_input

MAX_COMMAND_BYTES = 4095
MAX_TOTAL_BYTES = 1 << 30
SYMBOLS = ".symbols/"  # before a name; that member stands just before the file's

_SCRIPT = ".rc"
_TRAILER = "TRAILER!!!"
_STANDARD_INPUT = ".stdin"
_RESERVED_NAMES = (_SCRIPT, _STANDARD_INPUT, _TRAILER, ".symbols", ".env", ".cwd", ".args", "prof",
                   "proc", "sys", "dev")


class Member(NamedTuple):
    data: bytes  # of a link, its target
    mode: int = 0o100755
    mtime: int = 0


def encode_command(command: str) -> bytes:
    """One console command as the kernel takes it, without a line end."""
    line = os.fsencode(command.rstrip("\r\n"))
    if len(line) > MAX_COMMAND_BYTES:
        raise UsageError(f"the command {command[:30]!r}... has {len(line)} bytes; "
                         f"the limit is {MAX_COMMAND_BYTES}")
    if re.search(rb"[\x00-\x08\x0a-\x1f\x7f]", line):
        raise UsageError(f"the command {command!r} holds a line break or a control character; "
                         "give one command at a time")
    return line


def _pad(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def pack(members: Mapping[str, Member]) -> bytes:
    """A newc archive with no owners, so that equal inputs give equal boots."""
    parts = []
    for inode, (name, (data, mode, mtime)) in enumerate(
            [*members.items(), (_TRAILER, Member(b""))], start=1):
        path = os.fsencode(name) + b"\0"
        fields = (inode, mode, 0, 0, 1, mtime % (1 << 32), len(data), 0, 0, 0, 0, len(path), 0)
        parts += [_pad(b"070701" + b"".join(b"%08X" % n for n in fields) + path), data,
                  bytes(-len(data) % 4)]
    return b"".join(parts)


def collect(files: Sequence[Path], commands: Sequence[str] | None,
            standard_input: bytes | None = None, taken: int = 0) -> dict[str, Member]:
    """Without a script, not even an empty one, the kernel command line alone says what to do."""
    members = {}
    if commands is not None:
        members[_SCRIPT] = b"".join(encode_command(command) + b"\n" for command in commands)
    if standard_input is not None:
        members[_STANDARD_INPUT] = standard_input
    sources: dict[str, Path] = {}
    total = taken + sum(map(len, members.values()))
    for path in files:
        if path.name in _RESERVED_NAMES:
            raise UsageError(f"--file {path}: the kernel keeps the name /{path.name}; rename it")
        data = read_input("--file", path, MAX_TOTAL_BYTES)
        if path.name in sources:
            if path.samefile(sources[path.name]):
                continue
            raise UsageError(f"--file {sources[path.name]} and {path} would both be "
                             f"/{path.name}; rename one")
        if symbols := debug_link.symbols(path, data):
            members[SYMBOLS + path.name] = symbols
        total += len(data) + len(symbols or b"")
        if total > MAX_TOTAL_BYTES:
            raise UsageError(f"--file {path}: the files together pass the limit of "
                             f"{MAX_TOTAL_BYTES >> 20} MiB")
        sources[path.name] = path
        members[path.name] = data
    return {name: Member(data) for name, data in members.items()}


def build(files: Sequence[Path], commands: Sequence[str] | None) -> bytes:
    return pack(collect(files, commands))
