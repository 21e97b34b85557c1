"""Prints the kernel's built-in symbol table as assembly, all of it in the section .ksyms.

    const u32 ksym_count;
    const struct { u32 offset, size, name; } ksym_table[];    sorted by offset from _text
    const char ksym_names[];                                  NUL-separated; name indexes it
    const u32 ksym_unwind_count;
    const struct { u32 offset; u16 kind, slot; } ksym_unwind[];    see unwind.py

It holds every function, and every object that has a size, at or above _text.
"""

import argparse
import bisect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import unwind

OWN_SYMBOLS = ("ksym_count", "ksym_table", "ksym_names", "ksym_unwind_count", "ksym_unwind")
BOUNDARY = re.compile(r"_[se]?text|\w+_text_(start|end)")  # the linker script's


class Source(NamedTuple):
    file: str
    place: int  # in the order of linking


GLOBAL = Source("", 0)


class Symbol(NamedTuple):
    offset: int
    size: int
    name: str
    source: Source


def tell_namesakes_apart(symbols: list[Symbol]) -> list[Symbol]:
    """A static one becomes NAME@FILE, by the rules of lib/function_names.c."""
    by_stem: dict[str, list[Symbol]] = {}
    for symbol in symbols:
        by_stem.setdefault(symbol.name.partition(".")[0], []).append(symbol)
    named = []
    for stem, group in by_stem.items():
        sources = sorted({symbol.source for symbol in group})
        if GLOBAL in sources:  # a clone is static even if its function is not
            sources = sorted({symbol.source for symbol in group if symbol.name == stem})
        for symbol in group:
            if len(sources) > 1 and symbol.source in sources and symbol.source != GLOBAL:
                file = symbol.source.file
                copy = [each for each in sources if each.file == file].index(symbol.source) + 1
                symbol = symbol._replace(name=f"{symbol.name}@{file}" + f"~{copy}" * (copy > 1))
            named.append(symbol)
    return sorted(named)


def size_labels(symbols: list[Symbol], labels: list[Symbol], end: int) -> Iterator[Symbol]:
    """Assembly with no .size runs up to the next symbol. A label inside a function is dropped."""
    starts = sorted({end, *(symbol.offset for symbol in (*symbols, *labels))})
    for label in {label.offset: label for label in labels if 0 <= label.offset < end}.values():
        if not any(0 <= label.offset - symbol.offset < symbol.size for symbol in symbols):
            yield label._replace(size=starts[bisect.bisect(starts, label.offset)] - label.offset)


def read_symbols(image: str) -> tuple[int, list[Symbol]]:
    """The address of _text, and the symbols."""
    listing = subprocess.run(["readelf", "--syms", "--wide", image], check=True,
                             stdout=subprocess.PIPE, encoding="latin-1").stdout
    # Num: Value Size Type Bind Vis Ndx Name
    rows = [row for row in (line.split(None, 7) for line in listing.splitlines()) if len(row) > 6]
    bounds = {row[7]: int(row[1], 16) for row in rows if row[7:] in (["_text"], ["_etext"])}
    if "_text" not in bounds:
        sys.exit("error: the linker script does not define _text")
    text = bounds["_text"]

    symbols, labels, source = [], [], GLOBAL
    for index, (_, address, size, kind, binding, _, _, *rest) in enumerate(rows):
        name = "".join(rest)
        if kind == "FILE":
            source = Source(re.sub(r"[^\w.-]", "_", name), index) if name else GLOBAL
        if kind not in ("FUNC", "OBJECT", "NOTYPE") or not name or name in OWN_SYMBOLS:
            continue
        symbol = Symbol(int(address, 16) - text, int(size, 0), name,
                        source if binding == "LOCAL" else GLOBAL)
        if not symbol.size:
            labels.append(symbol)
        elif symbol.offset >= 1 << 32:
            sys.exit(f"error: {name} lies over 4 GiB above _text; check the linker script")
        elif symbol.offset >= 0:
            symbols.append(symbol)
    labels = [label for label in labels if not BOUNDARY.fullmatch(label.name)]
    symbols += list(size_labels(symbols, labels, bounds.get("_etext", text) - text))
    return text, tell_namesakes_apart(symbols)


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

    table = [f"\t.long {offset:#x}, {size}, {name_at[name]}"
             for offset, size, name, _ in symbols]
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
