"""Lists the project's source files, with or without git. Runs at the top of the source."""

import re
from pathlib import Path

FOLDERS = (".ci", "arch", "drivers", "include", "init", "kernel", "kit", "lib", "managers", "mm",
           "net", "scripts", "tests", "tools", "usr")


def all_files() -> list[Path]:
    return sorted(path for folder in FOLDERS for path in Path(folder).rglob("*") if path.is_file())


def with_suffix(*suffixes: str) -> list[Path]:
    return [path for path in all_files() if path.suffix in suffixes]


def is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*[/ ](ba)?sh\b", file.readline(80)))


def shell_scripts() -> list[Path]:
    return list(filter(is_shell_script, all_files()))
