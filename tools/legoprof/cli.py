"""The frame of the `legoprof` command: finds the subcommand, runs it and reports its errors.

Subcommands are the modules of legoprof.commands. Only the one that was asked for is imported.
"""

import argparse
import difflib
import io
import os
import signal
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from legoprof import commands, layout, plugins
from legoprof.errors import LegoprofError, UsageError
from legoprof.names import demangle
from legoprof.text import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def command_names() -> list[str]:
    return sorted(name.replace("_", "-") for name in plugins.names(commands.__name__))


def _load(name: str) -> ModuleType:
    names = command_names()
    if name not in names:
        close = difflib.get_close_matches(name, names, n=1)
        way_out = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(names)}"
        raise UsageError(f"no command {name!r}; {way_out}")
    return plugins.load(commands.__name__, name.replace("-", "_"))


def parser_of(name: str) -> argparse.ArgumentParser:
    """The man pages and the shell completion are made from this too."""
    module = _load(name)
    # No abbreviations: a new option would change what a user's script means.
    parser = _Parser(prog=f"legoprof {name}", description=module.SUMMARY, allow_abbrev=False)
    module.add_arguments(parser)
    return parser


def _overview() -> str:
    names = command_names()
    width = max(map(len, names), default=0)
    rows = "".join(f"  {name:{width}}  {_load(name).SUMMARY}\n" for name in names)
    return (f"usage: legoprof COMMAND [options]\n\ncommands:\n{rows}\n"
            "`legoprof COMMAND --help` lists a command's options; "
            "`legoprof --version` says which legoprof this is.")


def _dispatch(argv: Sequence[str]) -> int:
    if not argv:
        raise UsageError(f"no command given; choose from {', '.join(command_names())}")
    if argv[0] in ("-h", "--help", "help"):
        if len(argv) > 1:
            return _dispatch([argv[1], "--help"])
        print(_overview())
        return 0
    if argv[0] == "--version":
        print(layout.version())
        return 0
    module, parser = _load(argv[0]), parser_of(argv[0])
    if getattr(module, "MIXES_OPTIONS_AND_FILES", False):
        return int(module.main(parser.parse_intermixed_args(argv[1:])))
    return int(module.main(parser.parse_args(argv[1:])))


def _complain(text: str) -> None:
    try:
        print("legoprof: error:", printable(demangle(" ".join(text.splitlines()))),
              file=sys.stderr)
    except OSError:
        _discard(2)


def _discard(fd: int) -> None:
    """Keep the interpreter's last flush from failing on a stream that is already broken."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), fd)


def _open_standard_streams() -> None:
    """Fill a closed descriptor 0, 1 or 2, so that no file we open is taken for a terminal."""
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), "w" if fd else "r"))
        elif fd and isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    _open_standard_streams()
    try:
        if "_ARGCOMPLETE" in os.environ:
            from legoprof import completion
            completion.complete({name: parser_of(name) for name in command_names()})
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except LegoprofError as error:
        _complain(str(error))
        return error.status
    except BrokenPipeError:
        _discard(1)
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _complain(f"{where}{error.strerror or error}")
        _discard(1)
        return 1
    except ModuleNotFoundError as error:
        _complain(layout.missing_module(error))
        return 1
    except KeyboardInterrupt:
        _complain("interrupted")
        return 128 + signal.SIGINT
