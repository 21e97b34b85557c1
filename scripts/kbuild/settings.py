"""Reads a .config, defconfig or fragment into Kconfig, and names each setting that did not hold.

Kconfiglib's own reader passes over a misspelt, out-of-range or unmet setting in silence, and
over the first line of a file with a byte order mark.
"""

import difflib
import re
from pathlib import Path
from typing import NamedTuple

import webencodings
from kconfiglib import (AND, BOOL, HEX, INT, OR, STRING, Kconfig, Symbol, expr_str, expr_value,
                        split_expr, unescape)

MAX_FILE_BYTES = 1 << 20
ASSIGNMENT = re.compile(r'(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[^#]*?)\s*(?:#.*)?')
NOT_SET = re.compile(r"#\s*(CONFIG_\w+)\s+is\s+not\s+set\b.*")


class ConfigError(Exception):
    """Each argument is a message of one line."""


class Problem(NamedTuple):
    line: int
    message: str
    # An unknown or unmet option comes by itself as Kconfig changes; a bad value is a slip.
    bad_value: bool


class Setting(NamedTuple):
    line: int
    symbol: Symbol
    value: str


def read_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: over 1 MiB, so it is not a configuration")
    text: str = webencodings.decode(data, "utf-8")[0]
    if "\0" in text:
        raise ConfigError(f"{path}: not a text file; save it as UTF-8")
    # Files joined with cat have a mark in the middle too; a DOS editor ends with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return [line.strip() for line in re.split(r"\r*\n|\r", text)]


def suggestion(kconfig: Kconfig, name: str) -> str:
    known = [symbol.name for symbol in kconfig.unique_defined_syms]
    close = difflib.get_close_matches(name.upper().removeprefix("CONFIG_"), known, n=1)
    return f"did you mean CONFIG_{close[0]}?" if close else "make menuconfig lists the options"


def parse_value(symbol: Symbol, text: str) -> str:
    """Returns the value as Kconfig spells it. A ValueError says what the option takes."""
    if symbol.orig_type == STRING:
        if not re.fullmatch(r'"(?:[^"\\]|\\.)*"', text):
            raise ValueError("text in double quotes")
        return str(unescape(text[1:-1]))
    if symbol.orig_type == INT:
        if not re.fullmatch(r"[-+]?[0-9]{1,30}", text):
            raise ValueError("a decimal number")
        return str(int(text))  # C would read 010 as eight
    if symbol.orig_type == HEX:
        if not re.fullmatch(r"(0[xX])?[0-9a-fA-F]+", text):
            raise ValueError("a hexadecimal number")
        return hex(int(text, 16))
    if text not in ("y", "n"):
        raise ValueError("y or n")
    return text


def parse(kconfig: Kconfig, path: Path) -> tuple[list[Setting], list[Problem]]:
    settings: dict[str, Setting] = {}
    problems = []
    for number, line in enumerate(read_lines(path), 1):
        if match := NOT_SET.fullmatch(line):
            name, text = match[1], "n"
        elif not line or line.startswith("#"):
            continue
        elif match := ASSIGNMENT.fullmatch(line):
            name, text = match[1], match[2]
        else:
            problems.append(Problem(number, f"cannot read {line[:60]!r}; write CONFIG_NAME=value",
                                    bad_value=True))
            continue

        symbol = kconfig.syms.get(name[len("CONFIG_"):]) if name.startswith("CONFIG_") else None
        if symbol is None or not symbol.nodes:
            problems.append(Problem(number, f"{name} is not an option; {suggestion(kconfig, name)}",
                                    bad_value=False))
            continue
        try:
            settings[name] = Setting(number, symbol, parse_value(symbol, text))
        except ValueError as wanted:
            problems.append(Problem(number, f"{name} takes {wanted}, not {text[:60]!r}",
                                    bad_value=True))
    return list(settings.values()), problems


def spell(expression: object) -> str:
    """A Kconfig expression, with its options named as a fragment names them."""
    def name(item: Symbol) -> str:
        return f"CONFIG_{item.name}" if item.name and item.nodes else item.name or "its choice"
    return str(expr_str(expression, name))


def why_not(setting: Setting) -> Problem:
    """Explains a setting whose option ended up with another value."""
    line, symbol, value = setting
    asked = f"CONFIG_{symbol.name}={value}"

    if symbol.orig_type == BOOL and value == "n" and expr_value(symbol.rev_dep):
        names = ", ".join(spell(split_expr(select, AND)[0])
                          for select in split_expr(symbol.rev_dep, OR) if expr_value(select))
        return Problem(line, f"{asked} cannot hold: it is selected by {names}", False)

    prompts = [node.prompt for node in symbol.nodes if node.prompt]
    if not prompts:
        return Problem(line, f"{asked} cannot be set: it follows from other options", False)
    if not symbol.visibility:
        unmet = [spell(term) for term in split_expr(prompts[0][1], AND)
                 if not expr_value(term)]
        return Problem(line, f"{asked} has an unmet dependency; it needs "
                             f"{' and '.join(dict.fromkeys(unmet))}", False)

    for low, high, condition in symbol.ranges:
        if expr_value(condition):
            return Problem(line, f"{asked} is out of range; it takes {low.str_value} to "
                                 f"{high.str_value}", True)
    return Problem(line, f"{asked} cannot hold: exactly one option of its choice must be on", False)


def apply(kconfig: Kconfig, path: Path) -> list[Problem]:
    """Sets what the file asks for, over the present values. A later line wins."""
    settings, problems = parse(kconfig, path)
    for setting in settings:
        setting.symbol.set_value(setting.value)
    problems += [why_not(setting) for setting in settings
                 if setting.symbol.str_value != setting.value]
    return sorted(problems)
