"""`legoprof lockstat`, `legoprof contention` and the lock tables, on made logs."""

import gzip
import random

import pytest

from legoprof import cli
from legoprof.errors import UsageError
from legoprof.locks import by_lock, contention, reader
from legoprof.logs import parse_text

A, B = "0xffffffff80300000", "0xffff888000001040"
UNSET = 2**32 - 1  # Nanos's minimum of no values


def row(lock, kind, numbers, *functions):
    frames = (f"{0xffffffff80200000 + sum(name.encode()):#x} [{name}+0x10]" for name in functions)
    return " ".join([lock, kind, numbers, *frames])


def detail(kind, name, wait, blocking="0/0/0/0", lock_frames=0, holds=10, rpc_holds=0):
    return (f"  detail: type={kind} name={name} several=0 lock_frames={lock_frames:#x} "
            f"holds={holds} rpc_holds={rpc_holds} wait={wait} blocking={blocking}")


NANOS = [row(A, "spin", "100 30 0 600 5 90 8000 20 700 0", "often", "top") + " ",
         row(B, "mutex", "50 20 4 40 2 2 90000 100 9000 20", "flush") + f" {0x400000:#018x} [+0x0]",
         row(A, "spin", f"60 10 0 1400 100 200 0 {UNSET} 0 0", "seldom", "top") + " "]


def ours(wait=9000, mode="full"):
    return ["Kernel Lock Statistics",
            row(A, "spin", "10 3 0 9 1 5 2000 100 400 0", "wrapper", "often", "left"),
            detail("spinlock", "table_lock", "3/3000/500/2000", lock_frames=1),
            row(A, "spin", "10 2 0 9 1 5 2000 100 400 0", "wrapper", "often", "right"),
            detail("spinlock", "table_lock", "2/1000/100/900", lock_frames=1),
            row(B, "mutex", "10 1 0 2 2 2 6000 100 900 1", "flush", "top"),
            detail("mutex", "-", f"1/{wait}/{wait}/{wait}", "4/7000/10/5000", rpc_holds=6),
            f"  by lock: type=spinlock wait=5/4000/100/2000 id={A} name=table_lock",
            f"  by lock: type=mutex wait=1/9000/9000/9000 id={B} name=-",
            "  by thread: type=spinlock wait=5/4000/100/2000 id=7 name==a, <b>",
            "  by thread: type=mutex wait=1/9000/9000/9000 id=7 name==a, <b>",
            f"End of lockstat: rows=7 lost=0 unit=ns mode={mode} khz=2000000 lost_by_lock=0 "
            "lost_by_thread=3",
            "Kernel Lock Contention",
            " contended   total wait     max wait     avg wait         type   caller",
            "         1      9.00 us      9.00 us      9.00 us        mutex   flush+0x10",
            "         4      3.50 us      2.00 us       875 ns     spinlock   often+0x10",
            "         1       500 ns       500 ns       500 ns     spinlock   often+0x44",
            f"End of contention: rows=3 lost=0 unit=ns mode={mode}"]


def text(lines, prefix=""):
    return "".join(f"{prefix}{line}\n" for line in lines)


def stamped(lines):
    return text(lines, "[    1.234567] ")


@pytest.fixture
def tool(tmp_path, capfd):
    """tool(command, content, *options) gives the status, the output's lines and the errors."""
    def run(command, content, *options):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        status = cli.main([command, str(tmp_path / "log"), *options])
        out, err = capfd.readouterr()
        return status, [" ".join(line.split()) for line in out.splitlines() if line], err
    return run


def test_nanos_log_by_lock(tool):
    assert tool("lockstat", text(NANOS))[1][1:] == [
        f"{A} spin 160 40 2000 5 50 200 8000 20 50 700 0 0",
        "75% [often+0x10] [top+0x10]", "25% [seldom+0x10] [top+0x10]",
        f"{B} mutex 50 20 40 2 2 2 90000 100 1800 9000 20 4", "100% [flush+0x10] [0x400000]"]


@pytest.mark.parametrize("key, first_lock, first_share", [
    ("acq", A, "63% [often"), ("spins", A, "70% [seldom"), ("spins_avg", A, "70% [seldom"),
    ("spins_min", A, "70% [seldom"), ("spins_max", A, "70% [seldom"), ("hold_time", B, "100%"),
    ("hold_avg", B, "100%"), ("hold_min", B, "100%"), ("hold_max", B, "100%"),
    ("sleeps", B, "100%")])
def test_sort_keys(tool, key, first_lock, first_share):
    status, lines, _ = tool("lockstat", text(NANOS), key)
    assert status == 0 and lines[1].startswith(first_lock) and lines[2].startswith(first_share)


def test_zero_totals_and_an_empty_log(tool):
    for key in by_lock.SHARE_OF:
        assert tool("lockstat", row(A, "spin", "0 " * 9 + "0", "f"), key)[1][2] == "0% [f+0x10]"
    status, lines, errors = tool("lockstat", "\n")
    assert (status, len(lines)) == (0, 1) and "no lock was contended" in errors


@pytest.mark.parametrize("saved", [
    "\n\n".join(NANOS), "\ufeff" + text(NANOS).replace("\n", "\r\n"), text(NANOS).encode("utf-16"),
    gzip.compress(text(NANOS).encode(), mtime=0), text(NANOS).replace(" ", "\t"),
    stamped(["en1: assigned 10.0.2.15", NANOS[0], f"{A} is busy", *NANOS[1:]]),
    text(NANOS, "Dec 25 06:00:01 box kernel: [1.500000] "), text(NANOS, "vm-3 | "),
    text([row(A, "spin", "1 1 0 1 1 1 1 1 1 0", "often", "top"), *NANOS])], ids=range(9))
def test_saved_forms_read_like_the_clean_one(tool, saved):
    assert tool("lockstat", saved)[:2] == tool("lockstat", text(NANOS))[:2]


def test_only_the_last_printing_counts(tool):
    replay = ["dmesg: begin, 9 lines, 4 overwritten", *ours(wait=1)[4:], "dmesg: end"]
    log = stamped([*ours(wait=1), *ours()[:2], "another CPU's message", *ours()[2:], *replay])
    assert tool("contention", log) == tool("contention", text(ours()))
    assert tool("lockstat", log)[1][1] == f"{A} spin 20 5 18 1 3 5 4000 100 200 400 0 0 table_lock"


def test_nodes_are_kept_apart(tool):
    log = "".join(stamped([zero]) + "memory1| " + stamped([one])
                  for zero, one in zip(ours(), ours(wait=77000)))
    _, lines, errors = tool("contention", log)
    assert lines[1].startswith("1 9.00 us") and "choose from 0, 1 with --node" in errors
    assert tool("contention", log, "--node", "1")[1][1].startswith("1 77.00 us")


@pytest.mark.parametrize("command, content, options, cause", [
    ("lockstat", text(NANOS), ["spin"], "choose from acq, cont, spins, spins_avg"),
    ("lockstat", "hello\n", [], "no lock log found"),
    ("lockstat", text(NANOS)[:-9], [], "log:3: the lockstat table has a damaged row"),
    ("lockstat", text(NANOS)[25:], [],
     "log:1: the lockstat table has a damaged row"),
    ("lockstat", text(NANOS).replace(" 600 ", " "), [],
     "log:1: the lockstat table has a damaged row"),
    ("lockstat", text(ours()[:5]), [], "log:5: the lockstat table is cut short"),
    ("lockstat", text(ours()[3:]), [], "has lost its start"),
    ("lockstat", text(NANOS), ["--node", "2"], "choose from 0"),
    ("contention", text(NANOS), [], "has no wait times"),
    ("contention", text(ours(mode="contention")), ["-o"], "run with `lockstat on`"),
    ("contention", text(ours()), ["-Y", "rwsem"], "choose from mutex, rwlock"),
    ("contention", text(ours()), ["-k", "wait"], "wait_total"),
    ("contention", text(ours()), ["-E", "0"], "give 1 or more"),
    ("contention", text(ours()), ["-t", "-l"], "not allowed"),
    ("contention", text(ours()), ["-x", ":"], "such as -x,")], ids=range(15))
def test_bad_input_is_one_line(tool, command, content, options, cause):
    status, lines, errors = tool(command, content, *options)
    assert (status, lines, errors.count("\n")) == (2, [], 1) and cause in errors


def test_a_lost_line_is_never_read_as_whole(tmp_path):
    lines = ours()[:12]
    dice = random.Random(6)
    for _ in range(200):
        lost = dice.sample(range(1, len(lines)), dice.randint(1, 3))
        (tmp_path / "log").write_text(text(line for i, line in enumerate(lines) if i not in lost))
        with pytest.raises(UsageError):
            reader.read(str(tmp_path / "log"))
        assert parse_text((tmp_path / "log").read_text())[0].problems


FLUSH = "1 9.00 us 9.00 us 9.00 us"
RPC = "[held across RPC]"
OFTEN = "5 4.00 us 2.00 us 800 ns"


@pytest.mark.parametrize("options, expected", [
    ("", [f"{FLUSH} mutex flush+0x10 {RPC}", f"{OFTEN} spinlock often+0x10"]),
    ("-k contended -E 1", [f"{OFTEN} spinlock often+0x10"]),
    ("-k wait_min -Y spinlock,rwlock", ["5 4.00 us 2.00 us 100 ns 800 ns spinlock often+0x10"]),
    ("-Y spinlock --stack-skip 1", ["3 3.00 us 2.00 us 1.00 us spinlock left+0x10",
                                    "2 1.00 us 900 ns 500 ns spinlock right+0x10"]),
    ("-Y mutex --stack-skip 2", [f"{FLUSH} mutex [none] {RPC}"]),
    ("-Y mutex -v", [f"{FLUSH} mutex flush+0x10 {RPC}", "0xffffffff80200222 flush+0x10",
                     "0xffffffff80200153 top+0x10"]),
    ("-Y spinlock -v --max-stack 1", [f"{OFTEN} spinlock often+0x10",
                                      "0xffffffff8020021c often+0x10"]),
    ("-l", [f"{FLUSH} {B[2:]} (mutex)", f"{OFTEN} {A[2:]} table_lock (spinlock)"]),
    ("-t", ["6 13.00 us 9.00 us 2.17 us 7 =a, <b>"]),
    ("-t -x,", ["6, 13000, 9000, 2166, 7, \"'=a, <b>\""]),
    ("-o", [f"4 7.00 us 5.00 us 1.75 us mutex flush+0x10 {RPC}"]),
    ("-o -x;", ["4; 7000; 5000; 1750; mutex; flush+0x10; 6"])])
def test_contention_options(tool, options, expected):
    status, lines, _ = tool("contention", stamped(ours()), *options.split())
    assert status == 0 and [line for line in lines[1:] if line[0] != "#"] == expected


def test_a_view_tells_its_own_losses(tool):
    assert "# Dropped: 3 waits found no room" in " ".join(tool("contention", text(ours()), "-t")[1])
    assert "Dropped" not in " ".join(tool("contention", text(ours()), "-l")[1])


def test_times_have_fitting_units():
    assert [contention.time_text(ns) for ns in (999, 1005, 2_500_000, 10**9, 90 * 10**9)] == [
        "999 ns", "1.01 us", "2.50 ms", "1.00 s ", "1.50 m "]


def test_tables_for_reports():
    (boot,) = parse_text(stamped(ours()))
    assert boot.problems == []
    assert boot.table("lockstat").rows["table_lock spinlock"].values == {
        "contended": 5, "wait_total": 4000, "wait_avg": 800, "wait_max": 2000, "tries": 0,
        "sleeps": 0, "acq": 20, "hold_total": 2000, "hold_avg": 100, "hold_max": 200}
    assert boot.value("lockstat", "[in flush] mutex", "sleeps") == 1
    assert boot.value("lock_owners", "flush mutex", "wait_total") == 7000
    assert boot.table("contention").rows["often spinlock"].values == {
        "contended": 5, "wait_total": 4000, "wait_avg": 800, "wait_max": 2000}


def test_rounding_puts_no_mean_above_its_maximum():
    (boot,) = parse_text(stamped([
        *ours()[-6:-4], "   2   3.83 us   1.91 us   1.91 us   spinlock   sys_munmap+0x5e",
        "End of contention: rows=1 lost=0 unit=ns mode=full"]))
    assert boot.table("contention").rows["sys_munmap spinlock"].values == {
        "contended": 2, "wait_total": 3830, "wait_avg": 1910, "wait_max": 1910}


def test_html_report(tool):
    page = " ".join(tool("report", stamped(ours()), "--format", "html")[1])
    assert page.count("<svg") == 4 and "table_lock spinlock" in page
    assert "Held across an RPC: a mutex, by flush, 6 times." in page


def test_comparison_finds_the_lock_that_got_slower(tool, tmp_path):
    def counted(wait):
        return stamped(ours(wait)).replace("unit=ns", "unit=instructions")

    (tmp_path / "b").write_text(counted(18000))
    status, lines, _ = tool("compare", counted(9000), str(tmp_path / "b"), "--check")
    slower = [line for line in lines if line.endswith("regression")]
    assert status == 1 and len(slower) == 1 and "[in flush] mutex wait_avg" in slower[0]
    page = " ".join(tool("compare", counted(9000), str(tmp_path / "b"), "--format", "html")[1])
    assert "Waits for locks on processor" in page and "18000 instr" in page
