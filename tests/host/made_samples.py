"""Makes the files and log tables of a node that has sampled stacks."""

import struct

import made_logs as made

TEXT = 0xffffffff80200000
PROGRAM = 0x400000


def record(kind, small=0, words=(), text=""):
    body = struct.pack(f"<{len(words)}Q", *words) + text.encode()
    body += bytes(-len(body) % 8)
    return struct.pack("<HHI", kind, 8 + len(body), small) + body


def sample_file(stacks, lost=0):
    """`stacks` has a count for each "thread;outermost;...;innermost". `user:` marks a program's."""
    data = b"LEGOSMP1" + record(2, words=(TEXT, TEXT + (1 << 20)))
    starts = {}
    for stack, count in stacks.items():
        thread, *names = stack.split(";")
        for name in names:
            if name not in starts:
                starts[name] = (PROGRAM if name.startswith("user:") else TEXT) + 64 * len(starts)
                data += record(3, words=(starts[name], 64), text=name.removeprefix("user:"))
        for time in range(count):
            data += struct.pack(f"<HHHBBIIQ24s{len(names)}Q", 0, 48 + 8 * len(names), 0, len(names),
                                0, 7, 1_000_000, time, thread.encode(),
                                *(starts[name] + time % 64 for name in reversed(names)))
    return data + record(6, words=(sum(stacks.values()) + lost, lost, 0, 0, 0, 0, 0))


def table(stacks, not_shown=0):
    kept = sum(stacks.values()) + not_shown
    return ["Sampled Stacks (top #200)", "        NR       %  Thread;outermost;...;innermost",
            *(f"{count:10}  {100 * count / kept:6.2f}  {stack}" for stack, count in stacks.items()),
            f"End of stacks: rows={len(stacks)} lost=0 unit=ns kept={kept} taken={kept} idle=0 "
            "missed=0 period_us=1000"]


def save_run(folder, stacks, lost=0):
    folder.mkdir(parents=True)
    (folder / "processor.log").write_text(made.stamped([*made.ours(), *table(stacks)]))
    (folder / "processor.samples").write_bytes(sample_file(stacks, lost))
    return folder
