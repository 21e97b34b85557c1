"""Runs `legoprof run` for many points side by side, and keeps each result for a later try."""

import hashlib
import json
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from legoprof import layout
from legoprof.errors import UsageError

_DONE = "sweep-point.json"


@dataclass
class Boots:
    folder: Path
    identity: str  # of the kernel and the inputs: a point from other ones is booted again
    jobs: int
    runner: Sequence[str]
    _running: set["subprocess.Popen[bytes]"] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _stopping: bool = False

    def place(self, words: Sequence[str]) -> Path:
        return self.folder / hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()[:12]

    def _boot(self, words: Sequence[str]) -> str | None:
        """Returns why it has failed, if it has."""
        out, mark = self.place(words), json.dumps({"words": words, "identity": self.identity})
        if (out / _DONE).is_file() and (out / _DONE).read_text(errors="replace") == mark:
            return None
        (out / _DONE).unlink(missing_ok=True)
        with self._lock:
            if self._stopping:
                return "was not started"
            try:
                process = subprocess.Popen(
                    [*self.runner, *layout.PROGRAM, "run",
                     "--quiet", "--out", out.absolute(), *words], stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            except OSError as error:
                raise UsageError(f"cannot start {error.filename}: {error.strerror}") from None
            self._running.add(process)
        said = process.communicate()[1].decode(errors="replace").strip()
        with self._lock:
            self._running.remove(process)
        if process.returncode or not out.is_dir():
            return (said.rpartition("\n")[2].removeprefix("legoprof: error: ")
                    or f"ended with status {process.returncode}")
        (out / _DONE).write_text(mark)
        return None

    def run(self, points: Sequence[Sequence[str]], what: str) -> list[str | None]:
        from tqdm import tqdm

        with ThreadPoolExecutor(self.jobs) as pool:
            futures = [pool.submit(self._boot, words) for words in points]
            try:
                for future in tqdm(as_completed(futures), what, len(futures), unit="boot",
                                   disable=None, leave=False):
                    future.result()
            except BaseException:
                with self._lock:
                    self._stopping = True
                    for process in self._running:
                        process.send_signal(signal.SIGTERM)
                raise
        return [future.result() for future in futures]
