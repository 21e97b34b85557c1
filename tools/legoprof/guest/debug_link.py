"""Finds the symbols of a stripped program, in the file that its .gnu_debuglink section names."""

import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from legoprof.errors import UsageError
from legoprof.guest import elf

_SECTION = ".gnu_debuglink"
_SYSTEM_FOLDER = Path("/usr/lib/debug")
_NOTE_HEADER = 16
_SECONDS = 60


def _objcopy(source: Path, *options: str) -> bytes:
    """What it writes to OUT, which the options name. Nothing if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            subprocess.run(["objcopy", source.absolute(), *options], cwd=folder, timeout=_SECONDS,
                           capture_output=True, check=True)
            return Path(folder, "OUT").read_bytes()
        except (subprocess.CalledProcessError, FileNotFoundError):
            return b""
        except subprocess.TimeoutExpired:
            raise UsageError(f"objcopy did not read {source} in {_SECONDS} s") from None


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def linked_name(data: bytes) -> str:
    return os.path.basename(os.fsdecode((elf.section(data, _SECTION) or b"").partition(b"\0")[0]))


def find(program: Path, data: bytes, warn: bool = False) -> Path | None:
    """It looks where gdb does, and checks the CRC."""
    link = elf.section(data, _SECTION) or b""
    name = linked_name(data)
    if not name:
        return None
    folders = [place for folder in dict.fromkeys([program.absolute().parent,
                                                  program.resolve().parent])
               for place in (folder, folder / ".debug", _SYSTEM_FOLDER.joinpath(*folder.parts[1:]))]
    build = (elf.section(data, ".note.gnu.build-id") or b"")[_NOTE_HEADER:].hex()
    found = [path for path in (*(folder / name for folder in folders),
                               _SYSTEM_FOLDER / f".build-id/{build[:2]}/{build[2:]}.debug")
             if os.path.isfile(path) and os.access(path, os.R_OK) and not path.samefile(program)]
    for path in found:
        if _checksum(path) == int.from_bytes(link[-4:], "little"):
            return path
    if found and warn:
        print(f"legoprof: warning: {found[0]} is not from this build of {program}, or is damaged, "
              "so its names are not used", file=sys.stderr)
    return None


def symbols(program: Path, data: bytes) -> bytes | None:
    """An ELF file with the symbols alone."""
    path = find(program, data, warn=True)
    return _objcopy(path, "OUT", "--strip-debug", "--keep-file-symbols") if path else None
