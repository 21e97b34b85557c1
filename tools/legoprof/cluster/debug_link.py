"""Finds the symbols of a stripped program, in the file that its .gnu_debuglink section names."""

import glob
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from legoprof.errors import UsageError

_SECTION = ".gnu_debuglink"
_SYSTEM_FOLDER = Path("/usr/lib/debug")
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


def find(program: Path, data: bytes, warn: bool = False) -> Path | None:
    """It looks where gdb does, and checks the CRC."""
    if not data.startswith(b"\x7fELF") or _SECTION.encode() + b"\0" not in data:
        return None
    link = _objcopy(program, "copy", f"--dump-section={_SECTION}=OUT", "--strip-all")
    name = os.path.basename(os.fsdecode(link.partition(b"\0")[0]))
    if not name:
        return None
    folders = [place for folder in dict.fromkeys([program.absolute().parent,
                                                  program.resolve().parent])
               for place in (folder, folder / ".debug", _SYSTEM_FOLDER.joinpath(*folder.parts[1:]))]
    found = [path for path in (*(folder / name for folder in folders),
                               *_SYSTEM_FOLDER.glob(f".build-id/*/{glob.escape(name)}"))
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
