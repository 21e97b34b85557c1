"""Turns a configuration into the files that the build reads, touching only those that change.

    generated/autoconf.h      the options, for C
    generated/auto.conf       the options, for make
    generated/build_info.c    build_revision[] and build_config[], for the head of each log;
                              build_left_out[], for errors
    config/CONFIG_X           one option's value; objects that mention it depend on this file
"""

import os
import subprocess
from pathlib import Path

from kconfiglib import BOOL, STRING, Kconfig, Symbol, escape

import left_out
from files import write_if_changed

# Printing a longer text takes longer, and would shift every timer of a deterministic run. So
# blanks make each revision as long as one that ends in -dirty.
REVISION_WIDTH = 18


def git(*arguments: str) -> str:
    return subprocess.run(["git", "--no-optional-locks", *arguments], check=True, timeout=60,
                          capture_output=True, text=True, errors="replace").stdout.strip()


def revision() -> str:
    """BUILD_REVISION names the revision of a source tree that was exported from git."""
    if given := os.environ.get("BUILD_REVISION"):
        return given
    if not Path(".git").exists():  # git would answer for a repository further up
        return "unknown"
    try:
        dirty = git("status", "--porcelain", "--untracked-files=no")
        return git("rev-parse", "HEAD")[:12] + ("-dirty" if dirty else "")
    except (OSError, subprocess.SubprocessError):
        return "unknown"


def spelt(symbol: Symbol) -> str:
    value = str(symbol.str_value)
    return f'"{escape(value)}"' if symbol.orig_type == STRING else value


def c_value(symbol: Symbol) -> str:
    """Empty for an option that is left undefined."""
    if symbol.orig_type == BOOL:
        return "1" if symbol.tri_value else ""
    return spelt(symbol) if symbol.config_string else ""


def make_value(symbol: Symbol) -> str:
    if symbol.orig_type == BOOL:
        return "y" if symbol.tri_value else ""
    return str(symbol.str_value).replace("$", "$$").replace("#", r"\#") + "$()"


def build_info(symbols: list[Symbol]) -> str:
    rows = [f"CONFIG_{symbol.name}={spelt(symbol)}" for symbol in symbols if symbol.visibility]
    return ("extern const char build_revision[], build_config[];\n"
            f'const char build_revision[] = "{escape(revision().ljust(REVISION_WIDTH))}";\n'
            'const char build_config[] = ""'
            + "".join(f'\n\t"{escape(row)}\\n"' for row in rows) + ";\n")


def left_out_table(kconfig: Kconfig) -> str:
    return ("extern const char *const build_left_out[][3];\n"
            "const char *const build_left_out[][3] = {\n"
            + "".join(f'\t{{ "{kind}", "{name}", "{options}" }},\n'
                      for kind, name, options in left_out.rows(kconfig))
            + "\t{ (void *)0 }\n};\n")


def write_all(kconfig: Kconfig, folder: Path) -> None:
    symbols = kconfig.unique_defined_syms
    values = {f"CONFIG_{symbol.name}": c_value(symbol) for symbol in symbols}

    # An option that has left Kconfig changes to undefined.
    gone = {path.name: "" for path in folder.glob("config/CONFIG_*")}
    for name, value in (gone | values).items():
        write_if_changed(folder / "config" / name, value)

    write_if_changed(folder / "generated/autoconf.h", "".join(
        f"#define {name} {value}\n" for name, value in values.items() if value))
    write_if_changed(folder / "generated/auto.conf", "".join(
        f"CONFIG_{symbol.name} := {make_value(symbol)}\n" for symbol in symbols))
    write_if_changed(folder / "generated/build_info.c",
                     build_info(symbols) + left_out_table(kconfig))
