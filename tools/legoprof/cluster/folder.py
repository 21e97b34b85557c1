"""The run folder: made fresh or reused, held by one run at a time, with the run before aside."""

import errno
import fcntl
import itertools
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from legoprof import nodes
from legoprof.cluster.disk import Disk
from legoprof.errors import UsageError
from legoprof.guest import elf
from legoprof.guest.initrd import Member

# Every name that a run can write. Nothing else in the folder is touched.
BINARIES, FILES, PREVIOUS = "binaries", "files", ".previous"
EXACT, PAGES, COSTS = "processor.exact", "processor.pages", "costs.pages"
RESULT_NAMES = ("stdout", "stderr", EXACT, PAGES, COSTS,
                *(f"{node}.{kind}" for kind in ("log", "samples", "trace") for node in nodes.NAMES))
_MARK = ".legoprof"  # tells a run's BINARIES and FILES from a folder of the user's


def _make_fresh(parent: Path) -> Path:
    parent.mkdir(exist_ok=True)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    folder = parent / stamp
    for attempt in itertools.count(2):
        try:
            folder.mkdir()
            break
        except FileExistsError:
            folder = parent / f"{stamp}-{attempt}"
    return folder


def _lock(fd: int, folder: Path) -> None:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another run is writing to {folder}; choose another --out") from None
    except OSError:
        pass  # NFS cannot lock a folder, which is no reason to refuse it


def _our_folders(folder: Path) -> list[str]:
    others = (path.name for path in folder.glob(f"{FILES}.[0-9]*"))
    return [name for name in (BINARIES, FILES, *others)
            if not (folder / name).is_symlink() and (folder / name / _MARK).exists()]


def make_files_folder(out: Path) -> Path:
    """FILES, or a name like it if the user has that one."""
    names = (out / (f"{FILES}.{number}" if number else FILES) for number in itertools.count())
    place = next(name for name in names if not os.path.lexists(name))
    place.mkdir()
    (place / _MARK).touch()
    return place


def _require_ours(folder: Path) -> None:
    """Refuse a folder in which a name that a run needs stands for something of the user's."""
    for path in (folder / name for name in RESULT_NAMES):
        if path.is_dir() and not path.is_symlink():
            raise OSError(errno.EISDIR, f"{path} is a folder")
    binaries = folder / BINARIES
    if os.path.lexists(binaries) and BINARIES not in _our_folders(folder):
        raise OSError(errno.ENOTEMPTY, f"{binaries} is not from a run")


def _clear(folder: Path) -> None:
    # Unlinked and not truncated: a link may lead to a copy that the user wants to keep.
    for name in RESULT_NAMES:
        (folder / name).unlink(missing_ok=True)
    for name in _our_folders(folder):
        shutil.rmtree(folder / name)


def _set_aside(folder: Path) -> None:
    """Move the last run to PREVIOUS. One that left nothing does not push out the one before."""
    _require_ours(folder)
    if not any(path.is_file() and path.stat().st_size
               for path in (folder / name for name in RESULT_NAMES)):
        _clear(folder)
        return
    previous = folder / PREVIOUS
    if previous.is_symlink() or previous.is_file():
        raise OSError(errno.ENOTDIR, f"{previous} is not a folder")
    previous.mkdir(exist_ok=True)
    _require_ours(previous)
    _clear(previous)
    for name in (*RESULT_NAMES, *_our_folders(folder)):
        with suppress(FileNotFoundError):
            (folder / name).rename(previous / name)


def _keep_binaries(folder: Path, image: bytes, files: Mapping[str, Member]) -> None:
    """As in the build folder, so that --kernel with this image finds the same sample programs."""
    # An installed program or library that has no lines would only take up room.
    programs = {f"usr/{name}": member.data for name, member in files.items()
                if not elf.refusal(member.data) and not name.startswith(".")
                and ("/" not in name or elf.section(member.data, ".debug_line"))}
    for name, data in {_MARK: b"", "vmImage": image, **programs}.items():
        path = folder / BINARIES / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def holds_result(out: Path, path: Path) -> bool:
    """Whether a run that saves in `out` writes, moves or removes `path`."""
    real, top = Path(os.path.realpath(path)), Path(os.path.realpath(out))
    return any(real.is_relative_to(top / name)
               for name in (*RESULT_NAMES, BINARIES, PREVIOUS, *_our_folders(top)))


def refuse_overwriting(output: Path, inputs: Iterable[str | Path]) -> None:
    """For -o: neither what is being read, nor any file of a run."""
    if not output.is_file():
        return
    if any(os.path.isfile(path) and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is one of the logs being read; give -o another name")
    if any((folder / f"{nodes.NAMES[0]}.log").is_file() and holds_result(folder, output)
           for folder in output.resolve().parents):
        raise UsageError(f"{output} is one of the run's own files; give -o another name")


def claim(out: Path | None, image: bytes, files: Mapping[str, Member],
          resources: ExitStack) -> tuple[Path, Disk]:
    """The folder `out`, or a new one under ./runs, with only what the new run runs in it."""
    folder = out or Path("runs")
    try:
        if out:
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder = _make_fresh(folder)
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        resources.callback(os.close, fd)
        _lock(fd, folder)
        disk = Disk(folder, resources)
        _set_aside(folder)
        _keep_binaries(folder, image, files)
    except OSError as error:
        reason = "it is not a folder" if error.errno == errno.EEXIST else error.strerror
        raise UsageError(f"cannot save logs in {folder}: {reason}; "
                         "choose another folder with --out") from None
    return folder, disk
