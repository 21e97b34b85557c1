"""The last lines of `legoprof run`: the key figures, what they mean, and what to type next."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from legoprof import layout
from legoprof.cluster import image
from legoprof.cluster.options import DEFAULT_RAM, RunOptions
from legoprof.errors import UsageError
from legoprof.exact import costs, reader
from legoprof.exact.model import busy, merge
from legoprof.logs import Boot, NodeLog, Table, read_run
from legoprof.names import demangle
from legoprof.report import words

_LONGEST_NAME = 60
_WIDEST_COMMAND = 76
_MOSTLY_WAITING = 50  # percent
_NOTABLE_STEAL = 5  # percent
_FEWEST_SAMPLES = 20  # a share of fewer says nothing


def _name(case: str) -> str:
    name = demangle(case.partition("@0x")[0])
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."


def _cell(table: Table, case: str, metric: str) -> str | None:
    value = table.column(metric).get(case)
    return None if value is None else words.quantity(value, table.units[metric])


def _program(summary: Table) -> Iterator[tuple[str, str]]:
    program = summary.title.removeprefix("summary: ")
    yield "Program", (f"{program} ran for {_cell(summary, 'run', 'time')}; its threads "
                      f"waited for remote memory {_cell(summary, 'remote_wait', 'share')} "
                      "of the time")
    if summary.column("share").get("host_steal", 0) >= _NOTABLE_STEAL:
        yield "Host", (f"took another {_cell(summary, 'host_steal', 'share')} of the time, by not "
                       "running a virtual CPU during misses")
    misses = (f"{_cell(summary, 'misses', 'nr')} in the pcache, "
              f"{_cell(summary, 'remote_misses', 'nr')} of them remote")
    if median := _cell(summary, "remote_miss_p50", "time"):
        misses += (f"; a remote one takes {median} "
                   f"(median), or {_cell(summary, 'remote_miss_p99', 'time')} (p99)")
    yield "Misses", misses


def _figures(tables: dict[str, Table]) -> Iterator[tuple[str, str]]:
    if "summary" in tables:
        yield from _program(tables["summary"])
    if (table := tables.get("pcache_functions")) and (top := next(iter(table.rows), None)):
        yield "Most misses", f"{_name(top)}, with {_cell(table, top, 'share')} of them"
    if (table := tables.get("heatmap")) and (top := next(iter(table.rows), None)):
        if (samples := int(table.facts.get("samples", 0))) >= _FEWEST_SAMPLES:
            yield "Hottest code", (f"{_name(top)}, in {_cell(table, top, 'percent')} of the "
                                   f"{samples} samples of busy CPUs")
    if (table := tables.get("rpc")) and (median := _cell(table, "s32-r4-t1", "p50")):
        yield "RPC", f"{median} for a small call to a memory node and its reply (median)"
    if (table := tables.get("tlb_cpus")) and (median := _cell(table, "1", "latency")):
        yield "TLB shootdown", f"{median} to flush the TLB of one other CPU (median)"


def _dearest(out: Path) -> tuple[str, float] | None:
    """By the exact profile: the function with most work, and its share. Programs count first."""
    try:
        profile = reader.load(str(out))
    except UsageError:
        return None
    programs = [phase for phase in profile.phases if phase.name.startswith("/")]
    found = {function.name: busy(each.own) for function, each in costs.by_function(
        profile, merge(programs) if programs else profile.whole).items()}
    name = max(found, key=found.__getitem__, default=None)
    return None if name is None else (name, found[name] / max(sum(found.values()), 1))


def _meaning(node: NodeLog) -> Iterator[str]:
    if partial := words.partial_notice(node):
        yield partial
    summary, pcache = node.whole_tables.get("summary"), node.whole_tables.get("pcache")
    if (summary and summary.column("share").get("remote_wait", 0) >= _MOSTLY_WAITING
            and pcache and pcache.column("nr").get("evictions")):
        yield "Remote memory limits this program: its pages do not all stay in the pcache."
    accelerator = node.header.get("accelerator", "an unknown accelerator")
    yield words.notice(node) or f"Measured under {accelerator}, in a virtual machine on this host."
    if not node.exact and words.signs_of_a_busy_host(node):
        yield "The host was busy, which makes times longer. --deterministic does not depend on it."


def _is_special(kernel: Path | None) -> bool:
    """Whether `legoprof run` would boot another image, or none, unless it is told."""
    try:
        return kernel is not None and not kernel.samefile(image.default_path())
    except (UsageError, OSError):
        return True


def _same_work(options: RunOptions) -> list[str]:
    settings = {"--cpus": options.cpus, "--pcache": options.pcache,
                "--pcache-ways": options.pcache_ways, "--pcache-policy": options.pcache_policy,
                "--prefetch": options.prefetch, "--append": options.append or None,
                "--link-delay": f"{options.link_delay}ns" if options.link_delay else None,
                "--memory-nodes": options.memory_nodes, "--memory-cpus": options.memory_cpus,
                "--memory": options.memory if options.memory != DEFAULT_RAM else None}
    pairs = [*settings.items(), *(("--file", path) for path in options.files),
             *(("--dir", path) for path in options.folders),
             *(("--env", entry) for entry in options.environment),
             *(("--probe", name) for name in options.probes),
             *(("-c", command) for command in options.commands)]
    return [*(word for name, value in pairs if value is not None for word in (name, str(value))),
            "--", *options.program]


def _next_steps(boot: Boot, out: Path, options: RunOptions,
                dearest: str | None) -> Iterator[tuple[list[str], str]]:
    """Each needs no more than `legoprof run` does."""
    folder = f"./{out}" if str(out).startswith("-") else str(out)
    yield ["report", folder], "every table, of every node"
    if dearest:
        name = dearest if len(dearest) <= _LONGEST_NAME else "FUNCTION"
        yield ["annotate", folder, name], "its source, with each line's cost"
        if options.program:
            yield ["graph", folder, "pcache_fault"], "a whole miss, on both nodes"
    if (out / "processor.trace").exists():
        yield ["trace", folder, "--summary"], "what the trace holds"
    if (out / "processor.samples").exists():
        yield ["export", folder, "--format", "folded", "-o", "-"], "the sampled stacks"
    if "lockstat" in boot.node().whole_tables:
        yield ["contention", folder], "who waited for locks"
    if options.record_pages:
        yield ["whatif", folder], "other sizes and policies, and what would help"
    run = ["run", *(["--kernel", str(options.kernel)] if _is_special(options.kernel) else [])]
    if options.program and not boot.exact and not boot.node().failure and options.node is None:
        yield ([*run, "--no-bench", "--machine", "legoos", *_same_work(options)],
               "the same, on a simulated machine")
    elif options.program and options.simulation and not options.exact and not boot.node().failure:
        mode = ["--machine", options.machine.source] if options.machine else ["--deterministic"]
        yield ([*run, "--no-bench", *mode, "--exact", *_same_work(options)],
               "the same, by function and line")
    if not options.interactive:
        yield [*run, "--no-bench", "--interactive"], "a console; try `help`"


def render(out: Path, options: RunOptions) -> list[str]:
    try:
        boot = read_run(out)
    except UsageError:  # the run has no table, and its error says why
        return []
    except ModuleNotFoundError as error:
        return [f"legoprof: warning: no conclusion: {layout.missing_module(error)}"]
    figures = list(_figures(boot.node().whole_tables))
    if dearest := _dearest(out):
        figures = [figure for figure in figures if figure[0] != "Hottest code"]
        figures.append(("Most work", f"{_name(dearest[0])}, with {dearest[1]:.1%} of it, exactly"))
    lines = [f"  {label:14} {text}" for label, text in figures]
    if figures or boot.node().partial:
        lines = ["Results:", *lines, *(f"  {text}" for text in _meaning(boot.node()))]
    steps = {shlex.join([layout.command(), *arguments]): purpose
             for arguments, purpose in _next_steps(boot, out, options, dearest and dearest[0])}
    width = min(max(map(len, steps)), _WIDEST_COMMAND)
    return ["", *lines, "Next:",
            *(f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())]
