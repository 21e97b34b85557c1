"""What a user can ask of a run, and the limits that hold whatever the image."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from legoprof.cluster import transports
from legoprof.errors import UsageError
from legoprof.machine.costs import MachineCosts
from legoprof.nodes import MAX_MEMORY_NODES

MIB = 1 << 20
ACCELERATORS = ("auto", "tcg", "kvm")
DEFAULT_CPUS = 4
DEFAULT_MEMORY_CPUS = 2
DEFAULT_RAM = 256 * MIB
DEFAULT_TIMEOUT = 300.0
SIMULATED_TIMEOUT = 3600.0  # a busy CPU's second on a machine takes the host a minute or two
MAX_CPUS = 64
MAX_SIMULATED_MEMORY_CPUS = 8
MIN_RAM = 64 * MIB
MAX_RAM = 64 << 30
MIN_PCACHE = 32 << 10
MAX_PCACHE = 2 << 30
MAX_PROBES = 8
MAX_LINK_DELAY = 100_000_000


@dataclass(frozen=True)
class RunOptions:
    """The options of `legoprof run`. None picks the default that suits the image and the mode."""

    kernel: Path | None = None
    out: Path | None = None
    cpus: int | None = None
    memory_nodes: int | None = None
    memory_cpus: int | None = None
    memory: int = DEFAULT_RAM  # bytes of RAM on each memory node
    transport: str | None = None
    link_delay: int = 0  # nanoseconds added to each round trip
    node: int | None = None  # start only this one
    links: Sequence[str] = ()  # how it reaches the others
    pcap: Path | None = None
    accel: str = "auto"
    deterministic: bool = False
    machine: MachineCosts | None = None
    bench: bool = True
    files: Sequence[Path] = ()
    folders: Sequence[Path] = ()  # shown at the same absolute paths
    environment: Sequence[str] = ()  # NAME=VALUE
    commands: Sequence[str] = ()
    program: Sequence[str] = ()  # a path and its arguments; it runs after the commands
    pcache: int | None = None  # bytes
    pcache_ways: int | None = None
    pcache_policy: str | None = None
    prefetch: int | None = None  # pages
    interactive: bool = False
    http_port: int | None = None  # 0 for any free one
    gdb: bool = False
    timeout: float | None = None  # seconds; 0 for no limit
    append: str = ""
    trace: str | None = None  # events to record from the first command on
    exact: bool = False
    record_pages: bool = False
    only_totals: bool = False  # of the exact profile, for a comparison's seeded schedules
    probes: Sequence[str] = ()  # kernel functions
    quiet: bool = False  # print nothing; the logs are saved all the same

    @property
    def simulation(self) -> str | None:
        """The option that asks for simulated CPUs, if one does."""
        return "--machine" if self.machine else "--deterministic" if self.deterministic else None

    @property
    def time_limit(self) -> float | None:
        """Seconds that the run may take. A person at the prompt or in gdb has no default limit."""
        if self.timeout is None:
            usual = SIMULATED_TIMEOUT if self.machine and self.program else DEFAULT_TIMEOUT
            return None if self.interactive or self.gdb else usual
        return self.timeout or None

    def validate(self) -> None:
        _check_range("--cpus", self.cpus, 1, MAX_CPUS)
        _check_range("--memory-cpus", self.memory_cpus, 1, MAX_CPUS)
        _check_range("--memory-nodes", self.memory_nodes, 0, MAX_MEMORY_NODES)
        _check_range("--pcache-ways", self.pcache_ways, 4, 64)
        _check_range("--prefetch", self.prefetch, 0, 16)
        if self.pcache is not None and not MIN_PCACHE <= self.pcache <= MAX_PCACHE:
            raise UsageError(f"--pcache must be from {MIN_PCACHE >> 10}K to {MAX_PCACHE >> 30}G, "
                             "such as 8M")
        if not 0 <= self.link_delay <= MAX_LINK_DELAY:
            raise UsageError(f"--link-delay must be from 0 to {MAX_LINK_DELAY // 10**6}ms")
        _check_range("--http-port", self.http_port, 0, 65535)
        _check_choice("--accel", self.accel, ACCELERATORS)
        _check_choice("--transport", self.transport, transports.names())
        if not MIN_RAM <= self.memory <= MAX_RAM or self.memory % MIB:
            raise UsageError(f"--memory must be whole MiB from {MIN_RAM >> 20}M to "
                             f"{MAX_RAM >> 30}G, such as 512M")
        if self.timeout is not None and not (math.isfinite(self.timeout) and self.timeout >= 0):
            raise UsageError(f"--timeout {self.timeout:g}: give seconds, or 0 for no limit")
        if self.quiet and (self.interactive or self.gdb):
            raise UsageError("--interactive and --gdb need the terminal; drop --quiet")
        if self.transport != "roce" and (self.pcap or self.links or self.node is not None):
            raise UsageError("--pcap, --node and --link are about a network; add --transport roce")
        if self.exact and not self.simulation:
            raise UsageError("--exact counts on a simulated machine; add --machine legoos, or "
                             "--deterministic")
        if self.record_pages and not self.simulation:
            raise UsageError("--record-pages records on a simulated machine; add --machine legoos, "
                             "or --deterministic")
        if self.record_pages and self.prefetch:
            raise UsageError("--record-pages: a replay has no model of prefetch; drop --prefetch, "
                             "or boot it with `legoprof sweep --prefetch`")
        self._validate_probes()
        self._validate_append()
        if self.simulation:
            self._validate_simulation(self.simulation)

    def _validate_probes(self) -> None:
        if len(set(self.probes)) > MAX_PROBES:
            raise UsageError(f"--probe takes at most {MAX_PROBES} functions in a run")
        for name in self.probes:
            if not re.fullmatch(r"[A-Za-z_][\w.@~-]{0,76}", name, re.ASCII):
                raise UsageError(f"--probe {name[:100]!r} is not the name of a kernel function; "
                                 "give one to each --probe")

    def _validate_append(self) -> None:
        if re.search(r"[\x00-\x1f]", self.append):
            raise UsageError("--append holds a control character; give words such as name=value")
        try:
            shlex.split(self.append)
        except ValueError as error:
            raise UsageError(f"--append {self.append!r}: {str(error).lower()}; "
                             "quote as in sh") from None

    def _validate_simulation(self, mode: str) -> None:
        _check_range(f"with {mode}, --memory-cpus", self.memory_cpus, 1, MAX_SIMULATED_MEMORY_CPUS)
        if self.accel == "kvm":
            raise UsageError(f"{mode} counts instructions under TCG; drop --accel kvm")
        if self.transport and not transports.load(self.transport).ONE_MACHINE:
            raise UsageError(f"{mode} runs both managers in one machine; "
                             f"drop --transport {self.transport}")
        if self.interactive:
            raise UsageError(f"{mode} takes no input while it runs; "
                             "use -c in place of --interactive")
        if self.http_port is not None:
            raise UsageError(f"{mode} takes no input while it runs; "
                             "use -c in place of --http-port")


def _check_range(option: str, value: int | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{option} {value} is out of range; give {low} to {high}")


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{option} {value!r} is unknown; choose from {', '.join(choices)}")


def parse_size(option: str, text: str) -> int:
    """Bytes in a size such as 4096, 64K, 8M or 1GiB. Units are powers of 1024."""
    match = re.fullmatch(r"([0-9]{1,15})(?:([KMG])(?:I?B)?)?", text.strip().upper())
    if not match:
        raise UsageError(f"{option} {text!r} is not a size; write it like 512M or 2G")
    return int(match[1]) << {None: 0, "K": 10, "M": 20, "G": 30}[match[2]]


def parse_time(option: str, text: str) -> int:
    """Nanoseconds in a time such as 800, 800ns, 2.5us or 1ms."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(ns|us|ms)?", text.strip())
    if not match:
        raise UsageError(f"{option} {text!r} is not a time; write it like 800ns, 2.5us or 1ms")
    return round(Fraction(match[1]) * {None: 1, "ns": 1, "us": 1000, "ms": 10**6}[match[2]])
