"""However a log was saved, it reads like the clean one; and the reader's limits hold."""

import bz2
import gzip
import lzma
import tracemalloc

import made_logs as made
import pytest

from legoprof import logs
from legoprof.errors import UsageError
from legoprof.logs import limits

BOTH = pytest.mark.parametrize("make", [made.ours, made.legoos])


def each(pattern):
    return lambda lines: "".join(pattern.format(line) + "\n" for line in lines)


SAVED = {
    "crlf": lambda lines: made.stamped(lines).replace("\n", "\r\n"),
    "crcrlf": lambda lines: made.stamped(lines).replace("\n", "\r\r\n"),
    "cr": lambda lines: made.stamped(lines).replace("\n", "\r"),
    "no last newline": lambda lines: made.stamped(lines)[:-1],
    **{name: lambda lines, name=name: made.stamped(lines).replace("\n", "\r\n").encode(name)
       for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    "gzip": lambda lines: gzip.compress(made.stamped(lines).encode()),
    "gzip of utf-16": lambda lines: gzip.compress(made.stamped(lines).encode("utf-16")),
    "xz": lambda lines: lzma.compress(made.stamped(lines).encode()),
    "bzip2": lambda lines: bz2.compress(made.stamped(lines).encode()),
    "bzip2 -1": lambda lines: bz2.compress(made.stamped(lines).encode(), 1),
    "firmware": lambda lines: b"\x1bc\x1b[?7l\x1b[2J\xff\xfe\0SeaBIOS\r\nBooting from ROM.."
                              + made.stamped(lines).encode(),
    "no stamps": each("{}"),
    "no indent": lambda lines: each("{}")(" ".join(line.split()) for line in lines),
    "web page": lambda lines: made.stamped(lines).replace("  ", " \xa0"),
    "colour": each("\x1b[32m[    1.000000] \x1b[0m\x1b[1;33m{}\x1b[m"),
    "prompt": each("\r\x1b[Klego> cat\x1b[3D\r\x1b[K[    1.000000] {}\r"),
    "dmesg -T": each("[Fri Dec  5 05:41:42 2025] {}"),
    "dmesg -T, German": each("[Fr Mär  7 05:41:42 2025] {}"),
    "dmesg -H": each("[  +0.000012] {}"),
    "dmesg -r": each("<6>[    1.000000] {}"),
    "dmesg -x": each("kern  :info  : [    1.000000] {}"),
    "dmesg iso": each("2025-12-05T05:41:42,123456+01:00 {}"),
    "caller id": each("[    1.000000][    T1] {}"),
    "kmsg": each("6,339,5140900,-;{}"),
    "syslog": each("Dec  5 05:41:42 wuk-01 kernel: [    1.000000] {}#015"),
    "rsyslog": each("2025-12-05T05:41:42.123456+01:00 wuk.example kernel: {}"),
    "journal": each("Dec 05 05:41:42 wuk kernel: {}"),
    "journal of a service": each("Dec 05 05:41:42 wuk qemu-system-x86_64[812]: {}"),
    "journal, monotonic": each("[   12.000000] wuk kernel: {}"),
    "journal, full": each("Fri 2025-12-05 05:41:42 UTC wuk kernel: {}"),
    "journal, German": each("Mär 05 05:41:42 wuk kernel: {}"),
    "ci": each("2025-12-05T05:41:42.1234567Z [    1.000000] {}"),
    "grep": each("runs/1/processor.log:12:[    1.000000] {}"),
    "mail": lambda lines: "Report back: is this slow?\n\n```\n" + each("> > {}")(lines)
                          + "```\n-- \nEnd of story: yes\n",
    "other messages": each("[    1.000000] {}\n[    1.000001] smp: CPU 3 woke on vector 2 of 4"),
    "a very long line": lambda lines: "x" * 300_000 + "\n" + made.stamped(lines),
    "saved twice": lambda lines: made.stamped(lines) * 2,
    "then dmesg -T": lambda lines: made.stamped(lines) + SAVED["dmesg -T"](lines),
    "cut, then saved again": lambda lines: made.stamped(lines[:30]) + made.stamped(lines),
}


@BOTH
@pytest.mark.parametrize("form", SAVED)
def test_it_reads_like_the_clean_log(make, form):
    clean = made.read(make())
    (boot,) = logs.parse_text(SAVED[form](make()))
    assert not boot.problems
    assert made.numbers(boot) == made.numbers(clean)
    assert (boot.node().header, boot.node().config) == (clean.node().header, clean.node().config)


@pytest.mark.parametrize("overwritten", [0, 20, 70])
def test_a_replay_adds_nothing_and_undoes_nothing(overwritten):
    lines = made.ours() + made.points("ns", {"rpc_call": (7, 100)})
    boot = made.read([*lines, f"dmesg: begin, {len(lines)} lines, {overwritten} overwritten",
                      *lines[overwritten:], "dmesg: end"])
    assert not boot.problems and made.numbers(boot) == made.numbers(made.read(lines))
    assert [t.rows["rpc_call"].values["nr"] for t in boot.node().printings["points"]] == [1000, 7]


def counts(text):
    (boot,) = logs.parse_text(text)
    assert not boot.problems
    return [table.rows["p"].values["nr"] for table in boot.node().printings["points"]]


def printings(*numbers):
    return [line for number in numbers for line in made.points("ns", {"p": (number, 1)})]


def replay(text, skipped=0):
    kept = "".join(text.splitlines(True)[skipped:])
    return f"dmesg: begin, 9 lines, {skipped} overwritten\n{kept}dmesg: end\n"


@pytest.mark.parametrize("save, head", [(made.stamped, made.header()), (made.stamped, []),
                                        (each("{}"), made.header())])
@pytest.mark.parametrize("skipped", [0, 12, 20])
def test_a_table_that_is_printed_again_unchanged_counts_again(save, head, skipped):
    text = save(head + printings(1, 1, 2, 1, 1))
    assert counts(text) == counts(text * 2) == [1, 1, 2, 1, 1]
    assert counts(text + replay(text, skipped)) == [1, 1, 2, 1, 1]


def test_a_later_copy_of_the_log_may_add_only_a_repeat():
    lines = made.header() + printings(1)
    assert counts(made.stamped(lines) + made.stamped(lines + printings(1))) == [1, 1]


def test_a_repeat_that_only_dmesg_has_counts():
    lines = made.header() + printings(1)
    assert counts(made.stamped(lines) + replay(made.stamped(lines + printings(1)))) == [1, 1]


def test_a_replay_of_more_printings_than_are_kept_leaves_the_last_one_last():
    text = made.stamped(made.header() + printings(*range(1, 71)))
    assert counts(text + replay(text)) == list(range(7, 71))
    assert counts(text + replay(text[:len(text) // 20].rpartition("Kernel")[0]))[-1] == 70


def test_a_repeat_that_is_cut_short_is_named():
    assert made.read(made.header() + printings(1, 1)[:-1]).problems


@BOTH
@pytest.mark.parametrize("save", [made.stamped, each("{}")])
def test_several_boots_in_one_file(make, save):
    boots = [make(made.noisy(seed)) for seed in range(3)]
    found = logs.parse_text("".join(map(save, boots)))
    assert list(map(made.numbers, found)) == [made.numbers(made.read(boot)) for boot in boots]


def test_nodes_from_a_terminal_a_folder_and_cat(tmp_path):
    processor = made.stamped(made.ours())
    memory = made.stamped(made.header("1 memory") + made.tlb("ns", made.noisy(1)))
    (tmp_path / "processor.log").write_text(processor)
    (tmp_path / "memory1.log.gz").write_bytes(gzip.compress(memory.encode()))
    (tmp_path / "stdout").write_text(made.stamped(made.points("ns", {"forged": (1, 1)})))
    folder = logs.read_run(tmp_path)
    assert list(folder.nodes) == ["processor", "memory1"]
    assert folder.table("tlb_cpus").rows != folder.table("tlb_cpus", "memory1").rows

    mixed = processor.splitlines(True)
    for i, line in enumerate(memory.splitlines(True)):
        mixed.insert(2 * i, f"memory1| {line}")
    for text in ("legoprof: booting\n" + "".join(mixed), processor + memory, memory + processor):
        (boot,) = logs.parse_text(text)
        assert not boot.problems and made.numbers(boot) == made.numbers(folder)


def test_a_folder_of_runs_is_read_in_order(tmp_path):
    made.save_runs(tmp_path, [made.points("ns", {"p": (n, 1)}) for n in range(1, 12)])
    (tmp_path / "notes.txt").write_text("ran on Friday")
    skipped = []
    boots = logs.read_boots(tmp_path, skipped)
    assert [boot.value("points", "p", "nr") for boot in boots] == list(range(1, 12))
    assert skipped == [str(tmp_path / "notes.txt")]


@pytest.mark.parametrize("data, message", [
    (b"", "no table found"), (b"hello\n", "no table found"), (bytes(range(256)), "no table found"),
    (b"\x7fELF\2", "a program"), (b"PK\3\4", "zip"),
    (gzip.compress(made.stamped(made.ours()).encode())[:-30], "cut short"),
    (made.stamped([*made.header(), "Kernel panic: no memory"]), "said 'Kernel panic: no memory'"),
    (made.stamped(made.ours(**{"log format": 2})), "log format 2")], ids=range(8))
def test_what_is_no_log_says_so(data, message):
    with pytest.raises(UsageError, match=message):
        logs.parse_text(data)


@pytest.mark.parametrize("limit, value, message", [
    ("MAX_LOG_BYTES", 20_000, "larger than"), ("MAX_NUMBERS", 1500, "1500 numbers"),
    ("MAX_TABLE_ROWS", 40, "40 rows"), ("MAX_BOOTS", 2, "2 boots"), ("MAX_TABLES", 3, "3 diff")])
def test_limits(monkeypatch, limit, value, message):
    text = "".join(made.stamped(made.ours(made.noisy(seed))) for seed in range(3))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UsageError, match=message):
        logs.parse_text(gzip.compress(text.encode()))


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.log", "wb") as file:
        file.write(b"PK\3\4")  # would give another message, if it were read
        file.truncate(limits.MAX_LOG_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 1024 MiB"):
        logs.read_run(tmp_path / "huge.log")


@pytest.mark.parametrize("filler", ["[    2.000000] smp: all is well\n", "no newline "])
def test_memory_does_not_grow_with_the_log(tmp_path, filler):
    path = tmp_path / "big.log"
    path.write_text(filler * (20_000_000 // len(filler)) + "\n" + made.stamped(made.ours()))
    tracemalloc.start()
    try:
        boot = logs.read_run(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert made.numbers(boot) == made.numbers(made.read(made.ours())) and peak < 2_000_000
