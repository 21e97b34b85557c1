"""The result of a comparison. Side A is the base, and each change is from A to B."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from legoprof.exact.model import Profile
from legoprof.logs.model import Boot

DEFAULT_ALPHA = 0.02
DEFAULT_THRESHOLD = 0.03


class Verdict(Enum):
    """In the order in which rows are listed."""

    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    UNCLEAR = "unclear"  # neither a change nor the lack of one is shown
    TOO_FEW = "no verdict"  # too few boots, or a run that is not whole
    SAME = "same"  # any change is below the threshold
    NOT_JUDGED = "not judged"  # a count or a share: neither way is better


@dataclass(frozen=True)
class Settings:
    alpha: float = DEFAULT_ALPHA  # the chance of any false verdict in a whole comparison
    threshold: float | None = None  # a fraction; None: DEFAULT_THRESHOLD, or 0 for exact runs
    tables: Sequence[str] = ()  # shell patterns; none: all
    metrics: Sequence[str] = ()  # judge these instead of each table's typical times
    paired: bool = False  # boot i of A and boot i of B ran together, in random order


@dataclass(frozen=True)
class Sample:
    """One side of a row: a value for each boot that has the row."""

    values: Sequence[float]
    median: float
    interval: tuple[float, float] | None  # of the median, at 95%


@dataclass
class Line:
    node: str
    table: str
    case: str
    metric: str
    unit: str
    a: Sample
    b: Sample
    change: float | None  # a fraction of A; None if A is zero and B is not
    interval: tuple[float, float] | None  # of the change, at 95%
    oversubscribed: bool = False
    p: float | None = None  # corrected for the number of rows
    verdict: Verdict = Verdict.NOT_JUDGED
    worsening: float = 0.0  # the change, signed so that more is worse
    points: float | None = None  # for a share, how far it moved
    within_noise: bool = False  # a share whose samples cannot tell that it moved
    within_spread: bool = False  # seeded schedules move it as much


@dataclass
class Side:
    label: str
    boots: Sequence[Boot]
    only: list[tuple[str, str, str]] = field(default_factory=list)  # node, table, case
    schedules: Sequence[Boot] = ()  # a simulated boot again, with sim.seed


@dataclass
class Cause:
    """Some lines of source, and what they cost more in B."""

    function: str
    where: str  # the function, and what it is inlined in
    file: str
    line: int
    side: str  # whose source has that line: "B", or "A" if it is gone
    edited: bool
    passes: int  # how often B runs it, or else A
    each: list[float]  # a list of costs, for each pass
    total: list[float]


@dataclass
class Effect:
    """What moved in one benchmark or program."""

    name: str
    lines: list[Line] = field(default_factory=list)  # with a verdict, and moved
    cases: int = 0  # that are judged, if it is a benchmark
    counts: list[tuple[str, float, float]] = field(default_factory=list)  # name, in A, in B
    causes: list[Cause] = field(default_factory=list)
    operation: str = ""  # such as "a call"
    operations: int = 0


@dataclass
class Finding:
    effects: list[Effect]
    causes: list[Cause]


@dataclass
class Comparison:
    a: Side
    b: Side
    unit: str
    alpha: float
    threshold: float
    paired: bool
    exact: bool  # deterministic or simulated: every difference is real
    lines: list[Line] = field(default_factory=list)  # worst first
    experiment: dict[str, str] = field(default_factory=dict)  # what both sides ran, and on what
    differences: list[tuple[str, str, str]] = field(default_factory=list)  # setting, A's, B's
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # runs that are not whole: no row is judged
    vanished: list[tuple[str, str, str]] = field(default_factory=list)  # judged in A, not in B
    findings: list[Finding] | None = None  # None without exact profiles
    profiles: tuple[Profile, Profile] | None = None
    boots_needed: int = 1  # a side, for a verdict to be possible on any one row

    def having(self, verdict: Verdict) -> list[Line]:
        return [line for line in self.lines if line.verdict is verdict]

    @property
    def judged(self) -> list[Line]:
        return [line for line in self.lines if line.verdict is not Verdict.NOT_JUDGED]

    @property
    def has_verdicts(self) -> bool:
        return any(line.verdict is not Verdict.TOO_FEW for line in self.judged)
