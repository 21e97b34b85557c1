"""Small traces with known content, and the trace tool under ASan and UBSan to read them."""

import io

import harness
from legoprof.trace import synthetic
from traces import Legoprof

EVENTS = {
    "tick": "number:u", "marker": "text:t", "switch": "next:t previous_sleeps:u",
    "recording": "events:u", "point": "took:d name:s",
    **{f"lock_{step}": "lock:p caller:p type:u" for step in ("wait", "acquire", "release")},
    **{f"rpc_{step}": "id:u opcode:u node:u"
       for step in ("send", "receive", "handle", "reply", "return")},
    "pcache_miss": "address:x code:x write:u", "pcache_mapped": "address:x",
    **{f"pcache_{span}": "took:d address:x"
       for span in ("lock", "unmap", "evict", "written", "prefetch")}}
IDS = {"gap": synthetic.GAP, "gap_end": synthetic.GAP_END,
       **{name: number for number, name in enumerate(EVENTS, synthetic.FIRST_EVENT)}}
PAGE_READ, PAGE_WRITE = 9, 10
_SANITISERS = "-O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


def sanitised_legoprof(shared_folder, monkeypatch):
    def build(folder):
        harness.make(folder, "WERROR=1", f"TRACE_CFLAGS={_SANITISERS}", "trace-tool")
        return folder / "lego-trace"

    monkeypatch.setenv("LEGOPROF_TRACE_TOOL", str(harness.once(shared_folder, "trace tool", build)))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # it keeps its tables until it exits
    return Legoprof()


def record(ticks, name, first=0, second=0, third=0, thread=1):
    return ticks, IDS[name], 0, third, thread, first, second


def path_of(folder, node):
    return folder / (f"memory{node}.trace" if node else "processor.trace")


def save(folder, cpus, node=0, trips=(), lost=(), **settings):
    """A whole file from each CPU's records, in any order."""
    out = io.BytesIO()
    writer = synthetic.Writer(out, EVENTS, len(cpus), node, **settings)
    if trips:
        writer.trips(trips)
    for cpu, records in enumerate(cpus):
        records = sorted(records, key=lambda each: each[0])
        for start in range(0, len(records), 2048):
            writer.records(cpu, records[start:start + 2048])
    writer.end(lost)
    path_of(folder, node).write_bytes(out.getvalue())
    return path_of(folder, node)
