"""Reads the files that the user has named."""

import stat
from pathlib import Path

from legoprof.errors import UsageError


def read_input(option: str, path: Path, limit: int) -> bytes:
    """The contents of a regular file of at most `limit` bytes, which `option` named."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{option} {path}: not a regular file; name a file")
        if status.st_size > limit:
            raise UsageError(f"{option} {path}: larger than the limit of {limit >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{option} {path}: {error.strerror}; check the path") from None
