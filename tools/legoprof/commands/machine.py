"""`legoprof machine list | show NAME|FILE | fit LOG... -o FILE`."""

import argparse
import statistics
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from legoprof.errors import UsageError
from legoprof.logs import read_boots
from legoprof.machine import costs, rows
from legoprof.machine.rows import Case
from legoprof.report import output

if TYPE_CHECKING:
    from legoprof.machine.fit import Fit

SUMMARY = "list or show simulated machines, or fit one to the logs of real hardware"
MIXES_OPTIONS_AND_FILES = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("list", "show", "fit"), metavar="list|show|fit",
        help="list the machines that ship, print one's file, or make one")
    add("inputs", nargs="*", metavar="FILE",
        help="show: a machine's name or file. fit: logs or run folders with TLB and RPC tables")
    add("-o", "--output", type=Path, metavar="FILE", help="fit: the machine file to write")
    add("--predict", action="store_true",
        help="fit: leave out the two-thread rows and every second TLB row, and predict them")
    add("--kernel", type=Path, metavar="IMAGE",
        help="fit: the kernel to simulate (default: as for `legoprof run`)")


def _list() -> str:
    return "".join(f"{line}\n" for line in output.columns(
        [(name, costs.load(name).text.partition("\n")[0].lstrip("# ")) for name in costs.shipped()],
        left=(0, 1)))


def _is_held_out(case: Case) -> bool:
    if case.table == "rpc":
        return case.call[2] == 2
    return case.table != "floor" and int(case.name) % 2 == 0 and case.name != "0"


def _errors(measured: rows.Measurements, result: "Fit", cases: Collection[Case]) -> Iterator[str]:
    for table in dict.fromkeys(case.table for case in cases):
        errors = [abs(100 * result.simulated[case] / measured.times[case] - 100)
                  for case in cases if case.table == table]
        yield (f"{table}: {len(errors)} rows, {statistics.median(errors):.1f}% off at the median, "
               f"{max(errors):.1f}% at worst")


def _origins(result: "Fit") -> dict[str, str]:
    from legoprof.machine.fit import ASSUMED

    return {key: f"assumed: {ASSUMED[key][1]}" if key in result.assumed else
            "fitted" if value else "fitted: the rows leave nothing for it"
            for key, value in result.costs.items()}


def _fit(args: argparse.Namespace) -> str:
    from legoprof.machine.fit import fit

    if args.output.is_dir() or not args.output.parent.is_dir():
        raise UsageError(f"cannot write {args.output}; give -o a file in a folder that exists")
    boots = [boot for path in args.inputs for boot in read_boots(path)]
    measured = rows.collect(boots)
    for text in measured.warnings:
        output.warn(text)
    held = [case for case in measured.times if args.predict and _is_held_out(case)]
    used = [case for case in measured.times if case not in held]
    if not used:
        raise UsageError("--predict leaves no row to fit to; drop it")
    result = fit(measured, used, lambda values: rows.simulate(measured, values, args.kernel))

    quality = [*(f"Fitted {text}" for text in _errors(measured, result, used)),
               *(f"Predicted {text}" for text in _errors(measured, result, held))]
    origins = _origins(result)
    names = ", ".join(Path(path).name for path in args.inputs)
    output.write(costs.to_text(
        [f"A fit to {names}.", "A fitted cost holds as far as the assumed ones do.", "", *quality],
        result.costs, origins), args.output, boots)
    table = [[case.table, case.name, f"{time:.0f}", f"{result.simulated[case]:.0f}",
              f"{100 * result.simulated[case] / time - 100:+.1f}%", "predicted" * (case in held)]
             for case, time in measured.times.items()]
    return "".join(f"{line}\n" for line in [
        *output.columns([["table", "case", "measured (ns)", "simulated (ns)", "error", ""], *table],
                        left=(0, 1, 5)), "", *quality, "",
        *output.columns([(key, f"{value:g}", costs.unit_of(key), origins[key])
                         for key, value in result.costs.items()], left=(0, 2, 3)), "",
        f"The logs could not tell {', '.join(result.assumed)}: assumed." if result.assumed else
        "The logs told every cost."])


def main(args: argparse.Namespace) -> int:
    if args.action != "fit" and (args.output or args.predict or args.kernel):
        raise UsageError("-o, --predict and --kernel belong to `legoprof machine fit`")
    if args.action == "list" and not args.inputs:
        text = _list()
    elif args.action == "show" and len(args.inputs) == 1:
        text = "".join(f"{_printable(line)}\n"
                       for line in costs.load(args.inputs[0]).text.splitlines())
    elif args.action == "fit" and args.inputs and args.output:
        text = _fit(args)
    else:
        raise UsageError("usage: legoprof machine list | show NAME|FILE | fit LOG... -o FILE")
    output.write(text, None)
    return 0


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in line)
