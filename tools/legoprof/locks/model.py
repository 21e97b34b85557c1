"""What one printing of a lock log holds. Documentation/locks.md describes the fields."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

TYPES = ("spinlock", "mutex", "rwlock:R", "rwlock:W")
NO_CALLER = "[none]"
TIME_UNITS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Figures(NamedTuple):
    """Some values: how many, their total, the least and the most."""

    number: int = 0
    total: int = 0
    least: int = 0
    most: int = 0

    @property
    def average(self) -> int:
        return self.total // self.number if self.number else 0


def add_up(parts: Iterable[Figures]) -> Figures:
    # A part with no values has no least one. Nanos then leaves 2^32 - 1 there.
    parts = list(parts)
    return Figures(sum(part.number for part in parts), sum(part.total for part in parts),
                   min((part.least for part in parts
                        if part.number and part.least <= part.most), default=0),
                   max((part.most for part in parts), default=0))


class Frame(NamedTuple):
    address: int
    name: str  # function+0xoffset


@dataclass(slots=True)
class Detail:
    """What our kernel adds to a row of Nanos's format. Times are in ns."""

    type: str
    name: str  # empty for a lock that is in no variable
    several: bool  # the backtrace took other locks too
    lock_frames: int  # a bit for each frame of a lock, the scheduler or a marked wrapper
    rpc_holds: int
    wait: Figures
    blocking: Figures
    cut: bool = False  # the backtrace goes on beyond its frames


@dataclass(slots=True)
class Backtrace:
    address: int
    kind: str  # spin or mutex
    acquisitions: int
    tries: int
    sleeps: int
    spins: Figures  # one value for each contended acquisition
    hold: Figures  # in cycles
    frames: tuple[Frame, ...]
    detail: Detail | None = None

    @property
    def contended(self) -> int:
        return self.spins.number

    @property
    def cut(self) -> bool:
        return self.detail is not None and self.detail.cut

    @property
    def callers(self) -> tuple[Frame, ...]:
        """The frames from the code that asked for the lock outwards."""
        hidden = self.detail.lock_frames if self.detail else 0
        return tuple(frame for depth, frame in enumerate(self.frames) if not hidden >> depth & 1)


class Waiter(NamedTuple):
    """The waits for one lock, or of one thread."""

    id: str
    name: str
    type: str
    wait: Figures


@dataclass(slots=True)
class LockLog:
    backtraces: list[Backtrace] = field(default_factory=list)
    locks: list[Waiter] = field(default_factory=list)
    threads: list[Waiter] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    end: dict[str, str] = field(default_factory=dict)  # the end line's fields; a bare log has none

    @property
    def rows(self) -> int:
        return len(self.backtraces) + len(self.locks) + len(self.threads)

    @property
    def detailed(self) -> list[tuple[Backtrace, Detail]]:
        return [(trace, trace.detail) for trace in self.backtraces if trace.detail]
