"""lego-replay, under sanitizers, on small streams whose answers can be found another way."""

import gzip
import random
import struct
from functools import cache

import harness
import pytest

from legoprof.errors import UsageError
from legoprof.pages.recording import FILE, PAGE, REMOTE, Cache, Job, Machine, Recording, run_tool

NEW, FREED = 0xc0, 0xc1
END, THREAD, WORK, LOCKS, SLEEPS, WAKES, SLEPT, EXITS, ACQUIRES, RELEASES, MEETS = range(0xc8, 0xd3)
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


def record(kind, *numbers):
    data = bytearray([kind])
    for number in numbers:
        while number >= 128:
            data.append(number % 128 + 128)
            number //= 128
        data.append(number)
    return data


class Script:
    """Writes records. Pages are at the places of their numbers, and all threads share a space."""

    def __init__(self, remote=True):
        self.data, self.pages, self.remote = bytearray(), set(), remote

    def does(self, thread, kind, *numbers):
        self.data += record(THREAD, thread, 1) + record(kind, *numbers)
        return self

    def turn(self, thread, pages, work=0, writes=False):
        self.data += record(THREAD, thread, 1)
        for page in pages:
            self.data += record(NEW, page, page, self.remote) * (page not in self.pages)
            self.data += record(0x80 + 32 * writes + page % 32, page // 32)
            self.pages.add(page)
        self.data += record(WORK, work)
        return self

    def replay(self, folder, machine=None, cache=Cache(64 * PAGE, 4, "fifo")):
        return saved(folder, self.data + record(END)).replay([Job(cache)], machine or CPUS)[0]

    def time(self, *arguments):
        return self.replay(*arguments).times[0]


def records_of(pages, writes=(), remote=False, threads=1, by=()):
    """No time passes. `by` has the thread of each reference; otherwise they take turns."""
    script = Script(remote)
    for at, page in enumerate(pages):
        script.turn(by[at] if by else at % threads + 1, [page], writes=at in writes)
    return script.data + record(END)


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


CPUS = Machine(4, 1, 1, (1, 1, 1, 100, 100, 100, 0), slice=10**9)  # a fetch takes 100


def test_a_thread_that_misses_falls_behind(tmp_path):
    """In the recorded order, the first one's misses would evict the page that the second uses."""
    pages = [page for new in range(2, 22) for page in (new, 1)]
    assert [recorded(tmp_path, pages, remote=True, threads=threads).replay(
        [Job(Cache(4 * PAGE, 4, "fifo"))], CPUS)[0].misses for threads in (1, 2)] == [25, 21]


def test_threads_that_want_one_page_share_its_fetch(tmp_path):
    each = Script().turn(1, [1]).turn(2, [1]).replay(tmp_path)
    assert (each.misses, each.kinds[REMOTE], each.times[0]) == (2, 1, 100)


@pytest.mark.parametrize("batch, write_backs", [(1, 46), (4, 0)])
def test_a_victim_that_is_taken_back_is_not_written(tmp_path, batch, write_backs):
    script = Script(remote=False).turn(2, [], 10**6).turn(1, [16, 32, 48, 64, 80] * 10, writes=True)
    each = script.replay(tmp_path, CPUS._replace(batch=batch))
    assert (each.misses, each.write_backs) == (50, write_backs)


@pytest.mark.parametrize("cpus, time", [(1, 4000), (2, 2000), (4, 1000)])
def test_threads_share_the_cpus(tmp_path, cpus, time):
    script = Script(remote=False)
    for thread in range(1, 5):
        script.turn(thread, [thread], 999).does(thread, EXITS, 0)
    assert script.time(tmp_path, CPUS._replace(cpus=cpus)) == time


def test_a_thread_runs_while_another_waits_for_the_link(tmp_path):
    script = Script().turn(1, range(1, 11)).turn(2, range(11, 21))
    assert script.time(tmp_path, CPUS._replace(cpus=1)) == pytest.approx(1000, abs=20)


def test_a_woken_thread_waits_for_its_waker(tmp_path):
    script = Script().does(2, SLEEPS).turn(1, [1, 2, 3]).does(1, WAKES, 2).turn(2, [4, 5])
    assert script.time(tmp_path) == 500


def test_a_timed_sleep_lasts_as_long_as_it_did(tmp_path):
    script = Script().turn(1, [1]).does(1, SLEEPS).does(0, SLEPT, 1, 5000, False).turn(1, [2])
    assert script.time(tmp_path) == 5200


@pytest.mark.parametrize("sleep, time", [(5000, 400), (50, 300)])
def test_a_thread_that_polls_does_not_prolong_the_run(tmp_path, sleep, time):
    script = Script().does(2, SLEEPS).turn(1, [1, 2, 3]).does(0, SLEPT, 2, sleep, True)
    assert script.turn(2, [4]).time(tmp_path) == time


@pytest.mark.parametrize("spins", [False, True])
def test_none_passes_a_barrier_before_the_slowest(tmp_path, spins):
    """The third came last in the recorded run, but the first has the most misses."""
    script = Script().turn(1, [1, 2, 3]).turn(2, [4])
    if spins:
        script.turn(3, [5]).does(3, MEETS, 1).does(3, MEETS, 2).does(3, MEETS, 3)
    else:
        script.does(1, SLEEPS).does(2, SLEEPS).turn(3, [5]).does(3, WAKES, 2).does(3, WAKES, 1)
    assert script.turn(3, [6, 7]).time(tmp_path) == 500


def test_a_parent_waits_for_a_child_that_had_already_ended(tmp_path):
    script = Script().does(1, WAKES, 2).turn(2, [1, 2, 3]).does(2, EXITS, 1).turn(1, [4])
    assert script.time(tmp_path) == 400


def test_a_page_is_not_freed_under_a_thread_that_is_behind(tmp_path):
    script = Script().turn(1, [1, 2, 3, 1]).does(2, FREED, 1)
    assert script.replay(tmp_path).misses == 3


@pytest.mark.parametrize("locks, time", [((7, 7, 7), 300), ((7, 8, 7), 200), ((7, 8, 9), 100)])
def test_misses_under_one_lock_do_not_overlap(tmp_path, locks, time):
    script = Script()
    for thread, lock in enumerate(locks, 1):
        script.does(thread, ACQUIRES, lock).turn(thread, [thread])
        script.does(thread, RELEASES, lock, thread)
    assert script.time(tmp_path) == time


def test_locks_in_another_order_do_not_deadlock(tmp_path):
    """The second gets the lock first here, and then waits for what the first does under it."""
    script = Script().turn(1, [1]).does(1, ACQUIRES, 7).turn(1, [2]).does(1, RELEASES, 7, 1)
    script.does(2, ACQUIRES, 7).does(2, MEETS, 2).turn(2, [3]).does(2, RELEASES, 7, 2)
    each = script.replay(tmp_path)
    assert (each.misses, each.times[0]) == (3, 300)


def test_a_change_of_mappings_waits_for_faults_and_holds_them_up(tmp_path):
    script = Script().turn(1, [1, 2]).turn(2, [], 50).does(2, LOCKS, 1000)
    assert script.time(tmp_path) == 100 + 1000 + 100


def test_threads_may_drift_further_apart_than_the_limit(tmp_path):
    """The first misses at each of its references and the second never, in 1.2 million turns."""
    script = Script().turn(1, range(16, 96, 16)).turn(2, [1])
    start = len(script.data)
    for page in range(16, 96, 16):
        script.turn(1, [page]).turn(2, [1], 1)
    script.data += script.data[start:] * 119999
    each = script.replay(tmp_path)
    assert (each.misses, each.times[0]) == (600006, pytest.approx(600005 * 100, rel=0.001))


def random_script(draw, threads):
    """Each page is written when it is first used."""
    script = Script(remote=False)
    for _ in range(600):
        thread, other, page = (draw.randint(1, most) for most in (threads, threads, 60))
        script.turn(thread, [page], draw.randrange(3000), writes=page not in script.pages)
        if draw.random() < 0.3:
            script.does(thread, *draw.choice([
                (SLEEPS,), (WAKES, other), (SLEPT, other, 500, other % 2), (MEETS, other),
                (EXITS, other), (ACQUIRES, other % 3), (RELEASES, other % 3, other), (LOCKS, 200)]))
    return script


@pytest.mark.parametrize("seed", range(9))
def test_no_order_of_threads_loses_a_reference_or_a_dirty_page(tmp_path, seed):
    """All pages leave when a last thread has read others."""
    draw = random.Random(seed)
    script = random_script(draw, [2, 5, 100][seed % 3])
    written = len(script.pages)
    script.does(101, MEETS, 101).turn(101, [*range(61, 128)] * 2)
    for each in saved(tmp_path, script.data + record(END)).replay(
            [Job(Cache(16 * PAGE, 4, policy), True, seed=seed) for policy in ("fifo", "lru")],
            CPUS._replace(cpus=draw.choice([1, 3, 128]), batch=32, clear=50, slice=4000)):
        assert (each.causes[0], each.write_backs) == (written + 67, written)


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
    whole, refused = random_script(draw, 3).data + record(END), 0
    for _ in range(60):
        data = bytearray(whole)
        data[draw.randrange(len(data))] = draw.choice([draw.randrange(256), FREED, NEW, 0xff])
        try:
            saved(tmp_path, data).replay([Job(Cache(8 * PAGE, 4, draw.choice(["lru", "optimal"])),
                                              True)], CPUS)
        except UsageError as error:
            assert str(error).endswith("record the run again")
            refused += 1
    assert refused > 10


def test_a_changed_byte_of_the_packed_part_is_noticed(tmp_path):
    path = recorded(tmp_path, [1, 2, 3, 4]).path
    data = bytearray(path.read_bytes())
    data[data.index(TEXT) - 6] ^= 1
    path.write_bytes(data)
    with pytest.raises(UsageError, match="is damaged"):
        replay(Recording(tmp_path), Cache(8 * PAGE, 4, "lru"))
