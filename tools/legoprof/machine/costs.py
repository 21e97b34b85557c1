"""Reads and writes machine files. Documentation/machine.md has the format."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from legoprof.errors import UsageError

SUFFIX = ".machine"
BANDWIDTH = "link_bandwidth"
# Times are in nanoseconds, and the bandwidth in Gb/s.
MEANINGS = {
    "instruction": "Any instruction",
    "fault": "Entering and leaving a page fault",
    "ipi_send": "Sending an IPI, for each target",
    "ipi_deliver": "Taking an interrupt",
    "invlpg": "Flushing one page from the TLB",
    "full_flush": "Flushing the whole TLB, or changing address space",
    "link_latency": "Crossing the link, one way",
    BANDWIDTH: "The bandwidth of each direction of each link",
    "link_request": "The link is busy with each request, beside its bytes",
    "link_reply": "The same for each reply",
}

_MAX_BYTES = 64 << 10
_MAX_NAME = 48
_TIMES = {"ps": 1e-3, "ns": 1.0, "": 1.0, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6}
_RATES = {"Mb/s": 1e-3, "Gb/s": 1.0, "MB/s": 8e-3, "GB/s": 8.0}
_LIMITS = {"instruction": (0.01, 100.0), BANDWIDTH: (0.001, 100_000.0)}
_TIME_LIMITS = (0.0, 1e8)
_LINE = re.compile(r"(\w+)(?:\s*[=:]\s*|\s+)(.*)")
_VALUE = re.compile(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)\s*(\S*)")


@dataclass(frozen=True)
class MachineCosts:
    name: str
    costs: Mapping[str, float]
    text: str = ""  # of its file
    source: str = field(default="", compare=False)  # what --machine was given

    def kernel_words(self) -> dict[str, str | int]:
        """The kernel takes thousandths: picoseconds, and Mb/s."""
        return {"machine": self.name} | {
            "cost." + ("link_mbps" if key == BANDWIDTH else key): round(1000 * value)
            for key, value in self.costs.items()}


def limits_of(key: str) -> tuple[float, float]:
    return _LIMITS.get(key, _TIME_LIMITS)


def unit_of(key: str) -> str:
    return "Gb/s" if key == BANDWIDTH else "ns"


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*" + SUFFIX))}


def _value(key: str, text: str) -> float:
    units = _RATES if key == BANDWIDTH else _TIMES
    match = _VALUE.fullmatch(text)
    if not match or match[2] not in units:
        example = "100 Gb/s or 12.5 GB/s" if key == BANDWIDTH else "0.4 ns or 1.5 us"
        raise ValueError(f"{key} cannot be {text[:40]!r}; write it like {example}")
    value, (low, high) = float(match[1]) * units[match[2]], limits_of(key)
    if not low <= value <= high:
        raise ValueError(f"{key} must be from {low:g} to {high:.0f} {unit_of(key)}, not {text}")
    return value


def _entry(line: str, seen: Mapping[str, float]) -> tuple[str, float]:
    match = _LINE.fullmatch(line)
    if not match:
        raise ValueError(f"{line[:40]!r} is not a cost and its value, such as `invlpg 85 ns`")
    key = match[1].lower()
    if key not in MEANINGS:
        close = difflib.get_close_matches(key, MEANINGS, n=1)
        raise ValueError(f"there is no cost {key[:40]!r}; " + (
            f"did you mean {close[0]}?" if close else f"choose from {', '.join(MEANINGS)}"))
    if key in seen:
        raise ValueError(f"{key} is given twice")
    return key, _value(key, match[2])


def parse(text: str, name: str, source: str) -> MachineCosts:
    costs: dict[str, float] = {}
    lines = re.split(r"\r\n|\r|\n", text.rstrip())
    for number, line in enumerate(lines, 1):
        try:
            if content := line.partition("#")[0].strip():
                key, costs[key] = _entry(content, costs)
        except ValueError as error:
            raise UsageError(f"{source}:{number}: {error}") from None
    if missing := [key for key in MEANINGS if key not in costs]:
        raise UsageError(f"{source}:{len(lines)}: the file ends without {', '.join(missing)}; "
                         "`legoprof machine show legoos` prints a whole one")
    return MachineCosts(name, {key: costs[key] for key in MEANINGS}, text)


def name_for(path: Path) -> str:
    """Never that of another machine, and safe in a log's header."""
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", path.name)[:_MAX_NAME]
    return f"./{name}" if name in (*shipped(), "instructions") else name


def load(name_or_path: str) -> MachineCosts:
    import webencodings

    known = shipped()
    path = known.get(name_or_path, Path(name_or_path))
    if not path.is_file() and not path.is_fifo():
        raise UsageError(f"there is no machine {name_or_path!r}; give a file, or one of "
                         f"{', '.join(known)}")
    try:
        with path.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is no machine file: those have at most {_MAX_BYTES >> 10} KiB")
    return replace(parse(webencodings.decode(data, "utf-8")[0],
                         name_or_path if name_or_path in known else name_for(path), str(path)),
                   source=name_or_path)


def to_text(heading: Sequence[str], costs: Mapping[str, float], origins: Mapping[str, str]) -> str:
    """`origins` says of each cost where it comes from."""
    lines = [f"# {' '.join(line.split())}".rstrip() for line in heading]
    for key, meaning in MEANINGS.items():
        value = f"{costs[key]:.3f}".rstrip("0").rstrip(".")
        lines += ["", f"# {meaning}",
                  f"{key:<15} {value + ' ' + unit_of(key):<14} # {origins[key]}"]
    return "\n".join(lines) + "\n"
