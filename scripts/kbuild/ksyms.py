"""Prints the kernel's built-in symbol table as assembly, all of it in the section .ksyms.

    const u32 ksym_count;
    const struct { u32 offset, size, name; } ksym_table[];    sorted by offset from _text
    const char ksym_names[];                                  NUL-separated; name indexes it
    const u32 ksym_unwind_count;
    const struct { u32 offset; u16 kind, slot; } ksym_unwind[];    see unwind.py

It holds every function and object that has a size and lies at or above _text.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import unwind

OWN_SYMBOLS = ("ksym_count", "ksym_table", "ksym_names", "ksym_unwind_count", "ksym_unwind")


class Symbol(NamedTuple):
    offset: int
    size: int
    name: str


def read_symbols(image: str) -> tuple[int, list[Symbol]]:
    """The address of _text, and the symbols."""
    listing = subprocess.run(["readelf", "--syms", "--wide", image], check=True,
                             stdout=subprocess.PIPE, encoding="latin-1").stdout
    # Num: Value Size Type Bind Vis Ndx Name
    rows = [row for row in map(str.split, listing.splitlines()) if len(row) == 8]
    text = next((int(row[1], 16) for row in rows if row[7] == "_text"), None)
    if text is None:
        sys.exit("error: the linker script does not define _text")

    symbols = []
    for _, address, size, kind, _, _, _, name in rows:
        if kind not in ("FUNC", "OBJECT") or name in OWN_SYMBOLS:
            continue
        symbol = Symbol(int(address, 16) - text, int(size, 0), name)
        if symbol.offset >= 1 << 32:
            sys.exit(f"error: {name} lies over 4 GiB above _text; check the linker script")
        if symbol.offset >= 0 and symbol.size > 0:
            symbols.append(symbol)
    return text, sorted(symbols)


def define(name: str, body: list[str]) -> list[str]:
    return [f".globl {name}", f".type {name}, @object", f"{name}:", *body,
            f".size {name}, . - {name}"]


def assembly(image: str | None) -> str:
    text, symbols = read_symbols(image) if image else (0, [])
    rules = [f"\t.long {address - text:#x}; .short {kind:d}, {slot}"
             for address, (kind, slot) in (unwind.read_rules(image) if image else [])
             if address >= text]
    name_at: dict[str, int] = {}
    end = 0
    for symbol in symbols:
        if symbol.name not in name_at:
            name_at[symbol.name] = end
            end += len(symbol.name) + 1

    table = [f"\t.long {offset:#x}, {size}, {name_at[name]}" for offset, size, name in symbols]
    return "\n".join([
        '.section .note.GNU-stack, "", @progbits',
        '.section .ksyms, "a"',
        ".balign 16",
        *define("ksym_count", [f"\t.long {len(symbols)}"]),
        ".balign 16",
        *define("ksym_table", table),
        ".balign 16",
        *define("ksym_unwind_count", [f"\t.long {len(rules)}"]),
        ".balign 16",
        *define("ksym_unwind", rules),
        ".balign 16",
        *define("ksym_names", [f'\t.asciz "{name}"' for name in name_at]),
        "",
    ])


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the kernel's symbol table as assembly.")
    parser.add_argument("image", nargs="?", help="without one, the table is empty")
    parser.add_argument("--same-as", type=Path, metavar="FILE",
                        help="print nothing, and fail unless FILE holds this very table")
    args = parser.parse_args()

    table = assembly(args.image).encode("latin-1")
    if args.same_as is None:
        sys.stdout.buffer.write(table)
    elif table != args.same_as.read_bytes():
        sys.exit("error: symbols moved when the symbol table was linked in; "
                 ".ksyms must come last in the linker script")


if __name__ == "__main__":
    main()
