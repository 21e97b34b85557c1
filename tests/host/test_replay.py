"""lego-replay, under sanitizers, on small streams whose answers can be found another way."""

import random
import struct
from functools import cache

import harness
import pytest

from legoprof.errors import UsageError
from legoprof.pages.recording import FILE, PAGE, Cache, Recording, run_tool

NEW, FREED, END = 0xc0, 0xc1, 0xc9
TEXT = ("footprint 1\nticks 0\nkhz 1\nrequests 0\n"
        + "".join(f"cost {kind} 0 0 0 0\n" for kind in range(7)) + "end\n").encode()
SANITISERS = "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture(autouse=True)
def sanitised(shared_folder, monkeypatch):
    def build(folder):
        harness.make(folder, "WERROR=1", f"REPLAY_CFLAGS={SANITISERS}", "replay-tool")
        return folder / "lego-replay"

    monkeypatch.setenv("LEGOPROF_REPLAY_TOOL", str(harness.once(shared_folder, "replay", build)))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def recorded(folder, pages, writes=()):
    """Pages are from 1 to 127, and are at the places of their numbers."""
    data = bytearray(b"LEGOPGS1")
    for at, page in enumerate(pages):
        data += bytes([NEW, page, page, 0]) * (page not in pages[:at])
        data += bytes([0x80 + 32 * (at in writes) + page % 32, page // 32])
    (folder / FILE).write_bytes(data + bytes([END]) + TEXT)
    return Recording(folder)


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
    misses = {policy: found.replay(Cache(8 * PAGE, 4, policy)).misses
              for policy in (*found.policies, "optimal", "associative")}
    assert misses.pop("associative") == misses_of_true_lru(pages, 8)
    assert misses["optimal"] == min(misses.values()) == sum(
        fewest_misses([page for page in pages if page % 2 == each], 4) for each in (0, 1))
    assert found.policies == ["fifo", "lru", "random"]


def test_kinds_of_misses_and_write_backs(tmp_path):
    cache = Cache(8 * PAGE, 4, "fifo")
    one_set = recorded(tmp_path, [2, 4, 6, 8, 10] * 3, writes={0}).replay(cache, classify=True)
    assert (one_set.causes, one_set.write_backs) == ([5, 0, 10], 1)
    too_many = recorded(tmp_path, [*range(1, 11)] * 3).replay(cache, classify=True)
    assert too_many.causes == [10, 20, 0]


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
    path = recorded(tmp_path, [draw.randint(1, 20) for _ in range(60)]).path
    whole, refused = path.read_bytes(), 0
    for _ in range(60):
        data = bytearray(whole)
        data[draw.randrange(8, len(data))] = draw.choice([draw.randrange(256), FREED, NEW, 0xff])
        path.write_bytes(data)
        try:
            Recording(tmp_path).replay(Cache(8 * PAGE, 4, draw.choice(["lru", "optimal"])), True)
        except UsageError as error:
            assert str(error).endswith("record the run again")
            refused += 1
    assert refused > 20
