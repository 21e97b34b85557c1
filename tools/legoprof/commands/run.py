"""`legoprof run`: the command line of legoprof.cluster.launch."""

import argparse
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from legoprof.cluster import options as defaults
from legoprof.cluster import transports
from legoprof.cluster.options import RunOptions, parse_size, parse_time
from legoprof.errors import UsageError
from legoprof.machine import costs
from legoprof.nodes import MAX_MEMORY_NODES

SUMMARY = "boot a cluster in QEMU, run commands on it and save its logs"


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which Path would take for the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("machines").add_argument
    add("--kernel", type=_path, metavar="IMAGE",
        help="the kernel (default: build/vmImage, or else the installed one)")
    add("--cpus", type=int, metavar="N",
        help=f"the processor's CPUs, 1 to {defaults.MAX_CPUS} (default: {defaults.DEFAULT_CPUS})")
    add("--memory-nodes", type=int, metavar="N",
        help=f"memory nodes, 0 to {MAX_MEMORY_NODES} (default: 1)")
    add("--memory-cpus", type=int, metavar="N",
        help=f"each memory node's CPUs (default: {defaults.DEFAULT_MEMORY_CPUS}, "
             "or 1 with --cpus 1)")
    add("--memory", metavar="SIZE", default=f"{defaults.DEFAULT_RAM >> 20}M",
        help="each memory node's RAM (default: %(default)s)")
    add("--transport", metavar="|".join(transports.names()),
        help="the link between the managers (default: shm)")
    add("--link-delay", metavar="TIME", default="0",
        help="add this to each round trip, such as 800ns, 5us or 1ms (default: 0)")
    add("--accel", metavar="|".join(defaults.ACCELERATORS), default="auto",
        help="auto times both once, and takes the faster (default: auto)")
    add("--deterministic", action="store_true",
        help="give each CPU a clock that counts instructions: every boot gives the same tables")
    add("--machine", metavar="NAME|FILE",
        help="the same in simulated nanoseconds, by a machine's costs; see `legoprof machine list`")
    add("--append", action="append", default=[], metavar="WORDS",
        help="add name=value words to every node's kernel command line")

    add = parser.add_argument_group("--transport roce").add_argument
    add("--pcap", type=_path, metavar="FILE", help="save every frame, for tshark or Wireshark")
    add("--node", type=int, metavar="N", help="start only this node; 0 is the processor")
    add("--link", action="append", default=[], metavar="LINK",
        help="with --node: udp:HERE:PORT,THERE:PORT, tap:NAME or fd:N; may be repeated. "
             "It must be a trusted link")

    add = parser.add_argument_group("pcache").add_argument
    add("--pcache", metavar="SIZE", help="the processor's cache of remote pages (default: 8M)")
    add("--pcache-ways", type=int, metavar="N", help="lines in each set, 4 to 64 (default: 8)")
    add("--pcache-policy", metavar="lru|fifo|random", help="what to evict (default: lru)")
    add("--prefetch", type=int, metavar="PAGES",
        help="the most pages to fetch ahead at once, 0 to 16 (default: 0)")

    add = parser.add_argument_group("work").add_argument
    add("--no-bench", action="store_true", help="skip the boot benchmarks")
    add("--file", type=_path, action="append", default=[], metavar="PATH",
        help="put a file at /BASENAME on the processor; may be repeated")
    add("--dir", type=_path, action="append", default=[], metavar="PATH",
        help="show a copy of this folder, or file, at the same absolute path; may be repeated")
    add("--env", action="append", default=[], metavar="NAME=VALUE",
        help="set this in the program's environment; may be repeated")
    add("-c", dest="commands", action="append", default=[], metavar="COMMAND",
        help="run a console command after the boot; may be repeated")
    add("program", nargs="*", metavar="-- PROGRAM ARG",
        help="then run this Linux x86-64 program, or a sample such as scan")
    add("--trace", metavar="EVENTS",
        help="trace these events on all nodes from the start: all, or a list such as pcache,rpc")
    add("--exact", action="store_true",
        help="with --deterministic or --machine: count every instruction, by function and line")
    add("--record-pages", action="store_true",
        help="in a simulated run: save every page reference, for `legoprof whatif`")
    add("--only-totals", action="store_true", help=argparse.SUPPRESS)
    add("--probe", dest="probes", action="append", default=[], metavar="FUNCTION",
        help="time this kernel function, as a row of the points table; may be repeated")
    add("--interactive", action="store_true",
        help="then give the console to you; `poweroff` or Ctrl-D ends the run")
    add("--http-port", type=int, metavar="PORT",
        help="serve /lockstat and /prof on this loopback port; 0 for any free one "
             "(default: 9090 with --interactive, else none)")
    add("--gdb", action="store_true", help="wait for gdb, and print how to attach to each node")
    add("--timeout", type=float, metavar="SECONDS",
        help=f"fail, with backtraces, after this long; 0 for never (default: "
             f"{defaults.DEFAULT_TIMEOUT:g}; {defaults.SIMULATED_TIMEOUT:g} for a program on a "
             "--machine; never with --interactive or --gdb)")

    add = parser.add_argument_group("output").add_argument
    add("--out", type=_path, metavar="DIR",
        help="where to save the logs (default: a new folder under ./runs)")
    add("-q", "--quiet", action="store_true", help="do not stream the logs")


class _RunParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"after --: {message}; see `legoprof run --help`")


def parse_for_boots(words: Sequence[str]) -> argparse.Namespace:
    """This command's options, as another command takes them after its `--`."""
    parser = _RunParser(allow_abbrev=False, add_help=False)
    add_arguments(parser)
    return parser.parse_args(words)


def main(args: argparse.Namespace) -> int:
    from legoprof.cluster.launch import RunResult, run_cluster
    from legoprof.report import conclusion, sources

    def conclude(run: RunResult) -> list[str]:
        sources.keep(run.out, run.kernel, run.files)
        return [] if options.quiet else conclusion.render(run.out, options)

    options = RunOptions(
        kernel=args.kernel, out=args.out, cpus=args.cpus, memory_nodes=args.memory_nodes,
        memory_cpus=args.memory_cpus, memory=parse_size("--memory", args.memory),
        transport=args.transport, accel=args.accel, deterministic=args.deterministic,
        machine=None if args.machine is None else costs.load(args.machine),
        bench=not args.no_bench, files=args.file, folders=args.dir, environment=args.env,
        commands=args.commands,
        program=args.program, pcache_ways=args.pcache_ways, pcache_policy=args.pcache_policy,
        pcache=None if args.pcache is None else parse_size("--pcache", args.pcache),
        prefetch=args.prefetch, link_delay=parse_time("--link-delay", args.link_delay),
        http_port=args.http_port,
        node=args.node, links=args.link, pcap=args.pcap,
        interactive=args.interactive, gdb=args.gdb, timeout=args.timeout,
        append=" ".join(args.append), trace=args.trace, exact=args.exact, probes=args.probes,
        record_pages=args.record_pages, only_totals=args.only_totals, quiet=args.quiet)
    result = run_cluster(options, conclude=conclude).check()
    if options.record_pages:
        from legoprof.pages import calibration

        calibration.add_to(result, options)
    with suppress(OSError):  # `2>&1 | head` does not make a good run a bad one
        os.write(2, b"legoprof: logs are in %s\n" % bytes(result.out))
    return 0
