"""The source as it was when a run's binaries were built, which the run folder keeps a copy of."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from legoprof import text
from legoprof.errors import UsageError
from legoprof.source.lines import BINARIES

ARCHIVE = f"{BINARIES}/sources.zip"
MAX_FILE_BYTES = 16 << 20
MAX_BYTES = 1 << 30
_BUILD_MARK = "obj/.legoprof"


def tree_of(image: Path) -> Path | None:
    """The source tree that an image was built from, if it still lies in its build folder."""
    mark = image.parent / _BUILD_MARK
    return Path(mark.read_text(errors="surrogateescape").rstrip("\n")) if mark.is_file() else None


def _member(file: str) -> str:
    return f"absolute{file}" if file.startswith("/") else f"relative/{file}".replace("../", "^/")


def _read_if_older(path: Path, built: float) -> bytes | None:
    """A file that was edited after the build would put the costs beside the wrong lines."""
    try:
        status = path.stat()
        if path.is_file() and status.st_mtime <= built and status.st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
    except OSError:
        pass
    return None


def save(folder: Path, files: Mapping[Path, Iterable[str]], image: Path) -> None:
    """`files` has the source files of each binary, by where the user has that binary."""
    trees = [tree for tree in (tree_of(image),) if tree]
    found: dict[str, bytes] = {}
    for built, names in files.items():
        # It may have been built again during the run.
        built_at = min(path.stat().st_mtime for path in (built, folder / BINARIES / "vmImage"))
        for name in set(names) - found.keys():
            for root in (*trees, *[Path(), built.parent] * (built != image)):
                if (data := _read_if_older(root / name, built_at)) is not None:
                    found[name] = data
                    break
    with zipfile.ZipFile(folder / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in sorted(found.items()):
            archive.writestr(zipfile.ZipInfo(_member(name)), data, zipfile.ZIP_DEFLATED, 1)


class Texts:
    """A run's source. Files that it lacks are looked for in `tree`, on the user's word."""

    def __init__(self, folder: str | Path, tree: Path | None = None) -> None:
        self._tree = tree
        self._lines: dict[str, list[str] | None] = {}
        self._kept: dict[str, bytes] = {}
        path = Path(folder, ARCHIVE)
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise UsageError(f"{path} unpacks to more than {MAX_BYTES >> 20} MiB")
                self._kept = {name: archive.read(name) for name in archive.namelist()}
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"cannot read {path}: {error}") from None

    def data(self, file: str) -> bytes | None:
        if _member(file) in self._kept:
            return self._kept[_member(file)]
        # A program may have been built on another machine, in another folder.
        parts = Path(file).parts
        paths = (self._tree.joinpath(*parts[at:]) for at in range(len(parts))) if self._tree else ()
        return next((data for path in paths
                     if (data := _read_if_older(path, float("inf"))) is not None), None)

    def lines(self, file: str) -> list[str] | None:
        if file not in self._lines:
            data = self.data(file) if file else None
            self._lines[file] = None if data is None else [
                text.printable(line.removesuffix("\r").expandtabs())
                for line in data.decode("utf-8-sig", errors="replace").split("\n")]
        return self._lines[file]

    def line(self, file: str, number: int) -> str:
        lines = self.lines(file) or []
        return lines[number - 1] if 0 < number <= len(lines) else ""
