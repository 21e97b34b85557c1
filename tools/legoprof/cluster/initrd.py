"""Packs the user's files and console commands into the flat cpio archive that the kernel reads."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from legoprof.cluster import debug_link
from legoprof.cluster.host import read_input
from legoprof.errors import UsageError

MAX_COMMAND_BYTES = 4095
MAX_TOTAL_BYTES = 128 << 20

_SCRIPT = ".rc"
_TRAILER = "TRAILER!!!"
_STANDARD_INPUT = ".stdin"
_RESERVED_NAMES = (_SCRIPT, _STANDARD_INPUT, _TRAILER, "prof", "sys", "dev")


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


def pack(members: Mapping[str, bytes]) -> bytes:
    """A newc archive with no times or owners, so that equal inputs give equal boots."""
    parts = []
    for inode, (name, data) in enumerate([*members.items(), (_TRAILER, b"")], start=1):
        path = os.fsencode(name) + b"\0"
        fields = (inode, 0o100755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
        parts += [_pad(b"070701" + b"".join(b"%08X" % n for n in fields) + path), _pad(data)]
    return b"".join(parts)


def collect(files: Sequence[Path], commands: Sequence[str] | None,
            standard_input: bytes | None = None) -> dict[str, bytes]:
    """Without a script, not even an empty one, the kernel command line alone says what to do."""
    members = {}
    if commands is not None:
        members[_SCRIPT] = b"".join(encode_command(command) + b"\n" for command in commands)
    if standard_input is not None:
        members[_STANDARD_INPUT] = standard_input
    sources: dict[str, Path] = {}
    total = sum(map(len, members.values()))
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
            members[f".symbols/{path.name}"] = symbols
        total += len(data) + len(symbols or b"")
        if total > MAX_TOTAL_BYTES:
            raise UsageError(f"--file {path}: the files together pass the limit of "
                             f"{MAX_TOTAL_BYTES >> 20} MiB")
        sources[path.name] = path
        members[path.name] = data
    return members


def build(files: Sequence[Path], commands: Sequence[str] | None) -> bytes:
    return pack(collect(files, commands))
