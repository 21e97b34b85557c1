"""Tells a new printing of a table from a copy: dmesg's replay, or a log that was saved twice."""

import math
from typing import NamedTuple

from legoprof.logs.model import NodeLog, Table


class Replay(NamedTuple):
    """The lines from `dmesg: begin` to `dmesg: end`."""

    stamp: float | None  # of the first of those


def repeats(copy: Table, original: Table) -> bool:
    """Whether `copy` says nothing that the whole table `original` does not."""
    if not original.whole or copy.unit != original.unit:
        return False
    if copy.whole:
        return copy.rows == original.rows and copy.lost == original.lost
    return all(case in original.rows and row.values.items() <= original.rows[case].values.items()
               for case, row in copy.rows.items())


def is_part_of(part: NodeLog, log: NodeLog) -> bool:
    """Whether both are one boot's dmesg, saved twice: it must not count as two boots."""
    return (part.header, part.costs) == (log.header, log.costs) and bool(part.printings) and all(
        len(part.printings[table.name]) <= len(log.printings.get(table.name, []))
        and any(repeats(table, old) for old in log.printings[table.name])
        for table in part.all_printings)


def was_seen(table: Table, log: NodeLog, replay: Replay | None, once_a_boot: bool) -> bool:
    """Equal numbers alone do not show a copy: a kernel may well print them again."""
    earlier = log.printings.get(table.name)
    if not earlier:
        return False
    newest = earlier[-1]
    if once_a_boot:
        may_be_copy = True
    elif table.stamp is None or newest.stamp is None:
        # Our kernel marks its replays. In LegoOS's log there is nothing else to go by.
        may_be_copy = replay is not None or "log format" not in log.header
    elif replay is None:
        may_be_copy = table.stamp <= newest.stamp
    elif table.stamp < newest.stamp and newest.whole:
        return True  # even if its first printing was damaged, or is no longer kept
    else:
        # A replay has its first stamps, unless a logger put its own, or it begins mid-table.
        may_be_copy = (table.stamp <= newest.stamp or not table.whole
                       or table.stamp >= (replay.stamp or math.inf))
    return may_be_copy and any(repeats(table, old) for old in reversed(earlier))
