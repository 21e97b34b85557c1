"""The little that the launcher reads of an ELF file. The kernel checks the rest."""

import io
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

PIE_BASE = 0x555555554000  # as in include/lib/elf.h
_MAGIC = b"\x7fELF"
_HEADER_BYTES = 64
_REBUILD = "build it for x86-64 Linux"
DAMAGE = (ELFError, ValueError, OverflowError, AssertionError, AttributeError, RecursionError,
          TypeError)


def refusal(data: bytes) -> str | None:
    """The common mistakes, found before a boot."""
    if len(data) < _HEADER_BYTES or not data.startswith(_MAGIC):
        return f"is not an ELF program; {_REBUILD}"
    if (data[4:6], data[18:20]) != (b"\2\1", b">\0"):
        return f"is for another machine; {_REBUILD}"
    return None


def _open(data: bytes) -> Any:
    return None if refusal(data) else ELFFile(io.BytesIO(data))


def _segment(data: bytes, kind: str) -> bytes | None:
    try:
        file = _open(data)
        found = next(file.iter_segments(kind), None) if file else None
    except DAMAGE:
        return None
    return data[found["p_offset"]:found["p_offset"] + found["p_filesz"]] if found else None


def interpreter(data: bytes) -> bytes | None:
    """The dynamic linker that a program asks for; None for a static one."""
    path = _segment(data, "PT_INTERP")
    return None if path is None else path.partition(b"\0")[0]


def is_dynamic(data: bytes) -> bool:
    return _segment(data, "PT_DYNAMIC") is not None


def section(data: bytes, name: str) -> bytes | None:
    try:
        found = _open(data).get_section_by_name(name) if not refusal(data) and (
            name.encode() in data) else None
    except DAMAGE:
        return None
    return data[found["sh_offset"]:found["sh_offset"] + found["sh_size"]] if found else None
