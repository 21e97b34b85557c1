"""Valid inputs to start fuzzing from: `seeds.py FOLDER NAME...` fills FOLDER/NAME.corpus."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = map(str, (TESTS, TESTS / "host", TESTS.parent / "tools"))

from legoprof.guest import initrd  # noqa: E402
from legoprof.trace import synthetic  # noqa: E402
from made_traces import EVENTS, PAGE_READ, record  # noqa: E402

PROGRAM = """
int counts[3000], step = 3;
int next(int n) { return counts[n] += step; }
int __next(int n) __attribute__((alias("next")));
void _start(void) { for (;;) next(1); }
"""
COMMANDS = ["help", "ls /", "cat /notes /match/pcache_*", "set", "sleep 0x10",
            "set number=4K list=1,2,64", "boot text='two words'", "boot choice=two",
            "echo point \"a \\\" b\" c\\ d > /control", "on 1 echo '' '>' > /x", "# a comment"]


def loader():
    """Small programs, whose segments share pages or have their own."""
    for flags in (["-static", "-Wl,-z,max-page-size=16"], ["-static", "-Wl,-z,noseparate-code"],
                  ["-static-pie", "-fpie", "-Wl,-z,max-page-size=16,-z,execstack"]):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["gcc", "-nostdlib", "-O", *flags, "-o", f"{folder}/a", "-xc", "-"],
                           input=PROGRAM, text=True, check=True, timeout=120)
            yield Path(folder, "a").read_bytes()


def console():
    for command in COMMANDS:
        line = command.encode()
        yield b"\0" + initrd.pack({".rc": initrd.Member(line + b"\r\n"),
                                   "notes": initrd.Member(b"one\ntwo")})
        yield b"\1" + line + b"x\x7f\r\x1b[A\x1b[D\x1b[3~\x17\x01\x0b\x03\x04"
        yield b"\2" + b"7 " + line + b"\n"
    yield b"\2" + b"7 on a \xe7\1\x19\n8 echo b\xe7\0\xcc\n"  # close to the two limits


def names():
    yield b"#! /bin/env -S sh \t\n\0dusr/bin\0fusr/bin/env\0lbin\0usr/../usr/bin/\0?/bin/./env"
    yield b"#!a\0la\0b\0lb\0/a\0d.symbols/c\0fc\0?c/\0?a/x\0?no/such\0?tmp/.."


def _trace(node, cpus, trips=()):
    out = io.BytesIO()
    writer = synthetic.Writer(out, EVENTS, len(cpus), node,
                              more_lines=["symbol 1000 10 table", "string 2000 fill"])
    if trips:
        writer.trips(trips)
    for cpu, records in enumerate(cpus):
        writer.records(cpu, records)
        writer.marks([1000] * len(cpus))
    writer.end()
    return out.getvalue()


def traces():
    """A remote miss on two nodes; and a contended lock, texts and a gap on one."""
    def rpc(ticks, step):
        return record(ticks, f"rpc_{step}", 64, PAGE_READ, 1)

    def lock(ticks, step, thread):
        return record(ticks, f"lock_{step}", 0x1008, 0x1002, 0, thread)

    miss = _trace(0, [[record(1000, "pcache_miss", 0x5000), record(1100, "pcache_lock", 1050),
                       rpc(1200, "send"), rpc(1900, "return"), record(1950, "pcache_evict", 1910),
                       record(2000, "pcache_mapped", 0x5000)]],
                  trips=[(1, 100, 5150, 200), (1, 800, 5850, 900)])
    miss += _trace(1, [[rpc(6300, "receive"), rpc(6400, "handle"), rpc(6700, "reply")]])
    locks = _trace(0, [
        [record(1000, "recording", 1), record(1010, "switch", 0x6b726f77), lock(1100, "acquire", 1),
         lock(1300, "release", 1), record(1400, "point", 1050, 0x2000), record(1500, "switch")],
        [lock(1200, "wait", 2), lock(1310, "acquire", 2), record(1320, "marker", 0x22, 0, 1),
         record(1330, "marker", 0x2c, 0, 0x100), record(1400, "gap"), record(1500, "gap_end", 3)]])
    for view in range(7):
        yield from (bytes([view, 0]) + files for files in (miss, locks))


if __name__ == "__main__":
    for make in (loader, names, console, traces):
        if make.__name__ in sys.argv[2:]:
            corpus = Path(sys.argv[1], f"{make.__name__}.corpus")
            corpus.mkdir(exist_ok=True)
            for number, seed in enumerate(make()):
                (corpus / f"seed{number}").write_bytes(seed)
