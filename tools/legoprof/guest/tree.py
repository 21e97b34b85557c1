"""Host files that the processor gets at the same absolute paths, each with its libraries."""

import os
import re
import stat
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from legoprof.errors import UsageError
from legoprof.guest import debug_link, elf
from legoprof.guest.initrd import MAX_TOTAL_BYTES, SYMBOLS, Member
from legoprof.guest.inputs import read_input

MAX_FILES = 50_000
_LINKER = "/lib64/ld-linux-x86-64.so.2"
_SYSTEM_LIBRARIES = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_KERNELS_OWN = ("/dev", "/proc", "/sys", "/prof")
_SECONDS = 30


def _is_kernels_own(path: str) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in _KERNELS_OWN)


def _holds_runs(path: str) -> bool:
    """With `--dir .`, each run would bring all those before it."""
    def is_run(folder: str) -> bool:
        return os.path.exists(f"{folder}/binaries/.legoprof")

    return is_run(path) or os.path.basename(path) in ("runs", "sweeps") and os.path.isdir(
        path) and any(is_run(f"{path}/{name}") for name in os.listdir(path))


class Tree:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.members: dict[str, Member] = {}  # by path, with no leading slash
        self.environment = environment
        self.size = 0
        self.unfound: dict[str, list[str]] = {}  # libraries, by the file that needs them
        self._listed: set[str] = set()

    def _put(self, path: str, member: Member) -> None:
        self.members[path[1:]] = member
        self.size += len(member.data)
        if self.size > MAX_TOTAL_BYTES or len(self.members) > MAX_FILES:
            raise UsageError(f"with {path}, the files for the processor pass the limit of "
                             f"{MAX_TOTAL_BYTES >> 20} MiB or {MAX_FILES} files; bring less")

    def _add_one(self, path: str) -> None:
        """For a path with no link among its folders."""
        if path[1:] in self.members or _is_kernels_own(path):
            return
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            data = read_input("the file", Path(path), MAX_TOTAL_BYTES)
            if symbols := debug_link.symbols(Path(path), data):
                self._put(f"/{SYMBOLS}{path[1:]}", Member(symbols))
        elif stat.S_ISLNK(status.st_mode):
            data = os.readlink(os.fsencode(path))
        elif stat.S_ISDIR(status.st_mode):
            # A folder's time would make two equal runs differ.
            self._put(path, Member(b"", status.st_mode))
            return
        else:
            return
        self._put(path, Member(data, status.st_mode, int(status.st_mtime)))
        if stat.S_ISREG(status.st_mode) and path not in self._listed:
            self.add_libraries(path, data)

    def add(self, path: str | Path) -> str | None:
        """Adds all that the path leads through, but no folder's content. Returns where it ends."""
        if not os.path.exists(path):
            return None
        at, parts = "", os.path.join(os.getcwd(), path).split("/")[::-1]
        while parts:
            part = parts.pop()
            if part == "..":
                at = at.rpartition("/")[0]
            elif part not in ("", "."):
                step = f"{at}/{part}"
                if _is_kernels_own(step):
                    return None
                self._add_one(step)
                if os.path.islink(step):
                    target = os.readlink(step)
                    at = "" if target.startswith("/") else at
                    parts += target.split("/")[::-1]
                else:
                    at = step
        return at or "/"

    def read(self, path: str) -> bytes:
        """Adds it too. Empty if there is no such file."""
        end = self.add(path) if os.path.isfile(path) else None
        return self.members[end[1:]].data if end else b""

    def add_folder(self, path: str | Path, wanted: Callable[[str], bool] = lambda name: True,
                   follow_links: bool = False) -> None:
        """With all below it that `wanted` takes by name. A link that leads out comes alone."""
        top = self.add(path)
        folders = [top] if top and os.path.isdir(top) else []
        while folders:
            folder = folders.pop()
            for name in sorted(filter(wanted, os.listdir(folder))):
                entry = os.path.join(folder, name)
                if _holds_runs(entry):
                    continue
                self._add_one(entry)
                if not os.path.islink(entry):
                    folders += [entry] if os.path.isdir(entry) and entry[1:] in self.members else []
                elif follow_links:
                    self.add(entry)

    def add_libraries(self, path: str, data: bytes) -> None:
        """The system's dynamic linker lists them, and runs none of the file's code for that."""
        if not elf.is_dynamic(data):
            return
        own = os.fsdecode(elf.interpreter(data) or b"")
        if not own and ".so" not in os.path.basename(path):
            return
        if own:
            self._listed.add(os.path.realpath(own))
            if not self.add(own):
                self.unfound[path] = [own]
                return
        is_musl = "ld-musl" in own and os.path.realpath(own).startswith(_SYSTEM_LIBRARIES)
        try:
            listing = subprocess.run(
                [own, "--list", path] if is_musl else [_LINKER, path], capture_output=True,
                stdin=subprocess.DEVNULL, timeout=_SECONDS,
                env={"LD_TRACE_LOADED_OBJECTS": "1",
                     "LD_LIBRARY_PATH": self.environment.get("LD_LIBRARY_PATH", "")}).stdout
        except subprocess.TimeoutExpired:
            raise UsageError(f"{_LINKER} has not listed the libraries of {path} "
                             f"in {_SECONDS} s") from None
        text = os.fsdecode(listing)
        self.unfound[path] = re.findall(r"^\t(.*) => not found$", text, re.M)
        libraries = re.findall(r"^\t(?:.* => )?(.*/.*) \(0x\w+\)$", text, re.M)
        self._listed.update(map(os.path.realpath, libraries))
        for library in libraries:
            self.add(library)
