"""Each technique of the pcache: what it saves, where the counts are known; and no wrong byte."""

import harness
import pytest

from legoprof.logs import read_run

PAGES = 2048
LEGOOS = ("--no-bench", "--machine", "legoos", "--pcache", "2M")
ALL_ON = "pcache.victims=16 pcache.prefetch=16 pcache.shootdown_batch=64"


def counts(run):
    return read_run(run.out).table("pcache").column("nr")


def buffer_misses(run):
    return max(read_run(run.out).table("pcache_mappings").column("nr").values())


@pytest.mark.parametrize("switch", ["fetch=copy", "fetch=one_sided", "write_back=wait",
                                    "write_back=piggyback", "shootdown_batch=1"])
def test_a_switch_changes_no_count_of_one_thread(boot, switch):
    usual, other = (counts(boot(*LEGOOS, "--append", words, "--", "random", "4M", 3000))
                    for words in ("pcache.victims=0", f"pcache.{switch}"))
    for name in ("misses_remote", "misses_zerofill", "evictions", "write_backs"):
        assert usual[name] == other[name] > 100


def test_a_write_back_is_hidden_or_rides_along(boot):
    runs = {mode: boot(*LEGOOS, "--append", f"pcache.write_back={mode}", "--", "scan", "8M", 2,
                       "write") for mode in ("background", "piggyback", "wait")}
    times = [read_run(run.out).value("summary", "remote_miss_p50", "time") for run in runs.values()]
    assert times[0] < 0.85 * times[1] and times[1] <= times[2]
    assert [counts(run)["write_backs_ridden"] for run in runs.values()] == pytest.approx(
        [0, 2 * PAGES, 0], abs=60)
    found = counts(runs["background"])
    assert found["bytes_received"] == 4096 * found["misses_remote"]
    assert found["bytes_sent"] == (32 + 4096) * (found["write_backs"] + found["preloaded"]) \
        + 32 * found["misses_remote"]


@pytest.mark.parametrize("options", [("--deterministic",), ("--transport", "shm"),
                                     ("--transport", "roce", "--memory-nodes", 2)])
def test_one_sided_reads_need_no_handler(boot, options):
    run = boot("--no-bench", "--pcache", "256K", "--append", "pcache.fetch=one_sided", *options,
               "--", "scan", "1M", 2)
    assert counts(run)["one_sided_reads"] == counts(run)["misses_remote"] > 512
    for node in read_run(run.out).nodes.values():
        assert node.tables["points"].rows["memory_read_page"].values["nr"] == 0


def test_the_workers_are_busy_for_their_handlers_and_little_more(boot):
    logs = read_run(boot(*LEGOOS, "--", "scan", "8M", 2).out)
    workers, handlers = (logs.table(table).rows[case].values for table, case in (
        ("workers", "memory1"), ("points", "memory_read_page")))
    assert workers["requests"] == pytest.approx(
        handlers["nr"] + logs.value("pcache", "write_backs", "nr"), abs=10)
    assert handlers["total"] < workers["busy"] < 3 * handlers["total"]


def test_the_victim_cache_catches_a_loop_that_just_overflows(boot):
    with_it, without = (counts(boot(*LEGOOS, "--append", f"pcache.victims={victims}", "--", "scan",
                                    "2112K", 20)) for victims in (256, 0))
    assert with_it["misses"] == without["misses"] and not without["misses_victim"]
    assert with_it["misses_victim"] > 0.9 * without["misses_remote"] > 2000


def test_shootdowns_come_in_batches(boot):
    batched, single = (counts(boot(*LEGOOS, "--append", f"pcache.shootdown_batch={batch}", "--",
                                   "stride", "16M", 1, 1, 4)) for batch in (32, 1))
    assert single["shootdown_ipis"] == pytest.approx(3 * single["evictions"], rel=0.05)
    assert batched["shootdown_ipis"] == pytest.approx(3 * batched["evictions"] / 32, rel=0.25)


@pytest.mark.parametrize("words, reads", [
    ((1,), 3840), ((2,), 1920), ((10,), 384), ((1, 1, 1, "backward"), 3840), ((1, 4), 3840),
    ((1, 1, 4), 3840)])
def test_prefetch_follows_a_pattern(boot, words, reads):
    run = boot(*LEGOOS, "--pcache", "4M", "--prefetch", 16, "--", "stride", "15M", *words)
    assert buffer_misses(run) < 0.1 * reads
    assert reads * 0.9 < counts(run)["prefetch_used"] <= counts(run)["prefetched"] < reads * 1.25


def test_the_simple_prefetcher_follows_only_a_forward_scan(boot):
    forward, backward = (buffer_misses(boot(*LEGOOS, "--prefetch", 16, "--append",
                                            "pcache.prefetcher=next", "--", "stride", "8M", *words))
                         for words in ((1,), (1, 1, 1, "backward")))
    assert forward < 0.1 * PAGES and backward == PAGES


def test_prefetch_backs_off_where_it_is_wasted(boot):
    found = counts(boot(*LEGOOS, "--pcache", "256K", "--prefetch", 16, "--", "random", "1M", 8000))
    assert found["prefetched"] < 0.1 * found["misses"] < found["prefetch_held_back"]


@pytest.mark.parametrize("yields, gain", [(1, 5.8), (0, 1)])
def test_threads_on_one_cpu_wait_side_by_side(boot, yields, gain):
    one, eight = (read_run(boot(*LEGOOS, "--cpus", 1, "--link-delay", "20us", "--append",
                                f"rpc.yield={yields}", "--", "stride", "16M", 1, 1, threads).out)
                  for threads in (1, 8))
    assert one.value("summary", "run", "time") / eight.value("summary", "run", "time") \
        == pytest.approx(gain, rel=0.15)


@pytest.mark.parametrize("options, words", [
    (("--deterministic",), "pcache.write_back=piggyback"),
    (("--machine", "legoos", "--memory-nodes", 3), "pcache.fetch=one_sided"),
    (("--transport", "shm"), "pcache.fetch=one_sided"), (("--transport", "shm"), "rpc.yield=0"),
    (("--transport", "roce"), "pcache.fetch=one_sided inject.link_drop=10")])
def test_no_byte_is_wrong_with_everything_on(boot, default_image, options, words):
    run = boot("--no-bench", "--pcache", "512K", "--cpus", 2, *options, "--append",
               f"{ALL_ON} {words}", "--file", default_image.parent / "usr/churn",
               *harness.commands("run churn 1 1 1 4K", "cat /sys/resources",
                                 f"run churn 5 {600 if '--transport' in options else 40} 3 1M",
                                 "cat /sys/resources"))
    assert counts(run)["evictions"] > 0


def test_a_job_that_fills_a_node_keeps_its_files(boot, default_image):
    run = boot("--no-bench", "--memory", "64M", "--dir", default_image.parent / "usr/scan", "--",
               "sh", "-c", f"seq 300000 > /tmp/kept; {default_image.parent}/usr/scan 100M",
               status=1)
    assert "memory node 1 is full" in run.error
    assert (run.out / "files/tmp/kept").read_text().split() == [*map(str, range(1, 300001))]


def test_a_program_is_told_how_much_memory_there_is(boot):
    run = boot("--no-bench", "--memory", "64M", "--memory-nodes", 2, "--", "getconf", "_PHYS_PAGES")
    assert int((run.out / "stdout").read_text()) * 4096 >> 20 == pytest.approx(128, abs=10)
