"""Follows a page of the manual as its reader would, in a clone of its own."""

import os
import re
import subprocess
from dataclasses import dataclass

from harness import BUILD_SECONDS, ROOT

_BLOCK = re.compile(r"(?:^`(?P<path>\S+)`:\n\n)?^```(?P<kind>\w+)\n(?P<body>.*?)^```$", re.M | re.S)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


@dataclass
class Step:
    command: str
    shown: str  # the output on the page
    printed: str


def shell(tree, command, stdin=""):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("MAKE", "MFLAGS", "GIT_"))}
    environment |= {"XDG_CACHE_HOME": str(tree / "build/cache"), "WERROR": "1"}
    result = subprocess.run(["sh", "-ec", command], cwd=tree, env=environment, input=stdin,
                            capture_output=True, text=True, timeout=BUILD_SECONDS)
    assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def follow(page, tree):
    """Save each file that the page names, apply each patch, and run each command, in order."""
    steps = []
    for block in _BLOCK.finditer((ROOT / "Documentation" / page).read_text()):
        if block["path"]:
            (tree / block["path"]).write_text(block["body"])
        elif block["kind"] == "diff":
            shell(tree, "git apply", block["body"])
        else:
            assert block["kind"] == "console", f"what is a reader to do with {block[0]}?"
            steps += [Step(command, shown, shell(tree, command))
                      for command, shown in _COMMAND.findall(block["body"])]
    return steps


def step(steps, words):
    """The one step whose command has these words."""
    (found,) = (each for each in steps if words in each.command)
    return found
