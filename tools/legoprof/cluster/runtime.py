"""The user's private runtime folder, where each running cluster keeps a folder of sockets."""

import os
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from legoprof.errors import RunError

# Its input closes when the launcher ends in any way, SIGKILL included.
_JANITOR = 'trap "" HUP INT TERM; read -r _; rm -rf -- "$1"; rmdir -- "$2"'
_ATTEMPTS = 5


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return (stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
            and not status.st_mode & 0o077)


def root() -> Path:
    """Where the clusters' folders are. It exists only while one is running."""
    session = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    with suppress(OSError):
        if session.is_absolute() and _is_private(session):
            return session / "legoprof"
    return Path(tempfile.gettempdir(), f"legoprof-{os.geteuid()}")


def _require_private(folder: Path) -> None:
    if not _is_private(folder):
        raise RunError(f"{folder} is not a folder private to you; remove it, or point "
                       "XDG_RUNTIME_DIR at a folder of yours with mode 700")


def cluster_folders() -> list[Path]:
    parent = root()
    try:
        _require_private(parent)
        return sorted(parent.iterdir())
    except FileNotFoundError:
        return []


def _make_folder(parent: Path) -> Path:
    for _ in range(_ATTEMPTS):
        with suppress(FileExistsError):
            parent.mkdir(mode=0o700)
        with suppress(FileNotFoundError):  # another run ended, and took the empty parent away
            _require_private(parent)
            return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    raise RunError(f"cannot make a folder in {parent}; set XDG_RUNTIME_DIR to another place")


@contextmanager
def cluster_folder() -> Iterator[Path]:
    """A folder for one run, which is removed however the launcher ends."""
    parent = root()
    folder = _make_folder(parent)
    with subprocess.Popen(["/bin/sh", "-c", _JANITOR, "legoprof-janitor", folder, parent],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, env={"PATH": os.defpath},
                          start_new_session=True):
        yield folder


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A name for `path` that fits the 107 bytes of a socket address, however deep it lies."""
    fd = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{fd}/{path.name}"
    finally:
        os.close(fd)


def listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with short_address(path) as address:
        listener.bind(address)
    listener.listen()
    return listener
