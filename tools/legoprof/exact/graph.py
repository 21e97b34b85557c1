"""The whole calls that an exact profile keeps: as ftrace's function_graph, and for Perfetto."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from legoprof.errors import UsageError
from legoprof.exact.model import Profile, Thread
from legoprof.logs.model import NS
from legoprof.names import IN_KERNEL
from legoprof.nodes import name_of
from legoprof.report import words
from legoprof.source import lines
from legoprof.source.lines import Chain

MAX_SLOWEST = 10  # as in tools/exact/spans.h, which also has the kinds of span
_CALL, _RPC, _SERVICE = "c", "r", "h"
_NAMES = {"m": "the machine's cost", "w": "waits", "s": "asleep", "u": "runnable, but off its CPU",
          _RPC: "RPC to {node}", ">": "request on the link, {value} bytes",
          "q": "request waits for a worker", _SERVICE: "{node} serves it",
          "<": "reply on the link, {value} bytes"}
_DEEPEST_INDENT = 40


@dataclass
class Span:
    kind: str
    name: str
    value: int
    start: int  # from the start of the whole call
    ticks: int
    site: int  # a block; 0 if there is none
    thinned: bool  # short callees are left out
    children: list["Span"] = field(default_factory=list)


@dataclass
class Call:
    title: str
    thread: Thread
    began: int
    span: Span


def _spans(profile: Profile, texts: Sequence[str]) -> Span:
    """Each follows those inside it."""
    open_spans: list[tuple[int, Span]] = []
    for text in texts:
        value, depth, start, ticks, site, thinned = map(int, text[1:].split(","))
        name = (profile.functions[value].name if text[0] == _CALL else
                _NAMES[text[0]].format(value=value, node=f"memory{value}"))
        span = Span(text[0], name, value, start, ticks, site, bool(thinned))
        if site and site not in profile.blocks:
            raise ValueError
        while open_spans and open_spans[-1][0] > depth:
            span.children.append(open_spans.pop()[1])
        span.children.reverse()
        span.children.sort(key=lambda child: child.start)
        open_spans.append((depth, span))
    (_, whole), = open_spans
    return whole


def calls_of(profile: Profile, number: int, slowest: int) -> list[Call]:
    """A typical call, and then the slowest. No call is there twice."""
    found: list[Call] = []
    try:
        for rank, text in enumerate(profile.calls[number][:1 + slowest]):
            _, count, root, began, *spans = text.split()
            title = ("its only call" if count == "1" else f"a typical call of {count}" if not rank
                     else "the slowest call" if rank == 1 else f"the slowest call but {rank - 1}")
            call = Call(title, profile.stacks[int(root)].thread, int(began), _spans(profile, spans))
            if twin := next((each for each in found if each.span == call.span), None):
                twin.title += f", and as {title}" * (rank == 1 and count != "1")
            else:
                found.append(call)
    except (ValueError, KeyError):
        raise UsageError(f"{profile.folder}: the calls of {profile.functions[number].name} are "
                         "damaged in processor.exact") from None
    return found


def _walk(whole: Span, node: int) -> Iterator[tuple[Span, int, str, bool]]:
    """Each span with its depth and its node; one with children comes again, at its end."""
    todo = [(whole, 0, name_of(node), False)]
    while todo:
        span, depth, where, closes = todo.pop()
        if not closes and span.kind in (_RPC, _SERVICE):
            where = name_of(span.value) if span.kind == _SERVICE else "link"
        yield span, depth, where, closes
        if span.children and not closes:
            todo.append((span, depth, where, True))
            todo += [(child, depth + 1, where, False) for child in reversed(span.children)]


def _sites(profile: Profile, calls: Sequence[Call]) -> dict[int, Chain]:
    blocks = {span.site: profile.blocks[span.site]
              for call in calls for span, *_ in _walk(call.span, 0) if span.site}
    found = {}
    for number, owner in profile.objects.items():
        ours = {site: block.addresses[-1] for site, block in blocks.items()
                if block.function.object == number}
        if ours:
            chains = lines.look_up(lines.binary(profile.folder, owner.path), ours.values(),
                                   owner.bias)
            found.update({site: chains[address] for site, address in ours.items()})
    return found


def _place(chain: Chain | None) -> str:
    """Inlined code has no span, so its name stands here."""
    if not chain or not chain[0].file:
        return ""
    chain = lines.outside_headers(chain)
    return str(chain[0]) + f" in {chain[0].function}" * (len(chain) > 1)


def as_text(profile: Profile, calls: Sequence[Call]) -> Iterator[str]:
    sites = _sites(profile, calls)
    unit = "ns" if profile.unit == NS else "instr"

    def time(ticks: int) -> str:
        return f"{profile.time(ticks):.{int(profile.unit == NS)}f}"

    for call in calls:
        rows = [(f"at ({unit})", f"took ({unit})", "node", "function calls", "from")]
        for span, depth, where, closes in _walk(call.span, call.thread.node):
            name = span.name.removesuffix(IN_KERNEL)
            name = f"[{name}]" if span.kind != _CALL else name + "()" * ("(" not in name)
            text = "}" if closes else f"{name} {{" if span.children else \
                name + ";" * (span.kind == _CALL)
            text += " /* short calls left out */" * (span.thinned and not closes)
            rows.append((time(span.start + span.ticks * closes), "" if closes else time(span.ticks),
                         where, "  " * min(depth, _DEEPEST_INDENT) + text,
                         "" if closes else _place(sites.get(span.site))))
        widths = [min(max(map(len, column)), 60) for column in zip(*rows)]
        yield ""
        yield (f"{call.span.name}: {call.title}, "
               f"{words.quantity(profile.time(call.span.ticks), profile.unit)}, "
               f"in the thread {call.thread.name}")
        for at, took, where, text, place in rows:
            yield (f"{at:>{widths[0]}}  {took:>{widths[1]}}  {where:{widths[2]}} | "
                   f"{text:{widths[3]}}  {place}").rstrip()


def as_trace_events(profile: Profile, calls: Sequence[Call], notices: Sequence[str]) -> str:
    """A process for each call, from time 0. Each RPC has a track, since it overlaps its caller."""
    sites = _sites(profile, calls)
    events: list[dict[str, object]] = []

    def name_track(what: str, pid: int, tid: int, name: str) -> None:
        events.append({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})

    for pid, call in enumerate(calls, 1):
        first = last = pid * 1000
        name_track("process_name", pid, first, f"{call.span.name}: {call.title}")
        name_track("thread_name", pid, first, f"{call.thread.name} on {name_of(call.thread.node)}")
        tid, rpc_depth = first, 0
        for span, depth, _, closes in _walk(call.span, call.thread.node):
            if closes:
                continue
            tid = first if depth <= rpc_depth else tid
            if span.kind == _RPC:
                tid = last = last + 1
                rpc_depth = depth
                name_track("thread_name", pid, tid, span.name)
            # Whole nanoseconds are Perfetto's unit, and ends that round apart would not nest.
            start, end = (round(profile.time(ticks)) for ticks in (span.start,
                                                                   span.start + span.ticks))
            events.append({"ph": "X", "name": span.name, "pid": pid, "tid": tid,
                           "ts": start / 1000, "dur": (end - start) / 1000,
                           "args": {"from": _place(sites.get(span.site))}})
    return json.dumps({"displayTimeUnit": "ns", "otherData": {"notice": " ".join(notices)},
                       "traceEvents": events}) + "\n"
