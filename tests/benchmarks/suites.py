"""Suites that others wrote, on the host and here: CPython's tests, and stress-ng's stressors.

Needs the packages libpython3.11-testsuite (or that of the system's Python) and stress-ng.
"""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from legoprof import layout
from legoprof.bench.frame import Bench, Figure
from legoprof.errors import RunError

_PYTHON = "/usr/bin/python3"
_MODULES = ("os", "mmap", "threading", "signal", "subprocess", "select")
_TOOLS = "cat; sleep; true; false; echo; ls; env; bash"  # that the tests run
_PROCESS_STRESSORS = ("clone daemon exec exit-group fork forkheavy kill nice pthread session spawn "
                      "switch vfork vforkmany wait yield zombie").split()
_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/root"}
# The stressors signal other processes, and fill whatever memory and disk they are given.
_CONFINED = ("unshare", "--user", "--map-root-user", "--pid", "--ipc", "--net", "--fork",
             "--kill-child", "--mount-proc", "sh", "-c",
             'for at in /dev/shm /tmp; do mount -t tmpfs -o size=256M none $at || exit; done; '
             'cd /tmp && ulimit -v 2000000 && exec "$@"', "sh")
_SHOWN = 40
_SECONDS = 2400


def _on_host(words: Sequence[str], folder: Path) -> str:
    return subprocess.run(words, cwd=folder, env=_ENVIRONMENT, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                          timeout=_SECONDS).stdout


def _in_guest(bench: Bench, script: str) -> Path:
    out = bench.scratch.absolute() / "run"
    done = subprocess.run(
        [*layout.PROGRAM, "run", "--quiet", "--no-bench",
         "--kernel", bench.kernel.absolute(), "--out", out, "--cpus", "2", "--memory", "1G",
         "--pcache", "128M", "--timeout", str(_SECONDS), "--", "/bin/sh", "-c", script],
        env=_ENVIRONMENT, cwd="/", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        raise RunError(done.stderr.strip())
    return out


def _figure(name: str, on_host: set[str], here: set[str]) -> Figure:
    if not on_host:
        raise RunError(f"nothing of {name} passes on the host; is it installed?")
    return Figure(f"{name}: passed here / on the host", len(on_host & here) / len(on_host),
                  at_least=0.95, detail=f"{len(on_host & here)} of {len(on_host)}; not "
                  f"{' '.join(sorted(on_host - here)[:_SHOWN])}".removesuffix("; not "))


def _passed_cases(report: Path) -> set[str]:
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return {case.attrib["name"].removeprefix("test.") for case in cases
            if not any(child.tag in ("error", "failure", "skipped") for child in case)}


def _python(bench: Bench) -> Figure:
    on_host, here = set(), set()
    for module in _MODULES:
        command = f"{_PYTHON} -m test -v test_{module} --junit-xml"
        _on_host([*command.split(), f"{bench.scratch}/{module}.xml"], bench.scratch)
        on_host |= _passed_cases(bench.scratch / f"{module}.xml")
        out = _in_guest(bench, f"cd /tmp; {command} /tmp/report.xml; exit; {_TOOLS}")
        here |= _passed_cases(out / "files/tmp/report.xml")
    return _figure("CPython's tests", on_host, here)


def _passed_stressors(output: str) -> set[str]:
    return {name for name, said in re.findall(r"^start (\S+)\n((?:(?!start ).*\n)*?)status 0$",
                                              output, re.M) if "skipping" not in said}


def _stress(bench: Bench) -> Figure:
    listing = _on_host(["stress-ng", "--class", "memory?"], bench.scratch)
    names = " ".join([*listing.rpartition(":")[2].split(), *_PROCESS_STRESSORS])
    script = (f"for name in {names}; do echo start $name; timeout -s KILL 60 stress-ng --verify "
              "--$name 1 --timeout 1 2>&1; echo status $?; done")
    on_host = _on_host([*_CONFINED, "sh", "-c", script], bench.scratch)
    here = (_in_guest(bench, f"cd /tmp; {script}") / "stdout").read_text()
    return _figure("stress-ng --verify", _passed_stressors(on_host), _passed_stressors(here))


def measure(bench: Bench) -> Iterator[Figure]:
    yield _python(bench)
    yield _stress(bench)
