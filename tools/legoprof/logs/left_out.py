"""When a run lacks something because its kernel was built without it, names the option."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from legoprof.errors import UsageError
from legoprof.logs.model import Boot

_TABLES = {
    "PROFILING": ("summary", "pcache", "pcache_sets", "pcache_functions", "pcache_mappings",
                  "pcache_phase_counts", "pcache_phase_sets", "pcache_phase_functions",
                  "pcache_phase_mappings", "processes", "workers", "floor", "overhead"),
    "PROFILING_BOOT": ("tlb",),
    "PROFILING_BOOT_RPC": ("rpc",),
    "PROFILING_KERNEL_HEATMAP": ("heatmap", "heatmap_percpu", "heatmap_addresses"),
    "PROFILING_LOCKS": ("lockstat", "contention"),
    "PROFILING_POINTS": ("points", "points_percpu", "point_histogram"),
    "PROFILING_PROCESSES": ("process_heatmap", "process_misses", "process_syscalls"),
    "PROFILING_SAMPLING": ("stacks", "trace_me", "markers", "mpstat", "optimer"),
    "PROFILING_SYSCALLS": ("syscalls",),
    "PROFILING_TRACE": ("trace",),
    "ROCE": ("roce",),
}
_PROCESSOR_ONLY = ("PROFILING_BOOT_RPC", "PROFILING_SYSCALLS")


def require_option(boots: Iterable[Boot], option: str) -> None:
    """Raises UsageError if the logs say that the option was off. LegoOS's logs say nothing."""
    logs = [log for boot in boots for log in boot.nodes.values() if log.config]
    # A log does not list the options under one that is off.
    needed = {"PROFILING": option.startswith("PROFILING"),
              "COMP_PROCESSOR": option in _PROCESSOR_ONLY, option: True}
    off = [f"CONFIG_{name}" for name in needed if needed[name]
           and all(log.config.get(f"CONFIG_{name}") == "n" for log in logs)]
    if logs and off:
        raise UsageError(f"{logs[0].source} is from a kernel without {' and '.join(off)}; "
                         "turn that on with `make menuconfig`, and run again")


def require_table(boots: Iterable[Boot], pattern: str) -> None:
    """As require_option, for the option that brings the tables that match."""
    options = [option for option, names in _TABLES.items()
               if any(fnmatchcase(name, pattern) for name in names)]
    if len(options) == 1:
        require_option(boots, options[0])
