"""Unpacks what programs have written into the run folder. The guest is not trusted with a path."""

import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from legoprof.errors import RunError

# As in managers/processor/fs/save.c.
_RECORD = struct.Struct("<IIQQ")
_FILE, _DATA, _END = 1, 2, 3
_LONGEST = 1 << 16


def _records(stream: IO[bytes], start: int) -> Iterator[tuple[int, int, int, bytes]]:
    stream.seek(start)
    while len(head := stream.read(_RECORD.size)) == _RECORD.size:
        kind, mode, number, length = _RECORD.unpack(head)
        if length > _LONGEST or len(data := stream.read(length)) < length:
            return
        yield kind, mode, number, data


def last_snapshot(stream: IO[bytes]) -> int | None:
    """Each job sends all files again. Returns where the last whole set begins, if it has any."""
    start, found = 0, None
    for kind, *_ in _records(stream, 0):
        if kind == _END:
            found, start = start if stream.tell() - start > _RECORD.size else None, stream.tell()
    return found


def _inside(folder: Path, guest_path: str) -> Path:
    return folder / os.path.normpath(f"/{guest_path}").lstrip("/")


def _unpack(stream: IO[bytes], start: int, folder: Path) -> None:
    links: dict[Path, Path] = {}  # made last, so that nothing is written through one
    name, path, kind_of_file, fd = "", folder, 0, -1
    try:
        for kind, mode, number, data in _records(stream, start):
            if kind == _DATA and kind_of_file == stat.S_IFREG:
                os.pwrite(fd, data, number)
            elif kind == _DATA and kind_of_file == stat.S_IFLNK:
                leads_to = os.path.join(os.path.dirname(name), os.fsdecode(data))
                links[path] = _inside(folder, leads_to)
            elif kind == _FILE:
                name, kind_of_file = os.fsdecode(data), stat.S_IFMT(mode)
                path = _inside(folder, name)
                (path if kind_of_file == stat.S_IFDIR else path.parent).mkdir(parents=True,
                                                                              exist_ok=True)
                if kind_of_file == stat.S_IFREG:
                    fd, old = os.open(path, os.O_WRONLY | os.O_CREAT, mode & 0o755 | 0o600), fd
                    if old >= 0:
                        os.close(old)
                    os.ftruncate(fd, number)
            elif kind == _END:
                break
    finally:
        if fd >= 0:
            os.close(fd)
    for link, target in links.items():
        link.symlink_to(os.path.relpath(target, link.parent))


def unpack(stream: IO[bytes], start: int, folder: Path) -> None:
    """Into a folder that is new. Links are rewritten to stay in it."""
    try:
        _unpack(stream, start, folder)
    except (OSError, ValueError, OverflowError, RecursionError) as error:
        raise RunError(f"cannot save the programs' files in {folder}: {error}") from None
