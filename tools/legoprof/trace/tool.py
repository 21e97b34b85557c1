"""Finds a run's trace files, and runs the C tool of tools/trace/ on them."""

import json
import signal
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from legoprof import layout, nodes
from legoprof.errors import RunError, UsageError
from legoprof.logs.runs import require_run_option

Facts = dict[str, Any]  # the tool's JSON; Documentation/trace.md lists its keys

_UNPACKERS = {".gz": "gunzip", ".xz": "unxz", ".bz2": "bunzip2", ".zst": "unzstd"}
_NAMES = [f"{node}.trace" for node in nodes.NAMES]


def locate() -> Path:
    return layout.tool(layout.TRACE_TOOL, "LEGOPROF_TRACE_TOOL", "make trace-tool")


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
