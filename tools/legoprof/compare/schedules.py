"""Any edit moves timers, and changes how threads interleave. Seeded boots measure how much."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from legoprof.compare import lineup
from legoprof.compare.model import Comparison, Settings
from legoprof.logs import Boot, read_boots

FOLDER = "schedules"  # in a run folder
SEEDS = (1, 2, 3)
# Four values span about two standard deviations, and a comparison has hundreds of rows.
_RANGES = 2


def of(boots: Sequence[Boot]) -> list[Boot]:
    folder = Path(boots[0].source, FOLDER)
    is_one_simulated_run = len(boots) == 1 and boots[0].exact and folder.is_dir()
    return read_boots(folder, keep_failed=True) if is_one_simulated_run else []


def stands_out(a: Sequence[float], b: Sequence[float]) -> bool:
    """Each side has its own value first, and then those of its schedules."""
    spread = max(max(a) - min(a), max(b) - min(b))
    moved = median(b) - median(a)
    return abs(moved) > _RANGES * spread and moved * (b[0] - a[0]) > 0


def mark_rows(comparison: Comparison, settings: Settings) -> None:
    a, b = ([*side.boots, *side.schedules] for side in (comparison.a, comparison.b))
    if not comparison.a.schedules or not comparison.b.schedules:
        return
    found = lineup.line_up([*a, *b], settings)
    for line in comparison.lines:
        series = found.get((line.node, line.table, line.case, line.metric, line.unit))
        if series and line.a.median != line.b.median:
            in_a, in_b = ([value for value in part if value is not None]
                          for part in (series.values[:len(a)], series.values[len(a):]))
            line.within_spread = not (in_a and in_b and stands_out(in_a, in_b))
