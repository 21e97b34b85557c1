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
import sys
from collections.abc import Iterator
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
    from elftools.elf.elffile import ELFFile

    with open(image, "rb") as file:
        entries = [each for table in ELFFile(file).iter_sections("SHT_SYMTAB")
                   for each in table.iter_symbols()]
    bounds = {each.name: each["st_value"] for each in entries if each.name in ("_text", "_etext")}
    if "_text" not in bounds:
        sys.exit("error: the linker script does not define _text")
    text = bounds["_text"]

    symbols, labels, source = [], [], GLOBAL
    for index, entry in enumerate(entries):
        name, kind = entry.name, entry["st_info"]["type"]
        if kind == "STT_FILE":
            source = Source(re.sub(r"[^\w.-]", "_", name), index) if name else GLOBAL
        if kind not in ("STT_FUNC", "STT_OBJECT", "STT_NOTYPE") or not name or name in OWN_SYMBOLS:
            continue
        symbol = Symbol(entry["st_value"] - text, entry["st_size"], name,
                        source if entry["st_info"]["bind"] == "STB_LOCAL" else GLOBAL)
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
    sys.stdout.buffer.write(assembly(parser.parse_args().image).encode("latin-1"))


if __name__ == "__main__":
    main()
