"""Chooses between TCG and KVM.

A usable /dev/kvm can be the slow choice: some nested hosts emulate ring 0. So `auto` boots the
kernel's timed probe under both, once for each host, and remembers the winner.
"""

import hashlib
import os
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from legoprof.cluster.machine import Machine
from legoprof.cluster.options import DEFAULT_RAM
from legoprof.cluster.qemu import Emulator
from legoprof.errors import RunError

_TCG_PROBE_SECONDS = 20.0
_KVM_SLACK_SECONDS = 0.5


def kvm_problem() -> str | None:
    try:
        os.close(os.open("/dev/kvm", os.O_RDWR))
    except OSError as error:
        return f"/dev/kvm: {error.strerror}"
    return None


def probe(emulator: Emulator, seconds: float) -> int | None:
    """The nanoseconds that the kernel's fixed loop took, or None if it gave no answer in time."""
    with emulator.start(Machine(0, "processor", 1, DEFAULT_RAM, {"probe": 1})) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            return None
    match = re.search(rb"accel probe: (\d+) ns", output)
    return int(match[1]) if match else None


def _memo_path(program: str) -> Path:
    """A name that changes with the host, its kernel, its processor and its QEMU."""
    model = None
    with suppress(OSError), open("/proc/cpuinfo") as cpuinfo:
        model = next((line for line in cpuinfo if line.startswith("model name")), None)
    host = repr((tuple(os.uname()), model, program, os.stat(program).st_mtime_ns))
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "legoprof", "accel-" + hashlib.sha256(host.encode()).hexdigest()[:16])


def _race(program: str, kernel_fd: int) -> str | None:
    """The faster accelerator, or None if this image cannot tell."""
    start = time.monotonic()
    tcg = probe(Emulator(program, kernel_fd, "tcg"), _TCG_PROBE_SECONDS)
    if tcg is None:
        return None
    # A KVM that needs much longer than TCG just to boot has lost already.
    deadline = 2 * (time.monotonic() - start) + _KVM_SLACK_SECONDS
    kvm = probe(Emulator(program, kernel_fd, "kvm"), deadline)
    return "kvm" if kvm is not None and kvm < tcg else "tcg"


def choose(wanted: str, program: str, kernel_fd: int, notice: Callable[[str], None]) -> str:
    if wanted == "tcg":
        return wanted
    problem = kvm_problem()
    if wanted == "kvm":
        if problem:
            raise RunError(f"--accel kvm: {problem}; join the group kvm, or use --accel tcg")
        return wanted
    if problem:
        return "tcg"

    memo = _memo_path(program)
    with suppress(OSError, ValueError):
        remembered = memo.read_text().strip()
        if remembered in ("tcg", "kvm"):
            return remembered
    notice("timing KVM against TCG, once for this host")
    winner = _race(program, kernel_fd)
    if winner and memo.is_absolute():
        with suppress(OSError):  # a read-only home costs a probe each run, and no more
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(winner + "\n")
    return winner or "tcg"
