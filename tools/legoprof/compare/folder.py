"""The output folder of `legoprof compare-builds`, which stays bounded.

It holds build-a/ and build-b/, a dated folder with the logs of each of the last experiments in a/
and b/, and `latest`, a link to the newest of those.
"""

import fcntl
import filecmp
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from legoprof.cluster.folder import BINARIES
from legoprof.errors import UsageError

SIDES = ("a", "b")
KEPT_EXPERIMENTS = 5
_MARK = ".legoprof-compare"
_DATED = re.compile(r"[0-9]{8}-[0-9]{6}(?:-\w{8})?")


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Hold the output folder. Parts of it get deleted, so it must be ours."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not (out / _MARK).exists() and any((out / f"build-{s}").exists() for s in SIDES):
            raise UsageError(f"{out} holds a build-a or build-b that is not from a comparison; "
                             "choose another --out")
        mark = open(out / _MARK, "w")
    except OSError as error:
        raise UsageError(f"cannot use {out}: {error.strerror}; choose another --out") from None
    with mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another comparison is using {out}; wait, or choose another --out")
        yield


def _is_disposable(path: Path) -> bool:
    """An experiment's logs, unless the user has renamed the folder or put something into it."""
    return bool(_DATED.fullmatch(path.name)) and path.is_dir() and not path.is_symlink() \
        and set(os.listdir(path)) <= set(SIDES)


def new_experiment(out: Path) -> Path:
    """A folder for its logs. The oldest make room."""
    older = sorted(filter(_is_disposable, out.iterdir()),
                   key=lambda path: (path.stat().st_mtime_ns, path.name), reverse=True)
    for path in older[KEPT_EXPERIMENTS - 1:]:
        shutil.rmtree(path, ignore_errors=True)
    logs = out / time.strftime("%Y%m%d-%H%M%S")
    try:
        logs.mkdir()
    except FileExistsError:
        logs = Path(tempfile.mkdtemp(prefix=f"{logs.name}-", dir=out))
    (out / "latest").unlink(missing_ok=True)
    (out / "latest").symlink_to(logs.name)
    return logs


def share_images(first: Path, run: Path) -> None:
    """Each run folder has a copy of the kernel and the programs. One for each side is enough."""
    for copy in list(run.glob(f"{BINARIES}/**/*")):
        original = first / copy.relative_to(run)
        with suppress(OSError):  # a file system without hard links keeps the copy
            if copy.is_file() and not copy.samefile(original) \
                    and filecmp.cmp(original, copy, shallow=False):
                link = run / ".link"
                os.link(original, link)
                link.replace(copy)
