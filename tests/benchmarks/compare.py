"""Verdicts on timed boots: equal builds, also on a loaded host, and planted delays.

Boots are short, and run in rounds. A round has one boot of each kind, in random order, and any two
kinds are compared as pairs, as `make compare` does. The comparisons of equal builds share one pool
of boots: each draws its own rounds and its own coins, so they are not independent experiments.
"""

import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from legoprof.bench.frame import Bench, Figure
from legoprof.cluster.options import RunOptions
from legoprof.compare import judge
from legoprof.compare.model import Comparison, Settings, Side, Verdict
from legoprof.compare.options import DEFAULT_BOOTS
from legoprof.logs import Boot, read_run

ROUNDS = 100
LOADED_ROUNDS = 40
COMPARISONS = 20
_SHORT = "rpc.threads=1 rpc.send=32 rpc.budget_ms=30 tlb.budget_ms=40"
# A planted delay costs some 100 ns more than it asks for, so the rows are not the shortest.
# A parameter, the row of which its delay is to be a tenth, and the tables that it must not move.
_PLANTS = {"RPC handler": ("inject.rpc_handler_ns", ("rpc", "s32-r4096-t1", "p50"), "tlb"),
           "flush path": ("inject.tlb_flush_ns", ("tlb_pages", "20", "latency"), "rpc")}
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def _boot(bench: Bench, words: str = "") -> Boot:
    return read_run(bench.run(RunOptions(cpus=2, append=f"{_SHORT} {words}")).out)


def _compare(pairs: Sequence[Sequence[Boot]]) -> Comparison:
    a, b = (Side(name, [pair[i] for pair in pairs]) for i, name in enumerate("AB"))
    return judge.compare(a, b, Settings(paired=True))


@contextmanager
def _host_load(cores: int) -> Iterator[None]:
    with ExitStack() as spinners:
        for _ in range(cores):
            spinner = spinners.enter_context(subprocess.Popen([sys.executable, "-c", _SPIN]))
            spinners.callback(spinner.kill)
        yield


def _equal_builds(name: str, pool: Sequence[Sequence[Boot]], dice: random.Random) -> Figure:
    clean = 0
    for _ in range(COMPARISONS):
        comparison = _compare([dice.sample(pair, 2)
                               for pair in dice.sample(pool, DEFAULT_BOOTS)])
        # With too few boots for a verdict, finding nothing would prove nothing.
        clean += comparison.has_verdicts and not comparison.having(Verdict.REGRESSION)
    return Figure(f"{name}: clean of {COMPARISONS}", clean, "", at_least=COMPARISONS - 1,
                  detail=f"each {DEFAULT_BOOTS} pairs from one pool of {len(pool)}; "
                         f"{len(comparison.judged)} rows")


def _planted(place: str, delay: int, pairs: Sequence[Sequence[Boot]]) -> Iterator[Figure]:
    _, row, other = _PLANTS[place]

    def outcome(comparison: Comparison) -> tuple[bool, str]:
        line = next(line for line in comparison.lines
                    if (line.node, line.table, line.case, line.metric) == ("processor", *row))
        p = "none" if line.p is None else f"{line.p:.3f}"
        return (line.verdict is Verdict.REGRESSION,
                f"{len(comparison.a.boots)} pairs: {100 * (line.change or 0):+.1f}%, p {p}")

    whole = _compare(pairs)
    found, detail = outcome(whole)
    slower = whole.having(Verdict.REGRESSION)
    yield Figure(f"10% in the {place}: found in its row", found, "", at_least=1,
                 detail=f"{delay} ns; {detail}; {len(slower)} rows slower")
    strays = [line for line in slower if line.table.startswith(other)]
    yield Figure(f"10% in the {place}: {other} rows slower", len(strays), "", at_most=0)
    starts = range(0, len(pairs) - DEFAULT_BOOTS + 1, DEFAULT_BOOTS)
    if parts := [outcome(_compare(pairs[start:start + DEFAULT_BOOTS])) for start in starts]:
        yield Figure(f"10% in the {place}: found by default boots", sum(hit for hit, _ in parts),
                     "", detail=f"of {len(parts)} tries; the first: {parts[0][1]}")


def _tenths(bench: Bench) -> dict[str, int]:
    """For each place, the delay to ask for so that, with its own cost, it is a tenth of the row."""
    plain, least = zip(*((_boot(bench), _boot(bench, "inject.tlb_flush_ns=1")) for _ in range(7)))

    def typical(boots: Sequence[Boot], row: tuple[str, str, str]) -> float:
        # The lower quartile, because a boot that met a busy host can be many times slower.
        return statistics.quantiles([boot.value(*row) for boot in boots])[0]

    local_flush = "tlb_cpus", "0", "latency"
    own_cost = typical(least, local_flush) - typical(plain, local_flush)
    return {place: max(1, round(typical(plain, row) / 10 - own_cost))
            for place, (_, row, _) in _PLANTS.items()}


def measure(bench: Bench) -> Iterator[Figure]:
    dice = random.Random()
    delays = _tenths(bench)
    kinds = {"base": "", "twin": "",
             **{place: f"{_PLANTS[place][0]}={delay}" for place, delay in delays.items()}}
    rounds = [{kind: _boot(bench, kinds[kind]) for kind in dice.sample(list(kinds), len(kinds))}
              for _ in range(DEFAULT_BOOTS if bench.quick else ROUNDS)]
    twins = [(each["base"], each["twin"]) for each in rounds]
    yield _equal_builds("equal builds", twins, dice)
    for place, delay in delays.items():
        yield from _planted(place, delay, [(each["base"], each[place]) for each in rounds])

    # Half of the boots, wherever they fall: many pairs have the load on one side only.
    count = 2 * (DEFAULT_BOOTS if bench.quick else LOADED_ROUNDS)
    spinners = max(1, len(os.sched_getaffinity(0)) // 2)
    boots = []
    for loaded in dice.sample([True, False] * (count // 2), count):
        with _host_load(spinners if loaded else 0):
            boots.append(_boot(bench))
    yield _equal_builds("equal builds, half under load", list(zip(boots[::2], boots[1::2])), dice)
