"""Lock profiling from the host, while a real cluster runs."""

import re
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, WAIT_SECONDS, wait_until

NANOS_ROW = re.compile(r"0x[0-9a-f]{16} (spin|mutex)( \d+){10}( 0x[0-9a-f]{16} \[\S+\+0x\w+\])+")


def test_enable_load_disable_log(launch, tmp_path):
    cluster = launch("--no-bench", "--cpus", "2", "--interactive", "--http-port", "0")
    address = wait_until(lambda: re.search(r"serving (http://127.0.0.1:\d+)/", cluster.stderr),
                         "the address")[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with opener.open(address + path, timeout=WAIT_SECONDS) as answer:
            return answer.read().decode()

    def acquisitions(log, caller):
        return sum(int(row.split()[2]) for row in log.splitlines()
                   if row.split()[13].startswith(f"[{caller}+"))

    assert get("/lockstat/log?all") == ""
    assert get("/lockstat/enable") == get("/lockstat/enable?node=1") == "lock profiling enabled\n"
    for node, workload in (0, "lock_count 4 100"), (1, "lock_count 3 10"), (0, "lock_duel 8"):
        assert cluster.ctl("--node", node, f"load {workload}").returncode == 0
    get("/lockstat/disable")

    log, everything = get("/lockstat/log"), get("/lockstat/log?all")
    assert all(map(NANOS_ROW.fullmatch, everything.splitlines()))
    waited_for = {row.split()[0] for row in everything.splitlines() if row.split()[3] != "0"}
    rows = [row for row in everything.splitlines() if row.split()[0] in waited_for]
    assert sorted(filter(None, log.splitlines())) == sorted(rows)
    # Nanos's script stops at an empty line. It divides by a row's acq, and a lock's total spins.
    for_nanos = [row.split() for row in log.partition("\n\n")[0].splitlines()]
    contended = [int(row[3]) for row in for_nanos]
    assert contended[0] > contended[-1] == 0 and contended == sorted(contended, reverse=True)
    assert all(int(row[2]) for row in for_nanos)
    assert {row[0] for row in for_nanos if int(row[5])} == waited_for
    assert acquisitions(everything, "count_mutex") == 400
    assert acquisitions(get("/lockstat/log?all&node=1"), "count_mutex") == 30
    assert "End of contention" in get("/prof/contention")
    assert "/prof/lockstat" in get("/prof")
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get("/prof/nothing")

    (tmp_path / "locklog.txt").write_text(log)
    listing = subprocess.run([sys.executable, ROOT / "tools/lockstat.py", "locklog.txt", "spins"],
                             cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert listing.count("% [") == len(rows)

    with ThreadPoolExecutor() as pool:
        load = pool.submit(cluster.ctl, "load mixed 500")
        while not load.done():
            for switch in "enable", "reset", "enable?contention", "enable":
                get(f"/lockstat/{switch}")
            for row in get("/lockstat/log?all").splitlines():
                acquired, contended = map(int, row.split()[2:4])
                assert NANOS_ROW.fullmatch(row) and acquired >= contended
        assert load.result().returncode == 0

    get("/lockstat/disable")
    get("/lockstat/reset")
    assert get("/lockstat/log?all") == ""
    cluster.finish().expect(0)
