"""The listing of `legoprof lockstat`: each lock's totals, then its backtraces with their shares."""

from collections.abc import Iterator, Sequence

from legoprof.locks.model import Backtrace, LockLog, add_up

# Each sort key, and the total of which a backtrace's percentage is a share under it.
SHARE_OF = {"acq": "acq", "cont": "cont",
            **dict.fromkeys(("spins", "spins_avg", "spins_min", "spins_max"), "spins"),
            **dict.fromkeys(("hold_time", "hold_avg", "hold_min", "hold_max"), "hold_time"),
            "sleeps": "sleeps", "tries": "tries"}
_COLUMNS = ("acq", "cont", "spins", "spins_min", "spins_avg", "spins_max", "hold_time", "hold_min",
            "hold_avg", "hold_max", "sleeps", "tries")


def totals(traces: Sequence[Backtrace]) -> dict[str, float]:
    """The value of each key."""
    spins, hold = add_up(t.spins for t in traces), add_up(t.hold for t in traces)
    return {"acq": sum(t.acquisitions for t in traces), "cont": spins.number,
            "spins": spins.total, "spins_min": spins.least, "spins_max": spins.most,
            "spins_avg": spins.total / spins.number if spins.number else 0,
            "hold_time": hold.total, "hold_min": hold.least, "hold_max": hold.most,
            "hold_avg": hold.total / hold.number if hold.number else 0,
            "sleeps": sum(t.sleeps for t in traces), "tries": sum(t.tries for t in traces)}


def _name(traces: Sequence[Backtrace]) -> str:
    details = [trace.detail for trace in traces if trace.detail]
    name = details[0].name if details else ""
    return (name + " (and others)" * any(detail.several for detail in details)).strip()


def _shares(traces: Sequence[Backtrace], key: str, whole: float) -> Iterator[str]:
    for values, trace in sorted(((totals([trace]), trace) for trace in traces),
                                key=lambda pair: -pair[0][key]):
        percent = int(100 * values[SHARE_OF[key]] / whole + 0.5) if whole else 0
        frames = " ".join(f"[{frame.address:#x}]" if frame.name.startswith("+")
                          else f"[{frame.name}]" for frame in trace.frames)
        yield f"  {percent:3}% {frames}".rstrip() + " [cut]" * trace.cut


def lacks_uncontended_locks(log: LockLog) -> bool:
    """A bare log does not say which rows were chosen, but a whole one has such locks."""
    contended = {trace.address for trace in log.backtraces if trace.contended}
    return not log.end and all(trace.address in contended for trace in log.backtraces)


def listing(log: LockLog, key: str) -> Iterator[str]:
    groups: dict[tuple[int, str], list[Backtrace]] = {}
    for trace in log.backtraces:
        groups.setdefault((trace.address, trace.kind), []).append(trace)
    locks = sorted(((totals(traces), traces) for traces in groups.values()),
                   key=lambda pair: -pair[0][key])
    widths = [max([len(column), *(len(str(int(values[column]))) for values, _ in locks)])
              for column in _COLUMNS]

    def line(address: str, kind: str, cells: Sequence[object], name: str) -> str:
        numbers = " ".join(f"{cell:>{width}}" for cell, width in zip(cells, widths))
        return f"{address:18} {kind:5} {numbers}  {name}".rstrip()

    yield line("lock", "type", _COLUMNS, "name" if log.detailed else "")
    for values, traces in locks:
        yield line(f"{traces[0].address:#018x}", traces[0].kind,
                   [int(values[column]) for column in _COLUMNS], _name(traces))
        yield from _shares(traces, key, values[SHARE_OF[key]])
        yield ""
