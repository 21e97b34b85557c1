"""Runs the static checks, all of them even after one fails. A check is a row of checks()."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Union

import sources
from tally import Tally, child_environment

TIMEOUT = 900

# Later versions space a macro's body differently from 14, so they are told to leave it alone.
CLANG_FORMAT = ("clang-format", "--Wno-error=unknown",
                "--style={BasedOnStyle: InheritParentConfig, SkipMacroDefinitionBody: true}")

Command = list[Union[str, Path]]


def checks(out: Path) -> dict[str, Command]:
    """Each check's command. Its name is the program that it needs, unless that is ours."""
    python = sources.with_suffix(".py")
    annotated = [path for path in python if path.parts[0] != "tests"
                 or path.parts[1] in ("benchmarks", "soak", "softroce")]

    def make(compiler: str, goal: str) -> Command:
        return ["make", "-s", f"O={out / compiler}", f"CC={compiler}", "WERROR=1",
                "defconfig", "tests.config", goal]

    return {
        "clang-format": [*CLANG_FORMAT, "--dry-run", "--Werror", *sources.with_suffix(".c", ".h")],
        "layers": [sys.executable, "-B", "scripts/checks/layers.py"],
        "shellcheck": ["shellcheck", *sources.shell_scripts()],
        "flake8": ["flake8", *python],
        "mypy": ["mypy", f"--cache-dir={out / 'mypy'}", *annotated],
        "gcc": make("gcc", "all"),
        "clang": make("clang", "all"),
        "sparse": make("gcc", "sparse"),
    }


def run(name: str, command: Command) -> bool:
    """Shows the command's output only if it fails."""
    if name != "layers" and not shutil.which(name):
        print(f"error: {name} is not installed; run scripts/bootstrap lint")
        return False
    try:
        result = subprocess.run(command, env=child_environment(), timeout=TIMEOUT, text=True,
                                errors="replace", stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except subprocess.TimeoutExpired:
        print(f"error: {name} did not finish in {TIMEOUT} s")
        return False
    if result.returncode:
        print(result.stdout, end="")
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Run the static checks.")
    parser.add_argument("--out", type=Path, default=Path("build/obj/lint"))
    parser.add_argument("--format", action="store_true", help="only lay out the C, in place")
    parser.add_argument("names", nargs="*", help="the checks to run; all by default")
    args = parser.parse_args()

    if args.format:
        return not run("clang-format", [*CLANG_FORMAT, "-i", *sources.with_suffix(".c", ".h")])

    commands = checks(args.out)
    if unknown := [name for name in args.names if name not in commands]:
        print(f"error: no check '{unknown[0]}'; there are {', '.join(commands)}", file=sys.stderr)
        return 2

    tally = Tally()
    for name in args.names or commands:
        print(f"  LINT    {name}", flush=True)
        if run(name, commands[name]):
            tally.passed += 1
        else:
            tally.failures.append(name)
    return tally.close("lint")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
