"""The tables of `legoprof contention`, in the layout of `perf lock contention`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from legoprof.locks.model import NO_CALLER, TIME_UNITS, TYPES, Figures, Frame, LockLog, add_up
from legoprof.report import output

KEYS: dict[str, Callable[[Figures], int]] = {
    "contended": lambda wait: wait.number, "wait_total": lambda wait: wait.total,
    "wait_max": lambda wait: wait.most, "wait_min": lambda wait: wait.least,
    "avg_wait": lambda wait: wait.average}
_HEADINGS = {"contended": "contended", "wait_total": "total wait", "wait_max": "max wait",
             "wait_min": "min wait", "avg_wait": "avg wait"}


@dataclass(frozen=True)
class Row:
    wait: Figures
    label: str  # the type, the thread's id or the lock's address
    name: str
    stack: tuple[Frame, ...] = ()
    rpc_holds: int = 0
    cut: bool = False  # the kernel kept fewer frames than were asked for


@dataclass(frozen=True)
class Stacks:
    """Which frames tell two rows apart."""

    skip: int = 0
    depth: int = 1
    shown: bool = False


def _merge(rows: Iterable[Row]) -> list[Row]:
    groups: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.label, row.name, row.stack), []).append(row)
    return [Row(add_up(row.wait for row in group), group[0].label, group[0].name, group[0].stack,
                sum(row.rpc_holds for row in group), any(row.cut for row in group))
            for group in groups.values()]


def by_call_site(log: LockLog, owners: bool, types: Collection[str] = TYPES,
                 stacks: Stacks = Stacks()) -> list[Row]:
    """Each caller's own waits or, as an owner, those of others while it held the lock."""
    rows = []
    for trace, detail in log.detailed:
        if detail.type in types:
            stack = trace.callers[stacks.skip:stacks.skip + stacks.depth]
            rows.append(Row(detail.blocking if owners else detail.wait, detail.type,
                            stack[0].name if stack else NO_CALLER, stack, detail.rpc_holds,
                            detail.cut and len(stack) < stacks.depth))
    return [row for row in _merge(rows) if row.wait.number or (owners and row.rpc_holds)]


def by_thread(log: LockLog, types: Collection[str]) -> list[Row]:
    return _merge(Row(each.wait, each.id, each.name) for each in log.threads
                  if each.type in types and each.wait.number)


def by_lock(log: LockLog, types: Collection[str]) -> list[Row]:
    """An rwlock has one row, for its readers and its writers."""
    return _merge(Row(each.wait, each.id.removeprefix("0x"),
                      f"{each.name} ({each.type.partition(':')[0]})".strip())
                  for each in log.locks if each.type in types and each.wait.number)


def time_text(ns: int) -> str:
    """As the kernel prints it, to the last digit."""
    for name, size in TIME_UNITS.items():
        if ns >= size > 1:
            hundredths = (100 * ns + size // 2) // size
            return f"{hundredths // 100}.{hundredths % 100:02} {name:2}"
    return f"{ns} ns"


def columns(key: str) -> list[str]:
    return [name for name in KEYS if name != "wait_min" or name == key]


def as_text(rows: Sequence[Row], keys: Sequence[str], headings: tuple[str, str],
            stacks: Stacks, places: Mapping[Frame, str]) -> Iterator[str]:
    def place(frames: Sequence[Frame]) -> str:
        return f"  {places[frames[0]]}" if frames and frames[0] in places else ""

    width = max([10, *(len(row.label) for row in rows)])

    def line(cells: Sequence[str], label: str, name: str) -> str:
        times = "".join(f" {cell:>12}" for cell in cells[1:])
        return f"{cells[0]:>10}{times}   {label:>{width}}   {name}"

    yield line([_HEADINGS[key] for key in keys], *headings)
    yield ""
    for row in rows:
        cells = [str(row.wait.number), *(time_text(KEYS[key](row.wait)) for key in keys[1:])]
        yield (line(cells, row.label, row.name) + " [held across RPC]" * bool(row.rpc_holds)
               + place(row.stack))
        if stacks.shown:
            yield from (f"\t\t\t{frame.address:#018x}  {frame.name}{place([frame])}"
                        for frame in row.stack)
            yield from ["\t\t\t[cut]"] * row.cut


def as_fields(rows: Sequence[Row], keys: Sequence[str], headings: tuple[str, str], stacks: Stacks,
              separator: str, rpc_holds: bool) -> Iterator[str]:
    """Times are plain ns. A name that holds the separator is quoted as in CSV."""
    def cell(text: str) -> str:
        text = str(output.csv_cell(text))
        return '"' + text.replace('"', '""') + '"' if separator in text or '"' in text else text

    glue = f"{separator} "
    yield "# output: " + glue.join([*(_HEADINGS[key] for key in keys), *headings,
                                    *["rpc holds"] * rpc_holds, *["stacktrace"] * stacks.shown])
    for row in rows:
        stack = ":".join(f"{frame.address:#x} {frame.name}" for frame in row.stack)
        yield glue.join([*(str(KEYS[key](row.wait)) for key in keys), cell(row.label),
                         cell(row.name), *[str(row.rpc_holds)] * rpc_holds,
                         *[cell(stack)] * stacks.shown])
