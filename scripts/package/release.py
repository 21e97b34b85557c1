"""The revision and the date of what is installed, and the tools that make its files.

None of them depends on when, where or by whom it was built.
"""

import os
import re
import subprocess
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from legoprof.errors import RunError, UsageError


@dataclass(frozen=True)
class Release:
    revision: str
    date: datetime


def run(*command: str | Path, stdin: str = "", cwd: Path | None = None, **variables: str) -> str:
    """The command's output. It gets no locale, and no settings of the user's or of make's."""
    try:
        result = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, timeout=300,
                                encoding="utf-8", errors="replace",
                                env={"PATH": os.environ.get("PATH", os.defpath), **variables})
    except FileNotFoundError:
        raise RunError(f"{command[0]} is not installed; run scripts/bootstrap --install-only "
                       "install, or deb-pkg") from None
    if result.returncode:
        raise RunError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def _seconds() -> int:
    if given := os.environ.get("SOURCE_DATE_EPOCH"):
        if not re.fullmatch(r"[0-9]{1,10}", given):
            raise UsageError(f"SOURCE_DATE_EPOCH={given} is not a number of seconds since 1970")
        return int(given)
    if Path(".git").exists():
        try:
            return int(subprocess.run(["git", "log", "-1", "--no-show-signature", "--format=%ct"],
                                      capture_output=True, timeout=60).stdout)
        except (OSError, ValueError, subprocess.SubprocessError):
            pass
    return int(Path("Makefile").stat().st_mtime)  # `git archive` gives each file the commit's date


def read(out: Path) -> Release:
    """The revision is the one that the image in `out` prints."""
    info = (out / "obj/generated/build_info.c").read_text(encoding="utf-8")
    (revision,) = re.findall(r'build_revision\[\] = "(.*?) *";', info)
    return Release(revision, datetime.fromtimestamp(_seconds(), timezone.utc))
