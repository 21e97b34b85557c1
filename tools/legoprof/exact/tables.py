"""The exact profile as tables, which a report shows beside those of the log."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from legoprof.errors import RunError, UsageError
from legoprof.exact import costs, reader
from legoprof.exact.model import LINK, MACHINE, WAIT, WORK, Costs, Profile, busy, waiting
from legoprof.logs.model import COUNT, PERCENT, Boot, Problem, Row, Table
from legoprof.names import abbreviate

NAMES = ("exact_clock", "exact", "exact_lines", "exact_sleeps")
_WIDEST = 60
_COUNTS = ("calls", "sleeps")


def _table(profile: Profile, name: str, title: str, rows: Mapping[str, Mapping[str, float]],
           *notes: str) -> Table:
    """Times come in as ticks."""
    table = Table(name, f"{name}: {title}", unit=profile.unit, notes=list(notes), lost=0)
    for case, values in rows.items():
        table.units = table.units or {
            metric: COUNT if metric in _COUNTS else PERCENT if metric == "share" else profile.unit
            for metric in values}
        table.rows[case] = Row(case, {
            metric: profile.time(value) if table.units[metric] == profile.unit else value
            for metric, value in values.items()})
    return table


def _share(part: int, whole: int) -> float:
    return round(100 * part / whole, 2) if whole else 0


def _own(own: Costs) -> dict[str, float]:
    return {"machine": own[MACHINE], "wait": waiting(own), "link": own[LINK]}


def clock(profile: Profile) -> Table:
    every = profile.whole.total
    idle = sum(waiting(values[3:]) for number, values in profile.whole.stacks.items()
               if costs.is_idle(profile, number))
    parts = {"instructions": every[WORK], "machine": every[MACHINE], "link": every[LINK],
             "waiting": every[WAIT] - idle, "idle": idle}
    parts |= {"unaccounted": profile.clock - sum(parts.values()), "clock": profile.clock}
    return _table(profile, "exact_clock", "the time of all CPUs together",
                  {case: {"time": ticks, "share": _share(ticks, profile.clock)}
                   for case, ticks in parts.items()})


def functions(profile: Profile) -> Table:
    found = sorted(costs.by_function(profile, profile.whole).items(),
                   key=lambda item: (-busy(item[1].own), item[0].name))
    whole = sum(busy(each.own) for _, each in found)
    rows = {function.name: {"self": busy(each.own), "share": _share(busy(each.own), whole),
                            "inclusive": busy(each.inclusive), "calls": each.calls,
                            **_own(each.own), "inclusive_wait": waiting(each.inclusive)}
            for function, each in found}
    return _table(profile, "exact", "every function, over the whole boot", rows,
                  "self and inclusive leave waiting out. machine is part of self, link of wait.")


def _lines(profile: Profile) -> Table:
    found = sorted(costs.by_line(costs.by_instruction(profile, profile.whole)).items(),
                   key=lambda item: (-busy(item[1]), item[0]))
    whole = sum(busy(own) for _, own in found)
    return _table(profile, "exact_lines", "every line, with all the places that it is inlined in", {
        f"{place} {function}": {"self": busy(own), "share": _share(busy(own), whole), **_own(own)}
        for (place, function), own in found if busy(own) or waiting(own)})


def _sleeps(profile: Profile) -> Table:
    rows = {";".join(names): dict(zip(("sleeps", "asleep", "runnable"), values))
            for names, values in costs.sleeps(profile, profile.whole)}
    return _table(profile, "exact_sleeps", "where threads left their CPUs, programs first", rows,
                  "asleep lasts until the thread runs again; runnable follows a preemption.")


def attach(boot: Boot) -> None:
    """Add the tables to a boot whose run folder has an exact profile."""
    if not reader.exists(boot.source):
        return
    node = boot.node()
    try:
        profile = reader.load(boot.source)
        for make in (clock, functions, _lines, _sleeps):
            table = make(profile)
            node.printings[table.name] = [table]
    except (RunError, UsageError) as error:
        name = next(name for name in NAMES if name not in node.printings)
        problem = (error.problem if isinstance(error, reader.Damaged)
                   else Problem(boot.source, 1, str(error)))
        node.printings[name] = [Table(name, name, problems=[problem])]
        node.problems.append(problem)


def shortened(table: Table, rows: int) -> Table:
    """For a screen or a page, which has no room for thousands of rows, nor for long names."""
    if table.name not in (*NAMES, "pcache_objects", "pcache_lines", "pcache_phase_objects",
                          "pcache_phase_lines"):
        return table
    shown = list(islice(table.rows.values(), rows))
    short = abbreviate([row.case for row in shown], _WIDEST)
    cases = [case if short.count(case) == 1 else row.case for case, row in zip(short, shown)]
    more = len(table.rows) - len(shown)
    note = f"Not shown: {more} more rows. `report --table {table.name}` has them all."
    return replace(table, notes=[*table.notes, *[note] * bool(more)],
                   rows={case: replace(row, case=case) for case, row in zip(cases, shown)})
