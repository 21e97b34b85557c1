"""Puts the contents under a prefix, and takes them away again by the list that it left there."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from contents import DOCS, HOME, Contents, File, Link
from legoprof.errors import UsageError

_LIST = f"{HOME}/installed-files"


def locate(prefix: str, destdir: str) -> Path:
    prefix = os.path.expanduser(prefix)  # not every shell expands PREFIX=~/DIR
    if not os.path.isabs(prefix):
        raise UsageError(f"PREFIX={prefix} is not an absolute path; give one such as ~/.local")
    return Path(os.path.expanduser(destdir) + prefix)


def _listed(top: Path) -> set[str]:
    try:
        names = set((top / _LIST).read_text("utf-8", "surrogateescape").splitlines()) - {""}
    except FileNotFoundError:
        if (top / HOME).exists() and any((top / HOME).iterdir()):
            raise UsageError(f"{top / HOME} is not from `make install`; remove it, or the package "
                             "that owns it, or choose another PREFIX") from None
        return set()
    for name in names:
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise UsageError(f"{top / _LIST} names {name}, which is outside {top}; "
                             "remove that line")
    return names


def check(top: Path) -> None:
    """Refuse what would fail, before the time for a build is spent."""
    for folder in (top / "bin", top / HOME, top / "share"):
        there = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not there.is_dir():
            raise UsageError(f"{there} is not a folder; choose another PREFIX or DESTDIR")
        if not os.access(there, os.W_OK | os.X_OK):
            raise UsageError(f"cannot write to {there}; use sudo, or PREFIX=~/.local")
    _listed(top)


def write(top: Path, contents: Contents) -> None:
    """Each file is renamed into place, so a program that is running keeps its old one."""
    for name, entry in sorted(contents.items()):
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{path.name}.new")
        fresh.unlink(missing_ok=True)
        try:
            if isinstance(entry, Link):
                # bin/ may itself be a link, to a folder whose parent is not `top`.
                target = Path(os.path.normpath(path.parent / entry.target))
                fresh.symlink_to(os.path.relpath(target.parent.resolve() / target.name,
                                                 path.parent.resolve()))
            else:
                fresh.write_bytes(entry.data)
                fresh.chmod(entry.mode)
            fresh.replace(path)
        finally:
            fresh.unlink(missing_ok=True)


def _remove(top: Path, names: Iterable[str]) -> None:
    """Folders that other programs share, such as bin/, stay."""
    for name in names:
        path = top / name
        path.unlink(missing_ok=True)
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            compiled.unlink()
        for folder in (Path(name).parent / "__pycache__", *Path(name).parents):
            if folder.is_relative_to(HOME) or folder.is_relative_to(DOCS):
                with suppress(OSError):
                    (top / folder).rmdir()


def _save_list(top: Path, names: Iterable[str]) -> None:
    write(top, {_LIST: File(os.fsencode("".join(f"{name}\n" for name in sorted(names))))})


def install(top: Path, contents: Contents) -> None:
    """A module left by an older version would still be found as a command, so those go."""
    older = _listed(top)
    _save_list(top, older | contents.keys())  # first, so that half an installation can be removed
    write(top, contents)
    _remove(top, older - contents.keys())
    _save_list(top, contents)


def uninstall(top: Path) -> None:
    names = _listed(top)
    if not names:
        raise UsageError(f"legoprof is not installed in {top}; "
                         "give the PREFIX and DESTDIR that `make install` had")
    _remove(top, [*names, _LIST])
