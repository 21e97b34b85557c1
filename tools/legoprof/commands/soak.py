"""`legoprof soak`, the command behind `make soak`."""

import argparse
import random
import re
from pathlib import Path

from legoprof import layout, plugins
from legoprof.errors import UsageError

SUMMARY = "use every profiler at random for a chosen time, and check all that comes out"

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def _duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,3})?)([smh]?)", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90s, 30m or 8h")
    return float(match[1]) * _SECONDS[match[2]]


def _seed(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of up to 18 digits")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--time", type=_duration, default=300.0, help="such as 90s, 30m or 8h (default: 5m)")
    add("--seed", type=_seed, metavar="N", help="the first boot's seed (default: a random one)")
    add("--only", metavar="KIND,...",
        help="any of loopback, shm, roce, roce-faults, config (default: all)")
    add("--kernel", type=Path, metavar="IMAGE",
        help="an image built with tests.config, in its build folder (default: build one)")
    add("--out", type=Path, metavar="DIR", default=Path("build/soak"),
        help="keeps the builds, and the logs of a failure (default: build/soak)")
    add("--accel", choices=("auto", "tcg", "kvm"), default="auto")
    add("-c", dest="commands", action="append", default=[], metavar="COMMAND",
        help="also run this console command in each round; repeatable")


def main(args: argparse.Namespace) -> int:
    plugins.add_test_packages()
    from legoprof.cluster import image
    from legoprof.guest import initrd
    from soak import boots, schedule

    kinds = list(dict.fromkeys(args.only.split(","))) if args.only else list(boots.KINDS)
    for kind in kinds:
        if kind not in boots.KINDS:
            raise UsageError(f"--only: {kind!r} is unknown; choose from {', '.join(boots.KINDS)}")
    for command in args.commands:
        initrd.encode_command(command)
    if args.kernel:
        kernel = image.load(args.kernel)
        for option in ("KERNEL_TESTS", "COMP_PROCESSOR", "COMP_MEMORY"):
            if not kernel.has(option):
                raise UsageError(f"{args.kernel} was built without CONFIG_{option}; "
                                 "run `make defconfig tests.config all`, or drop --kernel")
    builds = boots.CONFIG in kinds or not args.kernel
    source = layout.source_tree("the soak") if builds else layout.ROOT
    seed = random.randrange(10**9) if args.seed is None else args.seed
    schedule.run(schedule.Soak(kinds, args.time, seed, args.out, source,
                               args.kernel, args.accel, args.commands))
    return 0
