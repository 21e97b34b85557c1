"""Tracing on the real kernel: nothing is lost unmarked, and planted delays are found."""

import io
import re
from collections import Counter, defaultdict

import pytest
from legoprof.logs import read_run
from legoprof.trace import synthetic
from traces import Legoprof, check_causes_come_first, read_perfetto

MARKER = "a marker that takes <three> pieces, or \"so\""
PLANTED = 20_000
PLANTS = {"nothing": ("sleep 0", "sleep 0"),
          "reply": (f"echo link delay {PLANTED} > /prof/kpctl", "echo link delay 0 > /prof/kpctl"),
          **{part: (f"set inject.{name}_ns={PLANTED}", f"set inject.{name}_ns=0")
             for part, name in (("handler", "rpc_handler"), ("lock", "pcache_lock"))}}


def script(*commands):
    """Words for `legoprof run`. A command that starts with `:` goes to /prof/kpctl."""
    return [word for command in commands for word in
            ("-c", f"echo {command[1:]} > /prof/kpctl" if command[0] == ":" else command)]


def mark(text):
    return f"echo '{text}' > /prof/kpoprofile"


@pytest.fixture
def legoprof(shared_folder):
    return Legoprof(XDG_CACHE_HOME=shared_folder / "cache")


@pytest.fixture
def cluster(boot, default_image):
    """Three machines, with every event. The rings hold all of it, however slow the drain is."""
    return boot("--no-bench", "--cpus", 2, "--memory-nodes", 2, "--memory-cpus", 1,
                "--pcache", "512K", "--append", "trace.ring_size=16M",
                "--file", default_image.parent / "usr/scan",
                *script(":trace all on", ":lockstat on", ":opstart", mark(MARKER), "load mixed 60",
                        "run /scan 768K 1 write", ":opstop", "cat /prof/lockstat"))


def test_every_kind_of_event_is_kept_and_in_order(cluster, legoprof):
    events, logs = legoprof.events(cluster.out), read_run(cluster.out)
    assert {event.name for event in events} >= {
        "lock_acquire", "lock_release", "rpc_send", "rpc_receive", "rpc_handle", "rpc_reply",
        "rpc_return", "pcache_miss", "pcache_unmap", "pcache_evict", "pcache_written",
        "pcache_mapped", "tlb_shootdown", "tlb_flush", "switch", "point", "marker"}
    assert [event.time for event in events] == sorted(event.time for event in events)
    assert [event.values["text"] for event in events if event.name == "marker"] == [MARKER]
    assert any(event.values.get("name") == "pcache_fill" for event in events)
    nodes = legoprof.facts(cluster.out, "--summary")["nodes"]
    for node, name in zip(nodes, logs.nodes, strict=True):
        for number, cpu in enumerate(node["cpus"]):
            assert cpu == logs.table("trace", name).rows[f"cpu{number}"].values
            assert cpu["kept"] == cpu["emitted"] > 0


def test_no_effect_comes_before_its_cause(cluster, legoprof):
    events = legoprof.events(cluster.out, "--event=rpc")
    assert check_causes_come_first(events) == sum(e.name == "rpc_send" for e in events) > 300


def test_the_drift_of_steady_clocks_is_found(boot, legoprof):
    """One CPU a node: QEMU puts a machine's clock forward when two of its CPUs disagree."""
    run = boot("--no-bench", "--cpus", 1, "--memory-nodes", 2, "--memory-cpus", 1,
               "--pcache", "512K", "--trace", "rpc", "--", "scan", "768K", "1", "write")
    processor, first, second = legoprof.facts(run.out, "--summary")["nodes"]
    for node in (first, second):
        # All guests count the host's TSC, so the only drift is that of their calibrations.
        true_ppm = (processor["khz"] / node["khz"] - 1) * 1e6
        assert abs(node["clock"]["drift_ppm"] - true_ppm) <= node["clock"]["drift_error_ppm"]


def both_accounts_of_locks(legoprof, run):
    """The trace's totals for each lock of `load mixed`, and the lock profiler's."""
    profiled = defaultdict(Counter)
    for acquired, waits, held, name, waited in re.findall(
            r"\] 0x\w{16} \w+ (\d+) (\d+) (?:\d+ ){4}(\d+) .*\n"
            r".* name=(load_\w+) .* wait=\d+/(\d+)/",
            run.log.partition("lego> cat /prof/lockstat")[2].partition("End of lockstat")[0]):
        profiled[name].update(acquired=int(acquired), waits=int(waits), held=int(held),
                              waited=int(waited))
    locks = legoprof.facts(run.out, "--locks")["locks"]
    assert len(profiled) == 3 and sum(lock["broken"] for lock in locks) == 0
    return [(lock, profiled[lock["name"]]) for lock in locks if lock["name"] in profiled]


def test_locks_agree_with_the_lock_profiler(cluster, boot, legoprof):
    for traced, profiled in both_accounts_of_locks(legoprof, cluster):
        assert traced["acquisitions"] == traced["holds"]["count"] == profiled["acquired"]
        assert traced["waits"]["count"] == profiled["waits"]
    # Each reads the clock itself, so times are compared where the host cannot come between.
    run = boot("--no-bench", "--deterministic", "--cpus", 3, "--trace", "lock",
               *script(":lockstat on", "load mixed 60", "cat /prof/lockstat"))
    pairs = both_accounts_of_locks(legoprof, run)
    for traced, profiled in pairs:
        assert traced["holds"]["total"] == pytest.approx(profiled["held"], rel=0.05)
        # The lock profiler's work on a wait, over 400 instructions, must not be part of it.
        assert abs(traced["waits"]["total"] - profiled["waited"]) <= 100 * profiled["waits"]
    assert sum(profiled["waits"] for _, profiled in pairs) > 0


def test_perfetto_has_tracks_and_arrows_and_the_page_has_the_parts(cluster, legoprof, tmp_path):
    legoprof("export", cluster.out, "--format=perfetto", "-o", tmp_path / "trace.json")
    tracks, slices, arrows = read_perfetto(tmp_path / "trace.json")
    assert tracks >= {("processor", "CPU 0"), ("processor", "CPU 1"), ("memory1", "CPU 0"),
                      ("memory2", "CPU 0")}
    calls = sum(each["name"] == "rpc_send" for each in slices)
    assert Counter((name, tail["track"][0] == "processor", head["track"][0] == "processor")
                   for name, tail, head in arrows) == {("request", True, False): calls,
                                                       ("reply", False, True): calls}
    misses = legoprof.facts(cluster.out, "--misses")["misses"]
    assert misses["remote"] == read_run(cluster.out).value("summary", "remote_misses", "nr")
    page = legoprof("report", cluster.out, "--format=html").stdout
    assert "Remote misses, part by part" in page and "request on the link" in page
    assert f"<td>{misses['p99']['whole']:,.0f}</td>" in page


@pytest.fixture
def planted(boot, default_image):
    """One deterministic boot: the same scan under each planted delay, with a marker before it."""
    return boot("--no-bench", "--deterministic", "--cpus", 2, "--pcache", "512K",
                "--trace", "pcache,rpc,marker", "--file", default_image.parent / "usr/scan",
                *script(*(command for part, (plant, remove) in PLANTS.items() for command in
                          (plant, mark(part), "run /scan 1M 3 cold", remove)),
                        mark("dirty"), "run /scan 1M 3 write",
                        mark("dirty reply"), PLANTS["reply"][0], "run /scan 1M 3 write",
                        PLANTS["reply"][1], mark("prefetch"), "set pcache.prefetch=2",
                        ":point all reset", "run /scan 1M 3 write", mark("end")))


def misses_by_marker(legoprof, run):
    markers = legoprof.events(run.out, "--event=marker")
    return {start.values["text"]: legoprof.facts(run.out, "--misses", f"--from={start.time}e-9",
                                                 f"--to={end.time}e-9")["misses"]
            for start, end in zip(markers, markers[1:])}


def test_a_planted_delay_shows_in_its_part_and_no_other(planted, legoprof):
    misses = misses_by_marker(legoprof, planted)
    for name, base, part in (*((part, "nothing", part) for part in ("reply", "handler", "lock")),
                             ("dirty reply", "dirty", "reply")):
        assert misses[name]["remote"] >= 3 * 256 and misses[name]["incomplete"] == 0
        for other, time in misses[name]["p50"]["parts"].items():
            grew = time - misses[base]["p50"]["parts"][other]
            assert grew == pytest.approx(PLANTED * (other == part), abs=PLANTED / 20), (name, other)


def test_the_parts_add_up_to_what_the_profile_point_measured(planted, legoprof):
    misses = misses_by_marker(legoprof, planted)["prefetch"]
    point = read_run(planted.out).table("points").rows["pcache_handle_fault"].values
    parts = misses["mean"]["parts"]
    assert misses["remote"] + misses["local"] == point["nr"]
    assert misses["remote"] * sum(parts.values()) + misses["local_total"] == pytest.approx(
        point["total"], rel=0.05)
    assert all(time > 0 for part, time in parts.items() if part != "remote")


def test_an_offset_injected_into_real_calls_is_recovered(planted, legoprof, tmp_path):
    """Both managers ran on one clock, so the truth is known when one's events are moved off it."""
    offset, ppm = 123_456_789, 80
    events = legoprof.events(planted.out, "--event=rpc")
    fields = {event.name: "id:u unused:u node:u" for event in events}
    sides = [e for e in events if e.name in ("rpc_send", "rpc_return")], [
        e for e in events if e.name not in ("rpc_send", "rpc_return")]
    for node, name in enumerate(("processor", "memory1")):
        out = io.BytesIO()
        writer = synthetic.Writer(out, fields, 1, node)
        records = [(e.time + node * round(offset + e.time * ppm / 1e6), writer.ids[e.name], 0, 1,
                    e.thread, int(e.values["id"]), 0) for e in sides[node]]
        for start in range(0, len(records), 2048):
            writer.records(0, records[start:start + 2048])
        writer.end()
        (tmp_path / f"{name}.trace").write_bytes(out.getvalue())
    clock = legoprof.facts(tmp_path, "--summary")["nodes"][1]["clock"]
    assert abs(clock["offset"] - offset - clock["at"] * ppm / 1e6) <= clock["error"] < 5000
    assert abs(clock["drift_ppm"] - ppm) <= clock["drift_error_ppm"] < ppm


@pytest.mark.parametrize("ring", ["64K", "8M"])
def test_threads_interrupts_and_nmis_lose_nothing_unmarked(boot, tests_image, legoprof, ring):
    run = boot("--no-bench", "--cpus", 2, "--memory-nodes", 0, "--trace", "test_storm",
               "--append", f"trace.ring_size={ring}", "-c", "load trace_storm", image=tests_image)
    sent = {name: int(count) for name, count in re.findall(r"(thread|irq|nmi)=(\d+)", run.log)}
    events = [event for event in legoprof.events(run.out, "--cpu=0") if event.name != "recording"]
    expected, missing, marked, may_skip = defaultdict(int), 0, 0, set()
    for event in events:
        if event.name == "gap_end":
            marked += int(event.values["lost"])
        if event.name.startswith("gap"):
            may_skip = set(sent)
            continue
        number = int(event.values["number"])
        assert int(event.values["inverse"], 16) == 2**64 - 1 - number
        assert number == expected[event.context] or (
            number > expected[event.context] and event.context in may_skip), event
        missing += number - expected[event.context]
        expected[event.context] = number + 1
        may_skip.discard(event.context)
    missing += sum(sent.values()) - sum(expected.values())
    assert min(sent.values()) > 0 and [e.ticks for e in events] == sorted(e.ticks for e in events)
    # The `recording` event at the end may be lost with the others.
    assert marked - missing in (0, 1)
    assert marked == read_run(run.out).value("trace", "cpu0", "lost")
    assert ring == "64K" or marked == 0


def test_starting_and_stopping_under_load_breaks_no_count_or_sequence(boot, tests_image, legoprof):
    run = boot("--no-bench", "--cpus", 2, "--memory-nodes", 0,
               *script(":trace all on", "opstorm 40"), image=tests_image)
    facts = legoprof.facts(run.out, "--locks")
    assert facts["late"] == sum(lock["broken"] for lock in facts["locks"]) == 0
    assert all(cpu["kept"] + cpu["lost"] == cpu["emitted"] for cpu in facts["nodes"][0]["cpus"])
    assert sum(cpu["emitted"] for cpu in facts["nodes"][0]["cpus"]) >= 3 * 40  # `recording` alone


@pytest.fixture
def overflowed(boot, tests_image):
    """A ring that fills twice between drains; then a flight recording; then a panic."""
    return boot("--no-bench", "--deterministic", "--cpus", 2, "--memory-nodes", 0,
                "--trace", "load_event,marker",
                "--append", "trace.ring_size=64K trace.drain_ms=3 load.events_per_s=2000000",
                *script("load events 8", ":trace mode flight", ":opstop", ":trace nope on",
                        ":trace marker,nope off", ":trace all maybe", ":trace mode sideways",
                        ":trace mode flight", ":opstart", "load events 8", mark("on request"),
                        ":pause", "load events 1", ":resume", "cat /prof/flight", ":opstop",
                        "cat /prof/trace", ":opstart", mark("last words"), "fault panic"),
                image=tests_image, status=1)


def test_gaps_are_marked_where_events_are_missing(overflowed, legoprof):
    table, _at_the_panic = read_run(overflowed.out).node().printings["trace"]
    (node,) = legoprof.facts(overflowed.out, "--summary", status=2)["nodes"]
    for cpu, account in enumerate(node["cpus"]):
        row = table.rows[f"cpu{cpu}"].values
        assert account["kept"] + account["lost"] == row["emitted"]
        assert account["kept"] == row["kept"]
        assert account["lost"] > account["overwritten"] > 0
        events = legoprof.events(overflowed.out, f"--cpu={cpu}", "--event=load_event", status=2)
        runs = [(before, gap, after) for before, opening, gap, after in
                zip(events, events[1:], events[2:], events[3:]) if opening.name == "gap"
                and int(after.values.get("number", 0)) > int(before.values.get("number", 2**63))]
        assert runs
        for before, gap, after in runs[:2]:
            skipped = int(after.values["number"]) - int(before.values["number"]) - 1
            assert skipped == int(gap.values["lost"])


def test_the_flight_recorder_prints_the_latest_on_request_and_at_a_panic(overflowed, legoprof):
    on_request, at_panic = (
        re.findall(r"flight: +(\d+)\.(\d{9}) +(\d+) +\d+ - +(.*)", part)
        for part in overflowed.log.split("Kernel panic"))
    assert [line[3] for line in on_request[-4:]] == [
        "marker text=on request", *(f"recording events={count}" for count in (0, 0, 2))]
    assert len(at_panic) == 64 and at_panic[-1][3] == "marker text=last words"
    printed = [(int(seconds + fraction), int(cpu)) for seconds, fraction, cpu, _ in on_request]
    saved = [(event.time, event.cpu) for event in legoprof.events(overflowed.out, status=2)
             if event.time <= printed[-1][0] and not event.name.startswith("gap")]
    assert printed == saved[-64:]


def test_bad_verbs_name_the_way_out(overflowed):
    assert re.findall(r"\] error: (.{22})", overflowed.log) == [
        "the mode cannot change", "no trace event matches", "no trace event matches",
        "unknown action 'maybe'", "unknown mode 'sideways"]
