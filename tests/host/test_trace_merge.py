"""The merge against a full sort, the two release rules, clocks, and damaged files."""

import io
import random
import struct
import tempfile

import numpy
import pytest
from legoprof.trace import synthetic, tool, wording
from made_traces import EVENTS, IDS, path_of, record, sanitised_legoprof, save
from traces import check_causes_come_first

PLACED = numpy.dtype([("time", "<i8"), ("node", "<u4"), ("cpu", "<u4"),
                      ("record", synthetic.RECORD)])
SECOND = 10**9


@pytest.fixture(autouse=True)
def legoprof(shared_folder, monkeypatch):
    return sanitised_legoprof(shared_folder, monkeypatch)


def merged(files, **options):
    """(time, node, cpu, number) of each event, in the order of release; and the facts."""
    with tempfile.TemporaryFile() as out:
        facts = tool.run("binary", files, out, **options)
        out.seek(0)
        placed = numpy.frombuffer(out.read(), PLACED)
    placed = placed[placed["record"]["event"] == IDS["tick"]]
    columns = placed["time"], placed["node"], placed["cpu"], placed["record"]["first"]
    return list(zip(*(column.tolist() for column in columns))), facts


def drain_at_random(folder, rng, node, rounds=30, round_ticks=1000):
    """CPUs that are busy, idle or left behind for rounds. Returns the events, and the chunks."""
    cpus = rng.choice([1, 2, 3, 8, 64])
    out, events, chunks = io.BytesIO(), [], []
    writer = synthetic.Writer(out, EVENTS, cpus, node)
    marks = [0] * cpus
    for now in range(round_ticks, rounds * round_ticks + 1, round_ticks):
        for cpu in rng.sample(range(cpus), cpus):
            if rng.random() < 0.2:
                continue
            times = sorted(rng.randint(marks[cpu], now)
                           for _ in range(rng.choice([0, 0, 1, 200 // cpus])))
            mine = [(time, node, cpu, len(events) + i) for i, time in enumerate(times)]
            start = out.tell()
            if mine:
                writer.records(cpu, [record(time, "tick", number) for time, _, _, number in mine])
                chunks.append((start, out.tell(), mine))
            events += mine
            marks[cpu] = now
        writer.marks(marks)
    writer.end()
    path_of(folder, node).write_bytes(out.getvalue())
    return events, chunks


@pytest.mark.parametrize("seed", range(25))
def test_merge_equals_a_full_sort(tmp_path, seed):
    rng = random.Random(seed)
    nodes = rng.sample(range(9), rng.randint(1, 4))
    events = [event for node in nodes for event in drain_at_random(tmp_path, rng, node)[0]]
    for period in (None, 30_000):
        found, facts = merged(tool.files_in(tmp_path), flush_period=period)
        assert found == sorted(events)
        assert facts["late"] == 0 and wording.damage(facts) == []


@pytest.mark.parametrize("seed", range(10))
def test_too_short_a_grace_loses_nothing_and_counts_the_late(tmp_path, seed):
    rng = random.Random(seed)
    events = [event for node in (0, 1) for event in drain_at_random(tmp_path, rng, node)[0]]
    found, facts = merged(tool.files_in(tmp_path), flush_period=rng.choice([0, 50, 200]))
    times = numpy.array([event[0] for event in found])
    behind = numpy.maximum.accumulate(times) - times
    assert sorted(found) == sorted(events)
    assert facts["late"] == (behind > 0).sum() > 0 and facts["latest_by"] == behind.max()


def test_a_buffer_longer_than_the_window_breaks_only_the_grace_period(tmp_path, legoprof):
    save(tmp_path, [[record(t * SECOND, "tick") for t in range(0, 12, 2)],
                    [record(t * SECOND, "tick") for t in range(1, 12, 2)]])

    def seconds(*arguments):
        return [event.time // SECOND for event in legoprof.events(tmp_path, *arguments)]

    assert seconds() == seconds("--flush-period", "5.1") == list(range(12))
    assert seconds("--order", "grace")[:5] == [0, 2, 4, 1, 3]
    assert "2 events came after a later one" in legoprof("trace", tmp_path, "--order=grace").stderr


def test_an_idle_cpu_does_not_hold_the_release_up(tmp_path):
    def most_held(idle_cpu_has_marks):
        with open(tmp_path / "processor.trace", "wb") as out:
            writer = synthetic.Writer(out, EVENTS, 2)
            for now in range(0, 5000, 10):
                writer.records(0, [record(now + i, "tick") for i in range(10)])
                writer.marks([now + 10, (now + 10) * idle_cpu_has_marks])
            writer.end()
        return merged(tool.files_in(tmp_path))[1]["most_held"]

    assert most_held(True) == 10 and most_held(False) >= 5000


def test_the_guard_catches_a_watermark_that_lies(tmp_path):
    with open(tmp_path / "processor.trace", "wb") as out:
        writer = synthetic.Writer(out, EVENTS, 2)
        writer.records(0, [record(50, "tick")])
        writer.marks([100, 100])
        writer.records(1, [record(20, "tick")])
        writer.end()
    facts = merged(tool.files_in(tmp_path))[1]
    assert (facts["late"], facts["latest_by"]) == (1, 30)


def save_calls(folder, rng, remote_clock, calls=400):
    """Calls over a link that is slower one way. Returns the true times of the node's events."""
    there, back = rng.randint(200, 3000), rng.randint(200, 3000)
    here, remote, trips, truth = [], [], [], []
    now = 20 * SECOND
    for number in range(calls):
        sent = now = now + rng.randint(1, 5_000_000)
        # The bursts of round trips are slower than some of the traced calls, as on a busy host.
        timed = number < 8 or number >= calls - 8
        received = sent + there * (1 + 3 * timed) + int(rng.expovariate(1 / 2000))
        now = received + 500 + back + int(rng.expovariate(1 / 2000))
        if timed:
            trips.append((1, sent, remote_clock(received), now))
            continue
        here += [record(sent, "rpc_send", 32 * number, 5, 1),
                 record(now, "rpc_return", 32 * number, 5, 1)]
        for name, time in (("receive", received), ("handle", received + 100),
                           ("reply", received + 500)):
            remote.append(record(remote_clock(time), f"rpc_{name}", 32 * number, 5, 1))
            truth.append(time)
    save(folder, [here], trips=trips)
    save(folder, [remote], node=1, khz=2_500_000)
    return truth, there + back


@pytest.mark.parametrize("seed", range(8))
def test_offset_and_drift_are_recovered_within_the_bound(tmp_path, legoprof, seed):
    rng = random.Random(seed)
    offset, ppm = rng.randint(-10 * SECOND, 3600 * SECOND), rng.uniform(-300, 300)
    truth, fastest_trip = save_calls(tmp_path, rng,
                                     lambda time: round(2.5 * (time * (1 + ppm / 1e6) + offset)))
    clock = tool.run("summary", tool.files_in(tmp_path))["nodes"][1]["clock"]
    assert abs(clock["offset"] - offset - clock["at"] * ppm / 1e6) <= clock["error"]
    assert clock["error"] < fastest_trip + 500
    assert abs(clock["drift_ppm"] - ppm) <= clock["drift_error_ppm"] < 10
    events = legoprof.events(tmp_path)
    assert check_causes_come_first(events) == len(truth) // 3
    remote = [event for event in events if event.node == 1]
    assert max(abs(event.time - time) for event, time in zip(remote, truth)) <= clock["error"]
    assert remote[0].ticks == round(2.5 * (truth[0] * (1 + ppm / 1e6) + offset))


@pytest.mark.parametrize("seed", range(8))
def test_a_clock_that_gains_in_spells_is_followed(tmp_path, legoprof, seed):
    rng = random.Random(seed)
    ppm, spell = rng.choice((-1, 1)) * rng.uniform(300, 900), rng.randint(80, 150) * 10**6

    def remote_clock(time):
        gaining = time // (2 * spell) * spell + min(time % (2 * spell), spell)
        return round(2.5 * (time + gaining * ppm / 1e6))

    truth, _ = save_calls(tmp_path, rng, remote_clock)
    result = legoprof("trace", tmp_path, "--summary")
    assert "nodes 0 and 1 wandered apart" in result.stdout and not result.stderr
    clock = legoprof.facts(tmp_path, "--summary")["nodes"][1]["clock"]
    events = legoprof.events(tmp_path)
    assert check_causes_come_first(events) == len(truth) // 3
    errors = sorted(abs(event.time - time) for event, time in
                    zip((event for event in events if event.node == 1), truth, strict=True))
    # No straight line comes closer than a quarter of a spell's gain.
    assert errors[-1] <= clock["error"] and errors[-1] < abs(ppm) / 1e6 * spell / 4
    assert errors[len(errors) // 2] < 2500


def test_clocks_that_cannot_be_aligned_are_named(tmp_path, legoprof):
    save_calls(tmp_path, random.Random(1), lambda time: int(2.5 * time) + 10**6 * (time > 20.5e9))
    assert "node 1 was not steady" in legoprof("trace", tmp_path, "--summary").stderr
    save(tmp_path, [[record(5, "tick")]])
    assert "node 1 keeps its own clock" in legoprof("trace", tmp_path, "--summary").stderr


@pytest.mark.parametrize("seed", range(32))
def test_damage_costs_only_the_chunks_that_it_touches(tmp_path, seed):
    rng = random.Random(seed)
    _, chunks = drain_at_random(tmp_path, rng, 0, rounds=20)
    path = path_of(tmp_path, 0)
    data = path.read_bytes()
    chunk_start, chunk_end, _ = rng.choice(chunks)
    start = rng.randrange(chunk_start + 1, chunk_end - 32)
    end, filler = [(len(data), b""), (start + 1, bytes([data[start] ^ 1 << seed % 8])),
                   (start + rng.randint(1, 900), b""), (start, b"LTRC\xff")][seed % 4]
    path.write_bytes(data[:start] + filler + data[end:])
    found, facts = merged([path])
    assert found == sorted(event for first, last, events in chunks for event in events
                           if last <= start or first >= end)
    assert facts["late"] == 0 and f" byte {chunk_start} " in wording.damage(facts)[0]


def test_a_cut_trace_is_listed_up_to_the_cut_and_fails(tmp_path, legoprof):
    path = save(tmp_path, [[record(t, "tick") for t in range(3000)]])
    path.write_bytes(path.read_bytes()[:-1000])
    result = legoprof("trace", tmp_path, status=2)
    assert result.stdout.count(" tick ") == 2048 and " gap\n" in result.stdout
    assert "processor.trace stops at byte " in result.stderr and "0.000002047 s" in result.stderr


def test_one_node_with_a_damaged_description_leaves_the_others(tmp_path, legoprof):
    save(tmp_path, [[record(1, "tick")]])
    path = save(tmp_path, [[record(2, "tick")]], node=1)
    path.write_bytes(path.read_bytes().replace(b"cpus 1", b"cpus 2"))
    result = legoprof("trace", tmp_path, status=2)
    assert result.stdout.count(" tick ") == 1 and "memory1.trace is left out" in result.stderr


def test_counts_that_do_not_add_up_are_damage(tmp_path, legoprof):
    path = save(tmp_path, [[record(1, "tick")]])
    end = synthetic.chunk(synthetic.END, struct.pack("<3Q", 9, 2, 0))
    path.write_bytes(path.read_bytes()[:-len(end)] + end)
    assert "accounts for 3 of the 9 events" in legoprof("trace", tmp_path, status=2).stderr


@pytest.mark.parametrize("seed", range(8))
def test_nonsense_with_right_checksums_harms_no_view(tmp_path, seed):
    rng = random.Random(seed)

    def number():
        return rng.choice([0, 1, 9, 32, rng.getrandbits(12), rng.getrandbits(64), 2**63, 2**64 - 1])

    for node in (0, 1):
        with open(path_of(tmp_path, node), "wb") as out:
            writer = synthetic.Writer(out, {**EVENTS, "odd": "a:t b:t c: :d"}, 2, node)
            for _ in range(60):
                writer.records(rng.randrange(2), [
                    (number(), rng.randrange(26), rng.randrange(256), number() % 2**16,
                     rng.randrange(3), number(), number()) for _ in range(30)])
                out.write(synthetic.chunk(rng.choice([0, 1, 3, 4, 5, 6]), b"".join(
                    struct.pack("<Q", number()) for _ in range(rng.choice([0, 2, 4, 6, 8])))))
    for view in ("text", "csv", "perfetto", "locks", "misses"):
        facts = tool.run(view, tool.files_in(tmp_path), flush_period=[None, 100][seed % 2])
        assert facts["events"] > 3000
