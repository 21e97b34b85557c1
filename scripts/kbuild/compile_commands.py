"""compile_commands.py COMMANDS OUTPUT: writes the compilation database that editors read.

COMMANDS has one shell command a line, each ending in "-o OBJECT SOURCE".
"""

import json
import os
import shlex
import sys
from pathlib import Path

from files import write_if_changed


def entry(command: str) -> dict[str, object]:
    *arguments, output, source = shlex.split(command)
    source = os.path.realpath(source)
    return {"directory": os.getcwd(), "file": source, "output": output,
            "command": shlex.join([*arguments, output, source])}


def main() -> None:
    commands, output = map(Path, sys.argv[1:])
    entries = [entry(line) for line in commands.read_text().splitlines() if line.strip()]
    write_if_changed(output, json.dumps(entries, indent=1) + "\n")


if __name__ == "__main__":
    main()
