"""lego-replay, under sanitizers, on small streams whose answers can be found another way."""

import gzip
import random
import struct
from functools import cache

import harness
import pytest

from legoprof.errors import UsageError
from legoprof.pages.recording import FILE, PAGE, REMOTE, Cache, Job, Machine, Recording, run_tool

NEW, FREED, TIME, END, THREAD = 0xc0, 0xc1, 0xc7, 0xc9, 0xca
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


def records_of(pages, writes=(), remote=False, threads=1, by=()):
    """Pages are from 1 to 127, and are at the places of their numbers. No time passes.
    `by` has the thread of each reference."""
    data = bytearray()
    for at, page in enumerate(pages):
        data += bytes([THREAD, by[at]] if by else [])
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
    times = [each.times for each in found.replay(
        [Job(Cache(8 * PAGE, 4, "fifo"), delay=delay) for delay in (0, 1000)], machine)]
    assert times[0][0] == pytest.approx(100 * each, rel=0.06)
    assert times[1][0] == pytest.approx(100 * 1100 / threads, rel=0.06)


TWO_CPUS = Machine(2, 1, 1, (1, 1, 1, 100, 100, 100, 0))


def test_a_thread_that_misses_falls_behind(tmp_path):
    """As recorded, the first one's misses evict the page that the second keeps using."""
    pages = [page for new in range(2, 22) for page in (new, 1)]
    found = recorded(tmp_path, pages, remote=True, threads=2, by=[1, 2] * 20)
    in_order, by_clocks = found.replay([Job(Cache(4 * PAGE, 4, "fifo"), keep_order=keep)
                                        for keep in (True, False)], TWO_CPUS)
    assert (in_order.misses, by_clocks.misses) == (25, 21)


def test_threads_that_want_one_page_share_its_fetch(tmp_path):
    found = recorded(tmp_path, [1, 1], remote=True, threads=2, by=[1, 2])
    each = found.replay([Job(Cache(4 * PAGE, 4, "lru"))], TWO_CPUS)[0]
    assert (each.misses, each.kinds[REMOTE], each.times[0]) == (2, 1, 100)


@pytest.mark.parametrize("batch, write_backs", [(1, 46), (4, 0)])
def test_a_victim_that_is_taken_back_is_not_written(tmp_path, batch, write_backs):
    found = recorded(tmp_path, [16, 32, 48, 64, 80] * 10, range(50), threads=2)
    each = found.replay([Job(Cache(64 * PAGE, 4, "fifo"))], TWO_CPUS._replace(batch=batch))[0]
    assert (each.misses, each.write_backs) == (50, write_backs)


@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_threads_loses_a_reference_or_a_dirty_page(tmp_path, seed):
    """Each page is written once, and all leave when a last thread has read others."""
    draw = random.Random(seed)
    pages = [draw.randint(1, 60) for _ in range(600)]
    threads = draw.choice([2, 5, 100])
    data = records_of(pages, {pages.index(page) for page in pages}, threads=threads,
                      by=[draw.randrange(threads) for _ in pages])[:-1]
    found = saved(tmp_path, data + records_of([*range(61, 128)] * 2))
    for each in found.replay([Job(Cache(16 * PAGE, 4, policy), True) for policy in ("fifo", "lru")],
                             TWO_CPUS._replace(cpus=128, batch=32)):
        assert (each.causes[0], each.write_backs) == (len(set(pages)) + 67, len(set(pages)))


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
    whole, refused = records_of([draw.randint(1, 20) for _ in range(60)], threads=3,
                                by=[draw.randrange(3) for _ in range(60)]), 0
    for _ in range(60):
        data = bytearray(whole)
        data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), FREED, NEW, 0xff])
        try:
            saved(tmp_path, data).replay([Job(Cache(8 * PAGE, 4, draw.choice(["lru", "optimal"])),
                                              True)], TWO_CPUS._replace(cpus=4))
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
