"""`legoprof sweep`: one job under many pcaches, links and numbers of threads."""

import argparse
import hashlib
import os
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path

from legoprof.cluster import host, image
from legoprof.cluster.options import RunOptions
from legoprof.commands import run
from legoprof.errors import Interrupted, RunError, UsageError
from legoprof.guest import initrd, work
from legoprof.machine import costs
from legoprof.pages import grid
from legoprof.report import far_memory, output, words
from legoprof.sweep import points, variants
from legoprof.sweep.boots import Boots

SUMMARY = "boot a job under each combination of pcache, link and threads, and draw the slowdowns"
_MAX_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    grid.add_arguments(parser)
    add = parser.add_argument
    add("--prefetch", metavar="LIST", help="pages to fetch ahead, such as 0,4")
    add("--set", action="append", default=[], metavar="NAME=LIST",
        help="values of a kernel parameter, such as pcache.victims=0,64; may be repeated")
    add("--one-at-a-time", action="store_true",
        help="vary each of --prefetch and --set alone, from the first values of all")
    add("--threads", metavar="LIST", help=f"each takes the place of {points.THREADS} in an ARG")
    add("--timed", action="store_true", help="boot on the emulator's clock, one point at a time")
    add("--jobs", type=int, metavar="N", help="boots at once (default: the host's cores)")
    add("--runner", default="", metavar="COMMAND", help="start each boot through it: 'srun -n1'")
    add("--out", type=Path, default=Path("sweeps"), metavar="DIR",
        help="keeps each point's run, so that a sweep goes on where it stopped (default: sweeps)")
    output.add_arguments(parser, far_memory.FORMATS)
    add("words", nargs="*", metavar="-- RUN_OPTION... -- PROGRAM ARG")


def _job(given: Sequence[str], is_timed: bool) -> points.Job:
    split = given.index("--") if "--" in given else -1
    job = points.Job(given[:max(split, 0)], given[split + 1:], is_timed)
    if not job.program or job.program[0].startswith("-"):
        raise UsageError("name a program: legoprof sweep [LISTS] -- [RUN_OPTION... --] PROGRAM")
    return job


def _identity(job: points.Job) -> str:
    """Of all that a point is booted from, beside its words."""
    args = run.parse_for_boots(job.options)
    if args.out or args.program or args.interactive:
        raise UsageError("the options of run cannot hold --out, --interactive or a program here")
    if job.is_timed and (args.machine or args.deterministic):
        raise UsageError("--timed is not simulated; drop --machine and --deterministic")
    kernel = image.load(args.kernel)
    given = work.prepare(kernel.path, args.commands, job.program, args.file, args.dir, args.env,
                         None)
    machine = costs.load(args.machine or points.MACHINE).kernel_words()
    return hashlib.sha256(kernel.data + initrd.pack(given.members)
                          + repr(machine).encode()).hexdigest()


def _interrupt(number: int, frame: object) -> None:
    raise Interrupted("stopped; the same command goes on from here", signal.Signals(number))


def main(args: argparse.Namespace) -> int:
    kind = output.pick_format(args.format, args.output, far_memory.FORMATS)
    asked, job = grid.Grid.of(args), _job(args.words, args.timed)
    prefetches = grid.parse_list("--prefetch", args.prefetch, grid.parse_count)
    threads = grid.parse_list("--threads", args.threads, grid.parse_count)
    for prefetch in prefetches:
        RunOptions(prefetch=prefetch).validate()
    techniques = variants.parse(prefetches, args.set, args.one_at_a_time)
    if bool(threads) != any(points.THREADS in word for word in job.program):
        raise UsageError(f"--threads and {points.THREADS} in the program's arguments go together")
    jobs = args.jobs if args.jobs is not None else 1 if args.timed else host.usable_cores()
    if not 1 <= jobs <= _MAX_JOBS:
        raise UsageError(f"--jobs {jobs} is out of range; give 1 to {_MAX_JOBS}")
    if args.output and not os.path.isdir(args.output.parent):
        raise UsageError(f"cannot write {args.output}: there is no folder {args.output.parent}")
    try:
        runner = shlex.split(args.runner)
    except ValueError as error:
        raise UsageError(f"--runner: {str(error).lower()}; quote as in sh") from None
    boots = Boots(args.out, _identity(job), jobs, runner)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    found, predictor = points.boot_all(boots, job, asked, techniques, threads)
    note = ("Timed under QEMU, one boot a point: these are the emulator's times." if args.timed
            else str(words.notice(predictor.boot.node())))
    output.write(far_memory.render(kind, "sweep", found, predictor.boot.unit,
                                   [note, f"Each point's run is in {args.out}."],
                                   {"source": shlex.join(job.program)}), args.output)
    if failed := [point for point in found if point["error"]]:
        raise RunError(f"{len(failed)} of {len(found)} points have failed; the first: "
                       f"{failed[0]['error']}")
    return 0
