"""`legoprof bench`: measures the speed targets, one group after another."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from legoprof import plugins
from legoprof.bench import groups
from legoprof.errors import RunError, UsageError

if TYPE_CHECKING:
    from legoprof.bench.frame import Figure

SUMMARY = "measure the speed targets, as ratios to their floors"


def _groups() -> dict[str, str]:
    """Each group's package, by the group's name."""
    plugins.add_test_packages()
    return dict(sorted((name, package) for package in ("benchmarks", groups.__name__)
                       for name in plugins.names(package)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("groups", nargs="*", metavar="GROUP",
                        help=f"any of {', '.join(_groups())} (default: all)")
    parser.add_argument("--kernel", type=Path, metavar="IMAGE",
                        help="the kernel (default: build/vmImage, or else the installed one)")
    parser.add_argument("--accel", choices=("auto", "tcg", "kvm"), default="auto")
    parser.add_argument("--quick", action="store_true", help="fewer repeats; not for quoting")


def _line(figure: "Figure") -> str:
    limits = [f"{sign} {limit:g}" for sign, limit in ((">=", figure.at_least),
                                                      ("<=", figure.at_most)) if limit is not None]
    verdict = {True: "met", False: "MISSED", None: ""}[figure.met]
    return (f"  {figure.name:<48} {figure.value:9.3f} {figure.unit:<3} {', '.join(limits):<9} "
            f"{verdict:<7} {figure.detail}").rstrip()


def main(args: argparse.Namespace) -> int:
    from legoprof.bench.frame import Bench
    from legoprof.cluster import image

    packages = _groups()
    for name in args.groups:
        if name not in packages:
            raise UsageError(f"there is no group {name!r}; choose from {', '.join(packages)}")
    kernel = image.load(args.kernel).path
    verdicts, broken = [], []
    for name in args.groups or packages:
        group = plugins.load(packages[name], name)
        print(f"{name}: {(group.__doc__ or '').splitlines()[0]}", flush=True)
        try:
            with tempfile.TemporaryDirectory(prefix="legoprof-bench-") as scratch:
                for figure in group.measure(Bench(kernel, args.accel, Path(scratch), args.quick)):
                    print(_line(figure), flush=True)
                    verdicts.append(figure.met)
        except (RunError, UsageError) as error:
            print(f"  not measured: {error}", file=sys.stderr, flush=True)
            broken.append(name)
    print(f"{verdicts.count(True)} targets met, {verdicts.count(False)} missed")
    if broken:
        raise RunError(f"could not measure {', '.join(broken)}; see above")
    return 0
