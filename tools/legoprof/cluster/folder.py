"""The run folder: made fresh or reused, held by one run at a time, and rid of older results."""

import errno
import fcntl
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from legoprof import nodes
from legoprof.errors import UsageError

# Every name that a run can write. Nothing else in the folder is touched.
RESULT_NAMES = ("stdout", "stderr",
                *(f"{node}.{kind}" for kind in ("log", "samples", "trace") for node in nodes.NAMES))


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


def _clear(folder: Path) -> None:
    results = [folder / name for name in RESULT_NAMES]
    for path in results:
        if path.is_dir() and not path.is_symlink():
            raise OSError(errno.EISDIR, f"{path.name} in it is a folder")
    # Unlinked and not truncated: a link may lead to a copy that the user wants to keep.
    for path in results:
        path.unlink(missing_ok=True)


@contextmanager
def claim(out: Path | None) -> Iterator[Path]:
    """The folder `out`, or a new one under ./runs, with no results in it."""
    folder = out or Path("runs")
    fd = None
    try:
        try:
            if out:
                folder.mkdir(parents=True, exist_ok=True)
            else:
                folder = _make_fresh(folder)
            fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            _lock(fd, folder)
            _clear(folder)
        except OSError as error:
            reason = "it is not a folder" if error.errno == errno.EEXIST else error.strerror
            raise UsageError(f"cannot save logs in {folder}: {reason}; "
                             "choose another folder with --out") from None
        yield folder
    finally:
        if fd is not None:
            os.close(fd)
