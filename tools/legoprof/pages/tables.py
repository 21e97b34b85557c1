"""What a recording adds to a run's tables: kinds of misses, objects and lines."""

from collections.abc import Iterator, Mapping

from legoprof.errors import RunError, UsageError
from legoprof.logs.model import COUNT, PERCENT, Boot, Problem, Row, Table
from legoprof.pages import culprits, recording, study
from legoprof.pages.predict import Predictor

NAMES = ("pcache_objects", "pcache_lines")
PHASE_NAMES = ("pcache_phases", "pcache_phase_objects", "pcache_phase_lines")
_MOST_PHASES = 64


def _ranking(name: str, title: str, found: Mapping[str, culprits.Named]) -> Table:
    total = sum(each.misses for each in found.values()) or 1
    return Table(name, f"{name}: {title}", units={"nr": COUNT, "share": PERCENT}, lost=0, rows={
        case: Row(case, {"nr": each.misses, "share": round(100 * each.misses / total, 2)})
        for case, each in found.items()})


def _by_phase(predictor: Predictor) -> Iterator[Table]:
    """Markers with one text are one phase."""
    phases = predictor.recording.phases
    if len(phases) > _MOST_PHASES:
        raise UsageError(f"the markers have over {_MOST_PHASES} different texts, which is the "
                         "limit for phases; leave numbers out of them")
    yield _ranking(PHASE_NAMES[0], "misses after each marker", {
        name: culprits.Named(sum(each.misses for each in sites))
        for name, (_, sites) in phases.items()})
    for which, title in enumerate(("data", "code")):
        yield _ranking(PHASE_NAMES[1 + which], f"misses by phase and {title}", {
            f"{name}: {case}": named for name, lists in phases.items()
            for case, named in culprits.ranked(predictor.folder, lists[which]).items()})


def _add(boot: Boot) -> None:
    predictor, node = Predictor.of(boot), boot.node()
    found = predictor.recording
    for name, title, listed in ((NAMES[0], "misses by the data that they fall on", found.objects),
                                (NAMES[1], "misses by the code that makes them", found.sites)):
        table = _ranking(name, title, culprits.ranked(predictor.folder, listed))
        table.unit = node.unit
        node.printings[name] = [table]
    counts = boot.table("pcache")
    if predictor.cache.policy in found.policies:
        for kind, count in zip(("cold", "capacity", "conflict"), study.causes(predictor)):
            counts.rows[f"misses_{kind}"] = Row(f"misses_{kind}", {"nr": count})
    for table in _by_phase(predictor) if found.phases else ():
        table.unit = node.unit
        node.printings[table.name] = [table]


def attach(boot: Boot) -> None:
    """For a boot whose run folder has page references."""
    node = boot.node()
    if not recording.exists(boot.source) or node.failure:
        return
    try:
        _add(boot)
    except (RunError, UsageError) as error:
        problem = Problem(boot.source, 1, str(error))
        name = PHASE_NAMES[0] if NAMES[1] in node.printings else NAMES[0]
        node.printings[name] = [Table(name, name, problems=[problem])]
        node.problems.append(problem)
