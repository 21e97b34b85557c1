"""An ELF file with nothing but a program's function names, for a perf that lacks the program."""

import struct
from collections.abc import Sequence

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_SECTION_NAMES = b"\0.text\0.symtab\0.strtab\0"
_EXECUTABLE, _X86_64, _LOAD, _READ_EXECUTE, _GLOBAL_FUNCTION = 2, 62, 1, 5, 0x12
_PROGRAM_BITS, _SYMBOLS, _STRINGS, _ALLOCATED_CODE = 1, 2, 3, 6


def build(base: int, size: int, functions: Sequence[tuple[int, int, str]]) -> bytes:
    """Each function is an address, a size and a name. The file's offset 0 is the address `base`."""
    names, symbols = bytearray(_SECTION_NAMES), bytearray(_SYMBOL.size)
    for address, length, name in functions:
        symbols += _SYMBOL.pack(len(names), _GLOBAL_FUNCTION, 0, 1, address, length)
        names += name.encode() + b"\0"
    sections_at = _HEADER.size + _SEGMENT.size
    symbols_at = sections_at + 4 * _SECTION.size
    return b"".join([
        _HEADER.pack(b"\x7fELF\2\1\1", _EXECUTABLE, _X86_64, 1, base, _HEADER.size, sections_at, 0,
                     _HEADER.size, _SEGMENT.size, 1, _SECTION.size, 4, 3),
        _SEGMENT.pack(_LOAD, _READ_EXECUTE, 0, base, base, 0, size, 4096),
        bytes(_SECTION.size),
        _SECTION.pack(names.index(b".text"), _PROGRAM_BITS, _ALLOCATED_CODE, base, 0, 0, 0, 0, 1,
                      0),
        _SECTION.pack(names.index(b".symtab"), _SYMBOLS, 0, 0, symbols_at, len(symbols), 3, 1, 8,
                      _SYMBOL.size),
        _SECTION.pack(names.index(b".strtab"), _STRINGS, 0, 0, symbols_at + len(symbols),
                      len(names), 0, 0, 1, 0),
        symbols, names])
