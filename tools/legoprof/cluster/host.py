"""How many of the host's cores the launcher can use."""

import math
import os
from pathlib import Path


def _quota(folder: Path) -> float:
    """The cores' worth of time that one cgroup allows, under cgroup v2 or v1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return quota / period
    return math.inf


def cgroup_quota(membership: str, root: Path) -> float:
    """The tightest quota on our cgroups and their parents. `membership` is /proc/self/cgroup."""
    quota = math.inf
    for line in membership.splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers == "" or "cpu" in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                quota = min(quota, _quota(root / controllers / folder))
    return quota


def usable_cores() -> int:
    """How many virtual CPUs can be busy at once without waiting for the host's scheduler."""
    try:
        quota = cgroup_quota(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
    except OSError:
        quota = math.inf
    return max(1, int(min(len(os.sched_getaffinity(0)), quota)))
