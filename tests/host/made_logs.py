"""Logs whose numbers are known, in our format and in LegoOS's, and a way to run the command."""

import contextlib
import io
import math
import random
from types import SimpleNamespace

from legoprof import cli, logs

SIZES = [(32, 4), (32, 4096), (4200, 4), (4200, 4096)]
POINTS = {"flush_tlb_others": (45, 66374), "rpc_call": (1000, 1250), "never_ran": (0, 0)}
HOT = {"load_sixty": 181, "load_thirty": 90, "load_ten": 21}  # and 10 that are not shown


def steady(table, case):
    return 1


def noisy(seed, shared=0.03, own=0.02, **factors):
    """A boot's noise: a part that all rows share, a part of each row's own, a factor a table."""
    dice = random.Random(seed)
    common = dice.gauss(0, shared)
    return lambda table, case: (math.exp(common + dice.gauss(0, own))
                                * factors.get(table.partition("_")[0], 1))


def header(node="0 processor", unit="ns", config="CONFIG_NR_CPUS=64", **fields):
    fields = {"log format": 1, "build id": "ab" * 20, "revision": "1a2b3c4d5e6f",
              "config": f"CONFIG_PROFILING=y {config}", "node": node, "cpus": 4, "unit": unit,
              "accelerator": "tcg", "transport": "shm", **fields}
    return [f"legoprof: {key}: {value}" for key, value in fields.items()]


def end(name, rows, unit, lost=0):
    """A unit of None stands for LegoOS, which has no end lines."""
    return [f"End of {name}: rows={rows} lost={lost} unit={unit}"] if unit else []


def tlb(unit, scale=steady, pages=41):
    def row(word, count, ns):
        ns = round(ns * scale(f"tlb_{word}", count))
        more = f"  min: {ns - 9:9} p99: {2 * ns:9} n:   200" + " [oversubscribed]" * (
            word == "cpus" and count > 1)
        return f" ... nr_{word}: {count:3} latency: {ns:9} ns" + more * bool(unit)

    sweep = [f" ... sweep_pages: {n:3} single: {n * 650 + 900:9} ns  all:     31000 ns  n:    60"
             for n in (8, 32, 64)]
    return ["Profile (#0) TLB Shootdown at CPU0 ...", " FLUSH_ALL #nr_cpus",
            *(row("cpus", n, 90 + 4000 * n) for n in (3, 2, 1, 0)),
            " CPU0 -> CPU1 #ceiling=33 #nr_pages",
            *(row("pages", n, 3000 + 200 * n if n <= 33 else 7000) for n in range(1, pages + 1)),
            *[*sweep, " Best ceiling: 48 pages (configured: 33)"] * bool(unit),
            "Profile TLB Shootdown at CPU0 ... done", *end("tlb", 7 + pages, unit)]


def rpc(unit, scale=steady):
    """Thread i of a case takes 2i ns longer than the first."""
    lines = ["RPC benchmark: transport shm, up to 1000 calls a thread"] * bool(unit)
    for send, reply in SIZES:
        for threads in (1, 2, 4):
            ns = round((968 + send + reply - 4) * threads * scale("rpc", (send, reply, threads)))
            mark = " [oversubscribed]" * (threads > 1)
            lines.append(f"RPC Profile. [Peer node: 1. nr_threads: {threads}. "
                         f"nr_run/case: 1000. send: {send} reply {reply}]")
            lines += [f"    CPU{8 + i:2} Profile: s{send:4}-r{reply:4}. Avg: {ns + 2 * i} ns."
                      + f" p50: {ns - 77} ns. p99: {3 * ns} ns. calls/s: 5000.{mark}" * bool(unit)
                      for i in range(threads)]
            lines += [f"    All threads: calls/s: {10**9 * threads // ns}. min: {ns // 2} "
                      f"p10: {ns - 200} p25: {ns - 150} p50: {ns - 100} p75: {ns + 90} "
                      f"p90: {ns + 300} p99: {2 * ns} p99.9: {9 * ns} max: {99 * ns} ns."
                      ] * bool(unit)
    for case in ("pcache_miss", "pcache_flush"):
        ns = round(6000 * scale("rpc", case))
        lines.append(f"    CPU 0 Profile: {case}. Avg: {ns} ns."
                     + f" p50: {ns - 5} ns. p99: 9000 ns. calls/s: 150000. n: 1000." * bool(unit))
    return lines + end("rpc", 30, unit)


def points(unit, rows=POINTS):
    more = ["Min(ns)", "Max(ns)", "p50(ns)", "p99(ns)", "p99.9(ns)"] * bool(unit)
    rule = "  ".join("-" * width for width in [7, 35, 16, 16, 16] + [10] * len(more))
    return ["Kernel Profile Points",
            f" Status  {'Name':>35}  {'Total(s)':>16}  {'NR':>16}  {'Avg(ns)':>16}"
            + "".join(f"  {word:>10}" for word in more), rule,
            *(f"     on  {name:>35}  {nr * avg / 1e9:16.9f}  {nr:16}  {avg:16}"
              + "".join(f"  {ns:10}" for ns in (avg // 2, 9 * avg, avg, 3 * avg, 8 * avg) if unit)
              for name, (nr, avg) in rows.items()),
            rule, *["# Probe cost: 52 ns a span."] * bool(unit), *end("points", len(rows), unit)]


def heatmap(unit, rows=HOT):
    """Like LegoOS, it prints the remainder where the decimals belong."""
    total = sum(rows.values()) + 10
    rule = "----------------  --------------------  ----------  ---------"
    return [f"Kernel Heatmap (top #{len(rows)})",
            "         Address              Function          NR          %", rule,
            *(f"ffffffff8102{i:04x}  {name:>20}  {nr:10}  {100 * nr // total:6}."
              f"{100 * nr % total % 100:02}" for i, (name, nr) in enumerate(rows.items())),
            rule, f"{total:50}     100.00", *end("heatmap", len(rows), unit)]


def generic(name, headings, rows, unit="ns", lost=0):
    rule = "  ".join(["-" * 18] + ["-" * 12] * len(headings))
    lines = [f"{case:18}" + "".join(f"  {cell:>12}" for cell in cells)
             for case, cells in [("case", headings), *rows.items()]]
    return [f"Report {name}: made for a test", lines[0], rule, *lines[1:], rule,
            *end(name, len(rows), unit, lost)]


def tables(unit="ns", scale=steady):
    return [*tlb(unit, scale), *rpc(unit, scale), *points(unit), *heatmap(unit)]


def ours(scale=steady, unit="ns", **fields):
    probes = {case: [f"{ns * scale('overhead', case):.3f}", "25.000", 400]
              for case, ns in (("clock_pair", 26.12), ("point_on", 49.31))}
    return [*header(unit=unit, **fields), *tables(unit, scale),
            *generic("overhead", ["p50(ns)", "min(ns)", "n"], probes, unit)]


def legoos(scale=steady):
    return tables(None, scale)


def stamped(lines, start=1.0):
    return "".join(f"[{start + i / 1000:12.6f}] {line}\n" for i, line in enumerate(lines))


def read(lines):
    (boot,) = logs.parse_text(stamped(lines))
    return boot


def numbers(boot):
    return {(node.name, table.name, row.case, metric, table.units[metric]): value
            for node, table in boot.whole_tables() for row in table.rows.values()
            for metric, value in row.values.items()}


def save_runs(folder, boots, power_off=True):
    """A log with a header gets its last line, unless it has one or is to stay cut."""
    for number, lines in enumerate(boots, 1):
        if power_off and lines[0].startswith("legoprof: ") and "Power off" not in lines[-1]:
            lines = [*lines, "Power off: status 0"]
        (folder / f"boot{number}").mkdir(parents=True)
        (folder / f"boot{number}/processor.log").write_text(stamped(lines))
    return folder


def legoprof(*arguments):
    """The command, run in this process to save starting Python and scipy each time."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.main(list(map(str, arguments)))
    return SimpleNamespace(status=status, out=out.buffer.getvalue().decode(),
                           err=err.buffer.getvalue().decode())
