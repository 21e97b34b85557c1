"""`legoprof iso`: decides what goes on the image, and what its menu offers."""

import argparse
import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from legoprof import layout
from legoprof.cluster import image
from legoprof.guest import initrd, program
from legoprof.cluster.options import RunOptions
from legoprof.errors import UsageError
from legoprof.iso import disc, menu

SUMMARY = "make a GRUB image that boots on a PC and reports on its serial port"

_SAMPLES = ("scan", "random", "hashtable")
_DEFAULT_PROGRAM = "run /scan 32M 10"
_MAX_WAIT_SECONDS = 3600


def _serial_port(text: str) -> int:
    try:
        port = menu.COM_PORTS.get(text.lower()) or int(text, 0)
    except ValueError:
        port = 0
    if not 0x100 <= port <= 0xfff8:
        raise argparse.ArgumentTypeError(f"{text!r} is not com1 to com4, or an I/O port such as "
                                         "0x3f8")
    return port


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("image").add_argument
    add("--kernel", type=Path, metavar="IMAGE", help="the kernel (default: as for `legoprof run`)")
    add("-o", "--output", type=Path, default=Path("legoprof.iso"), metavar="FILE",
        help="the file to write (default: %(default)s)")
    add("--serial", type=_serial_port, default="com1", metavar="PORT",
        help="the console: com1 to com4, or an I/O port (default: com1)")
    add("--baud", type=int, choices=menu.BAUD_RATES, default=menu.BAUD_RATES[0], metavar="RATE",
        help="its speed, 9600 to 115200 (default: %(default)s)")
    add("--wait", type=int, default=5, metavar="SECONDS",
        help="how long the menu waits before it takes its first entry (default: %(default)s)")
    add("--append", action="append", default=[], metavar="WORDS",
        help="add name=value words to the kernel command line of every entry")
    add("--file", type=Path, action="append", default=[], metavar="PATH",
        help="put a file at /BASENAME; may be repeated")

    add = parser.add_argument_group("the menu's first entry").add_argument
    add("--no-bench", action="store_true", help="skip the boot benchmarks")
    add("-c", dest="commands", action="append", default=[], metavar="COMMAND",
        help="run a console command after the boot; may be repeated")
    add("program", nargs="*", metavar="-- PROGRAM ARG",
        help="then run this static Linux x86-64 program (default, without -c: a sample)")
    add("--interactive", action="store_true", help="then give the console to you")


def _samples(kernel: image.Image, taken: Sequence[Path]) -> list[Path]:
    """A file of the user's wins over the sample of its name."""
    for folder in (kernel.path.parent / "usr", layout.BUILT / "usr"):
        if found := [folder / name for name in _SAMPLES if (folder / name).is_file()]:
            return [path for path in found if all(path.name != file.name for file in taken)]
    return []


def _entries(args: argparse.Namespace, commands: Sequence[str],
             samples: Sequence[Path]) -> list[menu.Entry]:
    def entry(title: str, bench: bool, interactive: bool, lines: Sequence[str]) -> menu.Entry:
        return menu.Entry(title, [f"bench={bench:d}", f"interactive={interactive:d}",
                                  *shlex.split(" ".join(args.append)),
                                  *map(menu.command_word, lines)])

    steps = [*([] if args.no_bench else ["benchmarks"]), *commands,
             *(["console"] if args.interactive else [])]
    return [entry("; ".join(steps), not args.no_bench, args.interactive, commands),
            entry("console", False, True, []),
            *(entry(f"run /{path.name}", False, False, [f"run /{path.name}"]) for path in samples)]


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: there is no folder {output.parent}")
    if output.exists() and not output.is_file():
        raise UsageError(f"-o {output} is not a regular file; write a file, and copy that to a "
                         "stick with dd")
    if output.exists() and any(map(output.samefile, inputs)):
        raise UsageError(f"{output} goes into the image; give -o another name")


def _save(output: Path, contents: dict[str, bytes]) -> None:
    """The former image stays until the new one is whole."""
    try:
        work = tempfile.TemporaryDirectory(prefix=".legoprof-iso-", dir=output.parent)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; give -o another path") from None
    with work:
        disc.build(Path(work.name), contents).replace(output)


def main(args: argparse.Namespace) -> int:
    RunOptions(append=" ".join(args.append)).validate()
    if not 0 <= args.wait <= _MAX_WAIT_SECONDS:
        raise UsageError(f"--wait {args.wait} is out of range; give 0 to {_MAX_WAIT_SECONDS}")
    kernel = image.load(args.kernel)
    if menu.MULTIBOOT2_MAGIC not in kernel.data[:menu.MULTIBOOT2_SEARCH_BYTES]:
        raise UsageError(f"--kernel {kernel.path} has no Multiboot2 header; build it again")
    runs_programs = kernel.has("COMP_PROCESSOR") and kernel.has("COMP_MEMORY")
    files = list(args.file)
    commands = list(args.commands)
    if args.program and not runs_programs:
        raise UsageError(f"{kernel.path} has one manager, and a program needs both; rebuild it")
    if args.program:
        path, is_static = program.locate(args.program[0], kernel.path)
        if not is_static:
            raise UsageError(f"{path} is a script or dynamically linked, and an image takes only "
                             "static programs; link it with -static")
        files.append(path)
        commands.append(program.command(f"/{path.name}", args.program[1:], args.file))
    samples = _samples(kernel, files) if runs_programs else []
    if not commands and not args.interactive:
        commands = [_DEFAULT_PROGRAM if any(path.name == "scan" for path in samples)
                    else "load mixed" if kernel.has("WORKLOADS") else "sleep 1000"]
    commands = [os.fsdecode(initrd.encode_command(command)) for command in commands]
    config = menu.grub_config(_entries(args, commands, samples),
                              menu.Serial(args.serial, args.baud), args.wait)
    contents = {menu.KERNEL: image.without_sections(kernel),
                menu.INITRD: initrd.build([*files, *samples], None),
                "boot/grub/grub.cfg": config}
    _check_output(args.output, [kernel.path, *files, *samples])
    disc.check_tools()
    _save(args.output.resolve(), contents)
    print(f"{args.output} is ready; it reports on the serial port {args.serial:#x} at "
          f"{args.baud} baud, 8N1")
    return 0
