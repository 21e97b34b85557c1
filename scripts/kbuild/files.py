"""Writes generated files so that make sees a new time only for a new content."""

import os
from pathlib import Path


def write_if_changed(path: Path, text: str) -> None:
    """A reader sees the old content or the new, never a part."""
    content = text.encode()
    if path.is_file() and path.read_bytes() == content:
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        scratch.write_bytes(content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
