"""Runs the cmocka programs, then pytest, and counts their cases together.

A program that crashes, hangs or leaks is a failure even if each case it reported passed.
"""

import argparse
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tally import Tally, child_environment

UNIT_TIMEOUT = 120
PYTEST_TIMEOUT = 3600
MOST_WORKERS = 4


def run_unit(program: Path, tally: Tally) -> None:
    environment = child_environment() | {"CMOCKA_MESSAGE_OUTPUT": "TAP",
                                         "UBSAN_OPTIONS": "print_stacktrace=1"}
    # Sanitizers before gcc 13.3 crash at random where addresses have over 28 random bits.
    fixed_addresses = ["setarch", "-R"]
    if subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode:
        fixed_addresses = []
    result = subprocess.run(["timeout", "--foreground", "--verbose", str(UNIT_TIMEOUT),
                             *fixed_addresses, str(program.resolve())],
                            env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, errors="replace")

    passed = len(re.findall(r"^ok \d+ - ", result.stdout, re.MULTILINE))
    failures = re.findall(r"^not ok \d+ -? *(.*)", result.stdout, re.MULTILINE)
    if not failures and (result.returncode or not passed):
        failures = [f"exit status {result.returncode} after {passed} cases"]
    if failures:
        print(result.stdout, end="")
    print(f"  UNIT    {program.name}: {'FAILED' if failures else f'{passed} cases'}", flush=True)
    tally.passed += passed
    tally.failures += [f"tests/unit/{program.name}.c: {name}" for name in failures]


def in_parallel() -> list[str]:
    """A file's tests share boots, so each file stays with one worker."""
    workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
    if workers == 1 or not importlib.util.find_spec("xdist"):
        return []
    return [f"--numprocesses={workers}", "--dist=loadfile"]


def run_pytest(arguments: list[str], tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status = subprocess.run(["timeout", "--foreground", "--verbose", "--signal=INT",
                                 "--kill-after=30", str(PYTEST_TIMEOUT), sys.executable, "-m",
                                 "pytest", f"--junit-xml={report}", *arguments],
                                env=child_environment()).returncode
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []

    failures = []
    for case in cases:
        if case.find("failure") is not None or case.find("error") is not None:
            failures.append(f"{case.get('classname')}: {case.get('name')}")
        elif case.find("skipped") is not None:
            tally.skipped += 1
        elif case.get("name"):  # an interrupted case has no name
            tally.passed += 1
    if status and not failures:
        failures.append(f"pytest: exit status {status}")
    tally.failures += failures


def main() -> int:
    parser = argparse.ArgumentParser(description="Run the unit tests and pytest.")
    parser.add_argument("--out", type=Path, required=True, help="the tests' build folder")
    parser.add_argument("--unit", action="store_true", help="run the cmocka programs")
    parser.add_argument("--suite", choices=("quick", "rest", "all"), help="run pytest on this")
    parser.add_argument("--pytest", nargs=argparse.REMAINDER, default=[],
                        help="run pytest with the remaining arguments")
    args = parser.parse_args()
    os.environ.setdefault("LEGOPROF_TEST_CCACHE", str(args.out.resolve() / "ccache"))

    tally = Tally()
    if args.unit:
        for source in sorted(Path("tests/unit").glob("*.c")):
            run_unit(args.out / "unit" / source.stem, tally)
    if args.suite:
        run_pytest([f"--suite={args.suite}", *in_parallel(), *args.pytest], tally)
    elif args.pytest:
        run_pytest(args.pytest, tally)
    return tally.close("test")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
