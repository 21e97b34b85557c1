"""Finds a run's trace files, and runs the C tool on them, building it first if need be.

The tool is kept in the user's cache under a hash of its sources, so it always matches this copy of
legoprof, wherever the kernel was built. LEGOPROF_TRACE_TOOL names a ready one instead, and an
installed legoprof comes with one.
"""

import hashlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from legoprof import layout, nodes
from legoprof.errors import RunError, UsageError
from legoprof.logs.runs import require_run_option

Facts = dict[str, Any]  # the tool's JSON; Documentation/trace.md lists its keys

_ROOT = layout.ROOT
_LIBRARY = ("format", "math", "text", "trace_format")
_FLAGS = ("-std=gnu11", "-O2", "-fno-strict-aliasing")
_BUILD_SECONDS = 300
_UNPACKERS = {".gz": "gunzip", ".xz": "unxz", ".bz2": "bunzip2", ".zst": "unzstd"}
_NAMES = [f"{node}.trace" for node in nodes.NAMES]


def sources() -> list[Path]:
    return [*sorted(_ROOT.glob("tools/trace/*.c")), *(_ROOT / f"lib/{n}.c" for n in _LIBRARY)]


def build(program: Path, flags: Sequence[str] = ()) -> None:
    compiler = shlex.split(os.environ.get("HOSTCC") or "gcc")
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        fresh = Path(folder, program.name)
        try:
            result = subprocess.run(
                [*compiler, *_FLAGS, *flags, f"-I{_ROOT / 'include'}", "-o", fresh, *sources(),
                 "-lm"], capture_output=True, text=True, errors="replace", timeout=_BUILD_SECONDS)
        except (FileNotFoundError, subprocess.TimeoutExpired):
            raise RunError(f"the trace tool needs a working {compiler[0]}; "
                           "run `scripts/bootstrap build`") from None
        if result.returncode:
            first = next((line for line in result.stderr.splitlines() if "error" in line), "")
            raise RunError(f"cannot build the trace tool ({first}); run `scripts/bootstrap build`")
        fresh.replace(program)


def locate() -> Path:
    if ready := os.environ.get("LEGOPROF_TRACE_TOOL"):
        return Path(ready)
    if layout.INSTALLED:
        return layout.BUILT / layout.TRACE_TOOL
    digest = hashlib.sha256(os.uname().machine.encode())
    for path in (*sources(), *sorted(_ROOT.glob("tools/trace/*.h")),
                 *sorted(_ROOT.glob("include/lib/*.h"))):
        digest.update(path.read_bytes())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    program = Path(cache, "legoprof", f"trace-{digest.hexdigest()[:16]}")
    if not os.path.exists(program):
        try:
            program.parent.mkdir(parents=True, exist_ok=True)
            build(program)
        except OSError as error:
            raise RunError(f"cannot keep the trace tool in {program.parent}: {error.strerror}; "
                           "set XDG_CACHE_HOME to a folder that you can write") from None
    return program


def files_in(folder: Path) -> list[Path]:
    return [path for name in _NAMES if (path := folder / name).is_file() and path.stat().st_size]


def _refuse_packed(paths: Iterable[Path]) -> None:
    for path in paths:
        if unpack := _UNPACKERS.get(path.suffix):
            raise UsageError(f"{path} is packed, and a trace is read more than once; "
                             f"unpack it with {unpack}")


def find(run: str) -> list[Path]:
    """The trace files of a run folder, or of the run whose log is given, or one trace file."""
    path = Path(run)
    if run == "-" or not run:
        raise UsageError("a trace is not part of a log; give the run's folder, or a .trace file")
    if not path.exists():
        raise UsageError(f"there is no {run}; give a folder made by `legoprof run --out DIR`")
    if not path.is_dir() and path.suffix != ".log":
        _refuse_packed([path])
        return [path]
    folder = path if path.is_dir() else path.parent
    _refuse_packed(file for name in _NAMES if not (folder / name).exists()
                   for file in folder.glob(f"{name}.*"))
    if files := files_in(folder):
        return files
    require_run_option(run, "PROFILING_TRACE")
    raise UsageError(f"{run} has no trace; record one with `legoprof run --trace EVENTS`, or "
                     "write `trace EVENT on` and then `opstart` to /prof/kpctl")


def run(view: str, files: Sequence[Path], out: IO[Any] | None = None, **options: object) -> Facts:
    """Events go to `out`. Options that are None are left out."""
    words = [f"{name}={value}" for name, value in options.items() if value is not None]
    if out:
        out.flush()
    result = subprocess.run([locate(), view, *words, "--", *files],
                            stdout=out or subprocess.DEVNULL, stderr=subprocess.PIPE)
    if result.returncode == -signal.SIGPIPE:
        raise BrokenPipeError
    try:
        facts: Facts = json.loads(result.stderr)
    except ValueError:
        raise RunError(f"the trace tool failed with status {result.returncode}: "
                       f"{result.stderr[:2000].decode(errors='replace')}") from None
    if "error" in facts:
        raise UsageError(facts["error"])
    return facts
