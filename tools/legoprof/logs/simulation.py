"""Samples, traces and lock logs do not say whether their times are simulated. The log does."""

import os
from pathlib import Path

from legoprof.errors import LegoprofError
from legoprof.logs.runs import read_run
from legoprof.report import words


def notice(run: str) -> list[str]:
    """The sentence that names the machine, if RUN, or the run around a .trace file, had one."""
    path = Path(run).parent if run.endswith(".trace") else Path(run)
    if run == "-" or not (os.path.isfile(path) or os.path.isfile(path / "processor.log")):
        return []
    try:
        node = read_run(path).node()
    except LegoprofError:
        return []
    return [] if node.machine is None else [words.simulated_notice(node.machine, node.unit)]
