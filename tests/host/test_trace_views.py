"""What `legoprof trace` and the Perfetto export make of traces whose answers are known."""

import random

import pytest
from legoprof.trace import synthetic
from made_traces import PAGE_READ, PAGE_WRITE, record, sanitised_legoprof, save
from traces import read_perfetto

SPIN, MUTEX, READ, WRITE = range(4)
OFFSET = 7_000_000
PARTS = {"entry": 100, "lock": 30, "eviction": 700, "request": 400, "queue": 50, "handler": 900,
         "reply": 400, "remote": 0, "prefetch": 0, "mapping": 250}


@pytest.fixture
def legoprof(shared_folder, monkeypatch):
    return sanitised_legoprof(shared_folder, monkeypatch)


def lock_events(*steps, kind=SPIN):
    """Each step is (time, CPU, "wait" | "acquire" | "release"[, type]); a thread has each CPU."""
    cpus = [[], [], []]
    for time, cpu, step, *own_kind in steps:
        cpus[cpu].append(record(time, f"lock_{step}", 0x1008, 0, (own_kind or [kind])[0], cpu + 1))
    return cpus


def the_lock(legoprof, folder, cpus, **settings):
    save(folder, cpus, more_lines=["symbol 1000 10 table"], **settings)
    (lock,) = legoprof.facts(folder, "--locks")["locks"]
    return lock


def test_waits_holds_and_hand_overs(tmp_path, legoprof):
    lock = the_lock(legoprof, tmp_path, lock_events(
        (100, 0, "acquire"), (120, 1, "wait"), (130, 2, "wait"), (200, 0, "release"),
        (205, 2, "acquire"), (235, 2, "release"), (242, 1, "acquire"), (250, 1, "release")))
    assert (lock["name"], lock["acquisitions"], lock["broken"]) == ("table+0x8", 3, 0)
    assert lock["waits"] == {"count": 2, "total": 75 + 122, "max": 122}
    assert lock["holds"] == {"count": 3, "total": 100 + 30 + 8, "max": 100}
    assert lock["handovers"] == {"count": 2, "total": 5 + 7, "max": 7}


@pytest.mark.parametrize("broken, steps", [
    (0, [(1, 0, "release"), (2, 0, "acquire")]),  # it was taken before the recording began
    (0, [(1, 0, "acquire", READ), (2, 1, "acquire", READ), (3, 0, "release", READ),
         (4, 1, "release", READ), (5, 2, "acquire", WRITE)]),
    (0, [(1, 0, "acquire"), (2, 0, "release"), (3, 1, "release")]),  # and this one waited before
    (1, [(1, 0, "acquire"), (2, 0, "release"), (3, 1, "release"), (4, 1, "release")]),
    (1, [(1, 0, "acquire"), (2, 1, "acquire")]),
    (1, [(1, 0, "acquire"), (2, 1, "release")]),
    (1, [(1, 0, "acquire"), (2, 0, "release"), (3, 0, "release")]),
    (1, [(1, 0, "wait"), (2, 0, "wait")]),
    (1, [(1, 0, "acquire", READ), (2, 1, "acquire", WRITE)]),
    (1, [(1, 0, "acquire", WRITE), (2, 1, "acquire", READ)])])
def test_broken_sequences_are_counted(tmp_path, legoprof, broken, steps):
    assert the_lock(legoprof, tmp_path, lock_events(*steps))["broken"] == broken


def test_a_gap_is_neither_a_hold_nor_a_broken_sequence(tmp_path, legoprof):
    cpus = lock_events((10, 0, "acquire"), (30, 1, "acquire"), (35, 1, "release"),
                       (90, 0, "release"), (95, 1, "acquire"), (99, 1, "release"))
    cpus[0] += [record(20, "gap"), record(80, "gap_end", 2)]
    lock = the_lock(legoprof, tmp_path, cpus, lost=[2, 0, 0])
    assert (lock["broken"], lock["holds"]) == (0, {"count": 1, "total": 4, "max": 4})


def save_misses(folder, misses, traced_memory=True):
    """Misses with these parts, each with a write-back that is over before its fetch arrives."""
    here, there = [], []
    for number, parts in enumerate(misses):
        now, fetch, write = 10**6 * (number + 1), 64 * number + 33, 64 * number + 32

        def after(part, share=1):
            nonlocal now
            now += int(parts[part] * share)
            return now

        here.append(record(now, "pcache_miss", 4096 * number))
        for part, name in (("lock", "lock"), ("eviction", "evict")):
            began = after("entry", 0.5)
            here.append(record(after(part), f"pcache_{name}", began))
        here += [record(now - 1, "rpc_send", write, PAGE_WRITE, 1),
                 record(now, "rpc_send", fetch, PAGE_READ, 1)]
        after("request")
        if busy := parts.get("behind_write_back"):
            there += [record(now + OFFSET, "rpc_handle", write, 0, 1),
                      record(now + OFFSET + busy, "rpc_reply", write, 0, 1)]
            now += busy
        there += [record(time + OFFSET, f"rpc_{name}", fetch, PAGE_READ, 1) for name, time in
                  (("receive", now), ("handle", after("queue")), ("reply", after("handler")))]
        here += [record(after("reply"), "rpc_return", fetch, 4096, 1),
                 record(after("mapping"), "pcache_mapped")]
    here += [record(10**9, "pcache_miss"), record(10**9 + 77, "pcache_mapped"),
             record(10**9 + 99, "pcache_miss")]
    save(folder, [here],
         trips=[(1, time - 300, time + OFFSET, time + 300) for time in (999, 10**9)])
    if traced_memory:
        save(folder, [there], node=1)


def test_each_percentile_has_the_parts_of_its_own_misses(tmp_path, legoprof):
    slow, slowest = {**PARTS, "lock": 9000}, {**PARTS, "handler": 80_000}
    save_misses(tmp_path, [PARTS] * 100 + [slowest] + [slow] * 9 + [PARTS] * 90)
    misses = legoprof.facts(tmp_path, "--misses", "--slowest", 2)["misses"]
    assert (misses["remote"], misses["local"], misses["incomplete"]) == (200, 1, 1)
    for found, parts in ((misses["p50"], PARTS), (misses["p99"], slow),
                         *zip(misses["slowest"], (slowest, slow), strict=True)):
        assert found["parts"] == parts and found["whole"] == sum(parts.values())
    assert misses["slowest"][0]["address"] == 4096 * 100
    text = legoprof("trace", tmp_path, "--misses").stdout
    assert ["lock", "wait", "30", "9000"] in [line.split()[:4] for line in text.splitlines()]
    assert f"offset +{OFFSET} ns" in text and "error bound 301 ns" in text


def test_waiting_behind_another_handler_is_queue_not_link(tmp_path, legoprof):
    save_misses(tmp_path, [{**PARTS, "behind_write_back": 5000}])
    misses = legoprof.facts(tmp_path, "--misses")["misses"]
    assert misses["p50"]["parts"] == {**PARTS, "queue": 5050}


def test_without_the_memory_node_the_fetch_is_one_part(tmp_path, legoprof):
    save_misses(tmp_path, [PARTS], traced_memory=False)
    rows = legoprof("trace", tmp_path, "--misses", "--format=csv").stdout
    assert "link and memory node,1750," in rows and "handler" not in rows


def test_arrows_lead_from_request_to_handler_to_reply(tmp_path, legoprof):
    save_misses(tmp_path, [PARTS] * 3)
    legoprof("export", tmp_path, "--format=perfetto", "-o", tmp_path / "all.json")
    tracks, slices, arrows = read_perfetto(tmp_path / "all.json")
    assert tracks == {("processor", "CPU 0"), ("memory1", "CPU 0")}
    assert sorted((name, tail["name"], head["name"]) for name, tail, head in arrows) == [
        *[("reply", "handler: read page", "rpc_return")] * 3,
        *[("request", "rpc_send", "handler: read page")] * 3]
    assert {float(each["dur"]) for each in slices if each["name"].startswith("handler")} == {0.9}
    legoprof("export", tmp_path, "--format=perfetto", "--node=1", "-o", tmp_path / "one.json")
    assert read_perfetto(tmp_path / "one.json")[::2] == ({("memory1", "CPU 0")}, [])


def marker(time, text):
    pieces = [text[at:at + 16].ljust(16, b"\0") for at in range(0, len(text), 16)]
    return [record(time, "marker", int.from_bytes(piece[:8], "little"),
                   int.from_bytes(piece[8:], "little"), index << 8 | len(pieces) - 1 - index)
            for index, piece in enumerate(pieces)]


def test_a_marker_stays_text(tmp_path, legoprof):
    text = '=cmd() "quoted", back\\slash %s ünïcödé'
    save(tmp_path, [marker(1, text.encode() + b"\n\x1b") + marker(2, b"a" * 16 + b"end\xff")[1:]])
    assert [event.values["text"] for event in legoprof.events(tmp_path)] == [
        text + "??", "...end\ufffd"]
    legoprof("export", tmp_path, "--format=perfetto", "-o", tmp_path / "out.json")
    assert [each["name"] for each in read_perfetto(tmp_path / "out.json")[1]] == [
        text + "??", "...end?"]


def test_the_names_in_a_description_stay_text(tmp_path, legoprof):
    save(tmp_path, [[(1, 200, 0x80, 0, 1, 0x1000, 0)]],
         more_lines=['event 200 =a,"b\x1b[2J =sum\r:p', "symbol 1000 10 red\x1b[31m"])
    (event,) = legoprof.events(tmp_path)
    assert event[5:] == ("thread", "?a??b??2J", {"'": "sum?=red?[31m"})
    assert " 1 -   ?a??b??2J =sum?=red?[31m\n" in legoprof("trace", tmp_path).stdout


def test_a_long_listing_names_every_address_and_thread(tmp_path, legoprof):
    """More of them than the tool keeps formatted, and names too long to keep."""
    dice = random.Random(3)
    names = {0x1000 * number: f"f{number}" + "x" * (number % 90) for number in range(1, 1500)}
    events = [(37_000_001 * turn, dice.choice(list(names)), dice.randrange(1, 20))
              for turn in range(6000)]
    save(tmp_path, [[record(time, "lock_wait", lock, lock + 4, 2, thread)
                     for time, lock, thread in events]],
         more_lines=[f"symbol {start:x} 10 {name}" for start, name in names.items()])
    assert legoprof("trace", tmp_path).stdout.splitlines()[1:-1] == [
        f"{time // 10**9:6}.{time % 10**9:09}    0   0 {thread:6} -   lock_wait "
        f"lock={names[lock]} caller={names[lock]}+0x4 type=2" for time, lock, thread in events]


def test_filters(tmp_path, legoprof):
    save(tmp_path, [[record(10, "tick"), record(40, "lock_wait", thread=2)],
                    [record(20, "rpc_send"), record(50, "rpc_return")]])
    save(tmp_path, [[record(30, "tick")]], node=2)
    for arguments, times in ((["--node=2"], [30]), (["--cpu=1"], [20, 50]), (["--thread=2"], [40]),
                             (["--event=rpc,l*t"], [20, 40, 50]),
                             (["--node=0", "--event=tick"], [10]),
                             (["--from=0.00000002", "--to=4e-8"], [20, 30, 40])):
        assert [event.time for event in legoprof.events(tmp_path, *arguments)] == times


@pytest.mark.parametrize("arguments, message", [
    (["--event=nope"], "no event matches 'nope'; this trace knows: tick marker"),
    (["--misses"], "with --trace pcache,rpc"), (["--locks"], "with --trace lock"),
    (["--node=3"], "has no trace of node 3"), (["--cpu=64"], "not a number from 0 to 63"),
    (["--from=nan"], "not seconds"), (["--from=2", "--to=1"], "swap them"),
    (["--misses", "--locks"], "one at a time"), (["--format=json"], "choose from text, csv"),
    (["--locks", "--cpu=0"], "--cpu does not go"),
    (["--order=watermark", "--flush-period=1"], "belongs to --order grace")])
def test_bad_usage_is_one_line(tmp_path, legoprof, arguments, message):
    save(tmp_path, [[record(1, "tick")]])
    result = legoprof("trace", tmp_path, *arguments, status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.mark.parametrize("content, message", [
    (None, "has no trace; record one with"), (b"hello\n" * 99, "is not a trace"),
    (synthetic.chunk(synthetic.ABOUT, b"", version=2), "has trace format 2")],
    ids=["none", "text", "newer"])
def test_what_is_not_a_trace_is_refused(tmp_path, legoprof, content, message):
    if content:
        (tmp_path / "processor.trace").write_bytes(content)
    assert message in legoprof("trace", tmp_path, status=2).stderr


def test_a_packed_trace_is_named_rather_than_left_out(tmp_path, legoprof):
    save(tmp_path, [[record(1, "tick")]])
    packed = save(tmp_path, [[record(2, "tick")]], node=1).rename(tmp_path / "memory1.trace.gz")
    for run in tmp_path, packed:
        assert "memory1.trace.gz is packed" in legoprof("trace", run, status=2).stderr
