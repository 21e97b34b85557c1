"""The trace tool's facts as sentences and rows, the same in the terminal and on a page."""

from collections.abc import Iterator

from legoprof.report import words
from legoprof.trace.tool import Facts

PARTS = {"entry": "fault entry", "lock": "lock wait", "eviction": "eviction and shootdown",
         "request": "request on the link", "queue": "queue", "handler": "handler",
         "reply": "reply on the link", "remote": "link and memory node", "prefetch": "prefetch",
         "mapping": "mapping"}
_FETCH = ("request", "queue", "handler", "reply")


def unit(facts: Facts) -> str:
    return str(facts["nodes"][0]["unit"] or "ns")


def seconds(ns: float) -> str:
    return f"{ns / 1e9:.9f}"


def _file_damage(node: Facts) -> Iterator[str]:
    path = node["path"]
    for start, end in node["damages"]:
        yield f"{path} is damaged from byte {start} to byte {end}, and goes on after that"
    if more := node["nr_damages"] - len(node["damages"]):
        yield f"{path} is damaged in {words.plural(more, 'more place')}"
    if not node["closed"] or node["readable_to"] < node["size"]:
        yield (f"{path} stops at byte {node['readable_to']} of {node['size']}, at "
               f"{seconds(node['last_time'])} s"
               + ", before the recording did" * (not node["closed"]))
    elif not node["nr_damages"]:
        for number, cpu in enumerate(node["cpus"]):
            if cpu["kept"] + cpu["lost"] != cpu["emitted"]:
                yield (f"{path} accounts for {cpu['kept'] + cpu['lost']} of the {cpu['emitted']} "
                       f"events that CPU {number} emitted")


def damage(facts: Facts) -> list[str]:
    """What is wrong with the files."""
    return [*(f"{path} is left out: its description of the events, at byte 0, is damaged"
              for path in facts["unreadable"]),
            *(line for node in facts["nodes"] for line in _file_damage(node))]


def warnings(facts: Facts) -> Iterator[str]:
    """What makes the events incomplete, or their order doubtful."""
    if facts["late"]:
        yield (f"{words.plural(facts['late'], 'event')} came after a later one had been released, "
               f"by up to {words.quantity(facts['latest_by'], unit(facts))}, so the order is "
               "wrong there; release by watermarks, or give a longer --flush-period")
    for node in facts["nodes"]:
        if dropped := sum(cpu["lost"] - cpu["overwritten"] for cpu in node["cpus"]):
            yield (f"node {node['node']} lost {words.plural(dropped, 'event')} to full rings; "
                   "select fewer events, or raise trace.ring_size")
        if node["node"] and not node["clock"] and len(facts["nodes"]) > 1:
            yield (f"node {node['node']} keeps its own clock: no round trip from the processor "
                   "was recorded, so its times cannot be set beside another node's")
        if node["clock"] and node["clock"]["violation"]:
            yield (f"the clock of node {node['node']} was not steady: some effects come before "
                   f"their causes, by up to {node['clock']['violation']:.0f} ns, and its error "
                   "bound does not hold; record for a shorter time")


def clocks(facts: Facts) -> Iterator[str]:
    for node in facts["nodes"]:
        if clock := node["clock"]:
            yield (f"Clock of node {node['node']}: offset {clock['offset']:+.0f} ns at "
                   f"{seconds(clock['at'])} s, drift {clock['drift_ppm']:+.3f} ppm "
                   f"(+-{clock['drift_error_ppm']:.3f}), error bound {clock['error']:.0f} ns, "
                   f"from {clock['messages']} messages.")
            if clock["bent"]:
                yield (f"The clocks of nodes 0 and {node['node']} wandered apart, so the fit "
                       "follows the messages; its error is least where they are dense.")


def totals(facts: Facts) -> str:
    lost = sum(cpu["lost"] for node in facts["nodes"] for cpu in node["cpus"])
    return (f"The trace has {words.plural(facts['events'], 'event')}; {lost} lost, "
            f"{facts['late']} out of order."
            + " The unit is instructions: one ns is one instruction." * (unit(facts) != "ns"))


def account_rows(facts: Facts) -> list[list[str]]:
    """Without the end of a file, what the kernel emitted is not known."""
    return [["node", "cpu", "emitted", "kept", "lost", "overwritten"],
            *([str(node["node"]), str(number), str(cpu["emitted"]) if node["closed"] else "-",
               str(cpu["kept"]), str(cpu["lost"]), str(cpu["overwritten"])]
              for node in facts["nodes"] for number, cpu in enumerate(node["cpus"]))]


def miss_columns(misses: Facts) -> dict[str, Facts]:
    return {**{name: misses[name] for name in ("p50", "p99", "mean")},
            **{f"slowest {rank}": miss for rank, miss in enumerate(misses["slowest"], 1)}}


def parts_shown(misses: Facts) -> list[str]:
    mean = misses["mean"]["parts"]
    hidden = {*(_FETCH if mean["remote"] else ["remote"]), *["prefetch"] * (not mean["prefetch"])}
    return [part for part in PARTS if part not in hidden]


def miss_rows(facts: Facts) -> list[list[str]]:
    columns = miss_columns(facts["misses"])

    def row(name: str, values: Iterator[float]) -> list[str]:
        return [name, *(f"{value:.0f}" for value in values)]

    return [[f"part ({unit(facts)})", *columns],
            *(row(PARTS[part], (column["parts"][part] for column in columns.values()))
              for part in parts_shown(facts["misses"])),
            row("whole miss", (column["whole"] for column in columns.values())),
            row("misses averaged", (column["count"] for column in columns.values()))]


def slowest_rows(misses: Facts) -> list[list[str]]:
    return [["miss", "from(s)", "to(s)", "cpu", "thread", "address", "code", "node", "rpc id"],
            *([f"slowest {rank}", seconds(miss["start"]), seconds(miss["start"] + miss["whole"]),
               str(miss["cpu"]), str(miss["thread"]), hex(miss["address"]), hex(miss["code"]),
               str(miss["memory_node"]), str(miss["rpc_id"])]
              for rank, miss in enumerate(misses["slowest"], 1))]


def miss_notes(facts: Facts) -> Iterator[str]:
    misses = facts["misses"]
    yield "p50 and p99 are means of the misses within 1.6% of that percentile, so the parts add up."
    yield (f"Left out: {misses['local']} misses that fetched nothing, {misses['incomplete']} with "
           f"a gap or an end of the recording in them, and {misses['without_memory_node']} that "
           "lack their memory node's events.")
    if misses["mean"]["parts"]["remote"]:
        yield "No memory node's RPC events are in the trace, so the fetch is one part."
    elif errors := [node["clock"]["error"] for node in facts["nodes"] if node["clock"]]:
        yield (f"Up to {max(errors):.0f} ns may belong to the request rather than the reply, or "
               "the reverse. Their sum does not depend on the offset between the clocks.")


def sorted_locks(facts: Facts) -> list[Facts]:
    return sorted(facts["locks"], key=lambda lock: (-lock["waits"]["total"], -lock["acquisitions"],
                                                    lock["node"], lock["address"]))


def lock_rows(locks: list[Facts]) -> list[list[str]]:
    return [["lock", "node", "type", "acquired", "waits", "wait_total", "wait_max", "holds",
             "hold_total", "hold_max", "handovers", "handover_total", "broken"],
            *([str(value) for value in (
                lock["name"], lock["node"], lock["type"], lock["acquisitions"],
                *lock["waits"].values(), *lock["holds"].values(), lock["handovers"]["count"],
                lock["handovers"]["total"], lock["broken"])] for lock in locks)]
