"""Gathers the rows that moved, and the exact profiles' causes, into a few findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from legoprof.compare import causes, lineup, parts, schedules
from legoprof.compare.edits import Edits
from legoprof.compare.model import Cause, Comparison, Effect, Finding, Line, Settings, Verdict
from legoprof.errors import UsageError
from legoprof.exact import costs, reader
from legoprof.exact.model import FAULTS, RPCS, Costs, Phase, Profile, busy, merge
from legoprof.logs.model import NodeLog
from legoprof.source.lines import Chain
from legoprof.source.texts import Texts

MOVED = (Verdict.REGRESSION, Verdict.IMPROVEMENT)
_NOTHING = Phase("")


def phases_by_name(profile: Profile, node: NodeLog) -> dict[str, Phase]:
    """A benchmark by its name, a program by its command, and the rest as the boot."""
    programs = iter(parts.labels(node)[1:])
    groups: dict[str, list[Phase]] = {}
    for phase in profile.phases:
        name = next(programs, phase.name) if phase.name.startswith("/") else phase.name
        groups.setdefault(name or parts.BEFORE_PROGRAMS, []).append(phase)
    return {name: merge(group, name) for name, group in groups.items()}


def _owner(line: Line, node: NodeLog, names: Sequence[str]) -> str:
    benchmark = line.table.partition("_")[0]
    return benchmark if benchmark in names else parts.split(node, line.case)[0]


class _Explainer:
    def __init__(self, comparison: Comparison, profiles: tuple[Profile, Profile]) -> None:
        self.sides = comparison.a, comparison.b
        self.profiles = profiles
        self.edits = Edits(*(Texts(profile.folder) for profile in profiles))
        self.phases = [phases_by_name(profile, side.boots[0].node())
                       for profile, side in zip(profiles, self.sides)]
        self._places: list[dict[tuple[int, int], Chain]] = [{}, {}]
        self._scheduled = cache(self._read_schedules)

    def _read_schedules(self, side: int) -> list[dict[str, Phase]]:
        return [phases_by_name(reader.load(boot.source), boot.node())
                for boot in self.sides[side].schedules if reader.exists(boot.source)]

    def _totals(self, side: int, name: str) -> list[Costs]:
        """Of the boot itself, and then of its schedules."""
        return [each.get(name, _NOTHING).total
                for each in (self.phases[side], *self._scheduled(side))]

    def explain(self, effect: Effect) -> None:
        in_a, in_b = (each.get(effect.name, _NOTHING) for each in self.phases)
        a, b = (costs.by_instruction(profile, phase, known) for profile, phase, known
                in zip(self.profiles, (in_a, in_b), self._places))
        before, after = self._totals(0, effect.name), self._totals(1, effect.name)
        effect.counts += [
            (f"{noun}s", before[0][cost], after[0][cost]) for cost, noun in causes.COUNTS.items()
            if schedules.stands_out(*([each[cost] for each in side] for side in (before, after)))]
        edited = causes.edited_places((a, b), self.edits)
        effect.causes = causes.edited_lines(a, b, edited)
        change = busy(after[0]) - busy(before[0])
        explained = sum(busy(cause.total) for cause in effect.causes)
        has_moved = (effect.lines or effect.counts) and schedules.stands_out(
            *([busy(each) for each in side] for side in (before, after)))
        if has_moved and explained / change < 0.5:
            effect.causes += causes.other_lines(a, b, self.edits, edited, change)
        if effect.name == "rpc":
            effect.operation, effect.operations = "a call", after[0][RPCS]
        elif effect.name in parts.labels(self.sides[1].boots[0].node())[1:]:
            effect.operation, effect.operations = "a fault", after[0][FAULTS]


def _effects(comparison: Comparison, names: Sequence[str], settings: Settings) -> Iterator[Effect]:
    node = comparison.b.boots[0].node()
    owned: dict[str, list[Line]] = {name: [] for name in names}
    for line in comparison.lines:
        owned.setdefault(_owner(line, node, names), []).append(line)
    for name, lines in owned.items():
        if settings.tables and not lines:
            continue
        misses = [line for line in lines if (line.table, line.metric) == ("summary", "nr")
                  and parts.split(node, line.case)[1] == "misses"]
        yield Effect(name, [line for line in lines if line.verdict in MOVED],
                     len({(line.table, line.case) for line in lines
                          if line.verdict is not Verdict.NOT_JUDGED
                          and lineup.is_chosen(line.table, [name, f"{name}_*"])}),
                     [("misses", line.a.median, line.b.median) for line in misses
                      if line.change != 0 and not line.within_spread])


def _key(cause: Cause) -> tuple[str, str, int]:
    return cause.side, cause.file or cause.function, cause.line


def _merged(found: Sequence[Cause]) -> list[Cause]:
    """Each place once, edits first. Its cost for a pass is that where it costs most."""
    merged: dict[tuple[str, str, int], Cause] = {}
    for cause in sorted(found, key=lambda cause: -abs(causes.weight(cause))):
        if first := merged.get(_key(cause)):
            cause = replace(first, passes=first.passes + cause.passes,
                            total=[a + b for a, b in zip(first.total, cause.total)])
        merged[_key(cause)] = cause
    return sorted(merged.values(), key=lambda cause: (not cause.edited, -abs(causes.weight(cause))))


def _rank(finding: Finding) -> tuple[bool, bool, float]:
    """What is explained by an edit, then what got slower, then by cost."""
    slower = any(line.verdict is Verdict.REGRESSION
                 for effect in finding.effects for line in effect.lines)
    return (not any(cause.edited for cause in finding.causes), not slower,
            -sum(abs(causes.weight(cause)) for cause in finding.causes))


def _grouped(effects: Sequence[Effect]) -> list[Finding]:
    """By their leading cause. What has none of its own was moved by what came before it."""
    groups: dict[object, list[Effect]] = {}
    for effect in effects:
        if effect.causes:
            groups.setdefault(_key(effect.causes[0]), []).append(effect)
    found = sorted((Finding(group, _merged([cause for effect in group for cause in effect.causes]))
                    for group in groups.values()), key=_rank)
    if rest := [effect for effect in effects
                if not effect.causes and (effect.lines or effect.counts)]:
        found = found or [Finding([], [])]
        found[0].effects += rest
    return found


def explain(comparison: Comparison, settings: Settings) -> None:
    """Fill in the findings, if each side is one whole boot with an exact profile."""
    sides = comparison.a, comparison.b
    if comparison.failures or not all(reader.exists(side.boots[0].source) for side in sides):
        return
    try:
        profiles = reader.load(sides[0].boots[0].source), reader.load(sides[1].boots[0].source)
        explainer = _Explainer(comparison, profiles)
        names = list({**explainer.phases[1], **explainer.phases[0]})
        effects = sorted(_effects(comparison, names, settings),
                         key=lambda effect: effect.name == parts.BEFORE_PROGRAMS)
        for effect in effects:
            explainer.explain(effect)
    except UsageError as error:
        comparison.warnings.append(f"no causes are named: {error}")
        return
    comparison.profiles, comparison.findings = profiles, _grouped(effects)
