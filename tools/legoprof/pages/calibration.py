"""Records misses of every kind on a run's machine, for the kinds that the run itself has lacked."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from legoprof import layout
from legoprof.cluster.launch import RunResult, run_cluster
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError
from legoprof.pages import recording

_SCANS = ("scan 768K 1 write", "scan 768K 1 read", "scan 256K 1 cold")


def add_to(run: RunResult, options: RunOptions) -> None:
    places = [folder / "usr" for folder in (run.kernel.parent, layout.BUILT)]
    if not (usr := next((path for path in places if (path / "scan").is_file()), None)):
        raise RunError(f"--record-pages times misses with the programs in {places[-1]}, which are "
                       "missing; run make")
    with tempfile.TemporaryDirectory() as folder:
        run_cluster(replace(
            options, out=Path(folder), bench=False, files=[usr / "scan"],
            folders=(), environment=(),
            commands=[f"run {words}" for words in _SCANS], program=(), pcache=512 << 10,
            pcache_ways=8, pcache_policy="fifo", exact=False, probes=(), trace=None, gdb=False,
            quiet=True, timeout=None)).check()
        shutil.copyfile(Path(folder, recording.FILE), run.out / recording.COSTS_FILE)
