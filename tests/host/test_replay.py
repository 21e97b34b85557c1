"""lego-replay, under sanitizers, on small streams whose answers can be found another way."""

import gzip
import random
import struct
from functools import cache

import harness
import pytest

from legoprof.errors import UsageError
from legoprof.pages.recording import FILE, PAGE, Cache, Job, Machine, Recording, run_tool

NEW, FREED, TIME, END = 0xc0, 0xc1, 0xc7, 0xc9
TEXT = ("footprint 1\nreferences 1\nticks 0\nkhz 1\nrequests 0\n"
        + "".join(f"cost {kind} 0 0 0\n" for kind in range(7))).encode()
SANITISERS = "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture(autouse=True)
def sanitised(shared_folder, monkeypatch):
    def build(folder):
        harness.make(folder, "WERROR=1", f"REPLAY_CFLAGS={SANITISERS}", "replay-tool")
        return folder / "lego-replay"

    monkeypatch.setenv("LEGOPROF_REPLAY_TOOL", str(harness.once(shared_folder, "replay", build)))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def records_of(pages, writes=(), remote=False, threads=1):
    """Pages are from 1 to 127, and are at the places of their numbers. No time passes."""
    data = bytearray()
    for at, page in enumerate(pages):
        data += bytes([NEW, page, page, remote]) * (page not in pages[:at])
        data += bytes([0x80 + 32 * (at in writes) + page % 32, page // 32])
    return data + bytes([TIME, 0, 0, threads, END])


def saved(folder, records):
    packed = b"LEGOPGS1" + gzip.compress(records)
    (folder / FILE).write_bytes(packed + TEXT + b"end %d\n" % len(packed))
    return Recording(folder)


def recorded(folder, *arguments, **more):
    return saved(folder, records_of(*arguments, **more))


def replay(found, cache, classify=False):
    return found.replay([Job(cache, classify)])[0]


def fewest_misses(pages, ways):
    @cache
    def best(at, held):
        if at == len(pages) or pages[at] in held:
            return 0 if at == len(pages) else best(at + 1, held)
        kept = [held] if len(held) < ways else [held - {victim} for victim in held]
        return 1 + min(best(at + 1, each | {pages[at]}) for each in kept)
    return best(0, frozenset())


def misses_of_true_lru(pages, lines):
    """A page hits if fewer than `lines` others were used since its last use."""
    return sum(page not in pages[:at]
               or len(set(pages[at - pages[:at][::-1].index(page):at])) >= lines
               for at, page in enumerate(pages))


@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_is_that_of_brute_force_and_nothing_beats_it(tmp_path, seed):
    draw = random.Random(seed)
    pages = [draw.randint(1, draw.choice([9, 16])) for _ in range(70)]
    found = recorded(tmp_path, pages)
    policies = (*found.policies, "optimal", "associative")
    misses = {policy: each.misses for policy, each in zip(
        policies, found.replay([Job(Cache(8 * PAGE, 4, policy)) for policy in policies]))}
    assert misses.pop("associative") == misses_of_true_lru(pages, 8)
    assert misses["optimal"] == min(misses.values()) == sum(
        fewest_misses([page for page in pages if page % 2 == each], 4) for each in (0, 1))
    assert found.policies == ["fifo", "lru", "random"]


def test_kinds_of_misses_and_write_backs(tmp_path):
    cache = Cache(8 * PAGE, 4, "fifo")
    one_set = replay(recorded(tmp_path, [2, 4, 6, 8, 10] * 3, writes={0}), cache, classify=True)
    assert (one_set.causes, one_set.write_backs) == ([5, 0, 10], 1)
    too_many = replay(recorded(tmp_path, [*range(1, 11)] * 3), cache, classify=True)
    assert too_many.causes == [10, 20, 0]


@pytest.mark.parametrize("seed", range(4))
def test_leaving_out_quiet_references_changes_no_count(tmp_path, seed):
    draw = random.Random(seed)
    found = recorded(tmp_path, [draw.randint(1, draw.choice([4, 30])) for _ in range(900)],
                     writes=set(draw.sample(range(900), 90)))
    quick, whole = found.replay([Job(Cache(16 * PAGE, 4, "lru"), each) for each in (False, True)])
    assert quick.kinds == whole.kinds and quick.write_backs > 20


@pytest.mark.parametrize("threads, writes, each", [(1, (), 100), (1, range(100), 100), (2, (), 50),
                                                   (8, (), 40), (8, range(100), 50)])
def test_misses_overlap_until_the_link_is_full(tmp_path, threads, writes, each):
    """A miss takes 100 alone. Its reply holds the link for 40, and a write-back's for 10 more."""
    machine = Machine(8, 1, 1, (100,) * 6 + (0,), request=5, reply=10, page=30)
    found = recorded(tmp_path, [*range(1, 101)], writes, remote=True, threads=threads)
    times = found.replay([Job(Cache(8 * PAGE, 4, "fifo"))], machine, (0, 1000))[0].times
    assert times[0][0] == pytest.approx(100 * each, rel=0.06)
    assert times[1][0] == pytest.approx(100 * 1100 / threads, rel=0.06)


def test_oracle_general_has_each_next_access(tmp_path):
    found = recorded(tmp_path, [5, 7, 5, 5, 7])
    with open(tmp_path / "trace", "wb") as out:
        run_tool(found.path, "oracleGeneral", out=out)
    assert [*struct.iter_unpack("<IQIq", (tmp_path / "trace").read_bytes())] == [
        (0, 1, PAGE, 3), (1, 2, PAGE, 5), (2, 1, PAGE, 4), (3, 1, PAGE, -1), (4, 2, PAGE, -1)]


@pytest.mark.parametrize("size", [8, 21, -5])
def test_a_cut_file_says_where_it_stops(tmp_path, size):
    path = recorded(tmp_path, [1, 2, 3, 4]).path
    path.write_bytes(data := path.read_bytes()[:size])
    with pytest.raises(UsageError, match=f"stops at byte {len(data)};"):
        Recording(tmp_path)


def test_damage_is_refused_or_harmless(tmp_path):
    draw = random.Random(1)
    whole, refused = records_of([draw.randint(1, 20) for _ in range(60)]), 0
    for _ in range(60):
        data = bytearray(whole)
        data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), FREED, NEW, 0xff])
        try:
            replay(saved(tmp_path, data), Cache(8 * PAGE, 4, draw.choice(["lru", "optimal"])), True)
        except UsageError as error:
            assert str(error).endswith("record the run again")
            refused += 1
    assert refused > 20


def test_a_changed_byte_of_the_packed_part_is_noticed(tmp_path):
    path = recorded(tmp_path, [1, 2, 3, 4]).path
    data = bytearray(path.read_bytes())
    data[data.index(TEXT) - 6] ^= 1
    path.write_bytes(data)
    with pytest.raises(UsageError, match="is damaged"):
        replay(Recording(tmp_path), Cache(8 * PAGE, 4, "lru"))
