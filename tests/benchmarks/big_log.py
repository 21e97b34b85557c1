"""`legoprof report` on a log of 100 MB: its time, and its peak memory."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, repeat
from pathlib import Path

from legoprof import layout
from legoprof.bench.frame import Bench, Figure
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError

_BYTES = 100_000_000
_DEADLINE_SECONDS = 300
# The kernel's count of a child's peak memory starts from its parent's, so the child reads its own.
_REPORT = f"""\
import sys
sys.path.insert(0, {str(layout.TOOLS)!r})
from legoprof import cli
status = cli.main(["report", sys.argv[1], "--format", "csv"])
print(*(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
sys.exit(status)
"""


def _report(log: Path) -> tuple[list[str], float, float]:
    """The report's lines, its seconds, and its peak memory in MB."""
    started = time.monotonic()
    try:
        result = subprocess.run([sys.executable, "-c", _REPORT, log], capture_output=True,
                                text=True, timeout=_DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        raise RunError(f"legoprof report took over {_DEADLINE_SECONDS} s") from None
    if result.returncode:
        raise RunError(f"legoprof report failed: {result.stderr.strip()}")
    *lines, peak_kib = result.stdout.splitlines()
    return lines, time.monotonic() - started, int(peak_kib) * 1024 / 1e6


def _bare_seconds(log: Path) -> float:
    started = time.monotonic()
    with log.open() as lines:
        for line in lines:
            line.split()
    return time.monotonic() - started


def _new_printings(text: str) -> Iterator[str]:
    """The log's tables again and again, as one long boot would print them: later, and different."""
    tables = re.sub(r"(?m)^.*\] legoprof: .*\n", "", text).replace("{", "{{").replace("}", "}}")
    tables = re.sub(r"((?:latency|single|Avg|min): +\d*)\d\d\b", r"\1{digits}", tables)
    tables = re.sub(r"(?m)^\[ *\d+", "[{turn:5}", tables)
    return (tables.format(turn=turn, digits=10 + turn % 90) for turn in count())


def measure(bench: Bench) -> Iterator[Figure]:
    clean = bench.run(RunOptions(append="rpc.runs=300 tlb.runs=20")).logs["processor"]
    expected = _report(clean)[0]
    text = clean.read_text()
    chatter = "".join(f"[{i / 1000:12.6f}] pcache: evicted line {i} from set {i % 977}, dirty\n"
                      for i in range(10_000))
    size = _BYTES // 10 if bench.quick else _BYTES
    log = bench.scratch / "big.log"
    for name, filler in (("other messages", repeat(chatter)), ("nothing but tables", repeat(text)),
                         ("tables that all differ", _new_printings(text))):
        with log.open("w") as file:
            while file.tell() < size:
                file.write(next(filler))
            file.write(text)
        lines, seconds, peak = _report(log)
        if lines != expected:
            raise RunError(f"the log of {name} does not read like the clean one")
        label = f"{size // 10**6} MB, {name}"
        yield Figure(f"{label}: time", seconds, "s", at_most=5,
                     detail=f"{seconds / _bare_seconds(log):.1f} x splitting its lines in Python")
        yield Figure(f"{label}: memory", peak, "MB", at_most=200)
