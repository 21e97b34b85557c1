"""Tells the plugin where the programs' variables are, so that a miss can name one."""

import io
import os
from collections.abc import Iterator, Mapping

from elftools.elf.elffile import ELFFile

from legoprof.guest import elf
from legoprof.guest.initrd import SYMBOLS, Member


def _of(data: bytes) -> Iterator[str]:
    file = ELFFile(io.BytesIO(data))
    bias = elf.PIE_BASE if file["e_type"] == "ET_DYN" else 0
    for symbol in file.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_info"]["type"] == "STT_OBJECT" and symbol.name.isprintable():
            yield f"{symbol['st_value'] + bias:x} {symbol['st_size']:x} {symbol.name}\n"


def listing(members: Mapping[str, Member]) -> bytes:
    """Each program's path, and then a line for each of its variables."""
    lines = []
    for name, member in members.items():
        data = members.get(SYMBOLS + name, member).data
        is_program = "/" not in name or elf.interpreter(member.data) and ".so" not in name
        if is_program and name.isprintable() and elf.section(data, ".symtab"):
            try:
                lines += [f"/{name}\n", *_of(data)]
            except elf.DAMAGE:
                continue
    return os.fsencode("".join(lines))
