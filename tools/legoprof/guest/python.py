"""What a Python program needs: the standard library, its script, and all that this imports."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from glob import escape, glob

from legoprof.errors import UsageError
from legoprof.guest.tree import Tree

_ASK = "import json, os, sys; print(json.dumps([os.path.dirname(os.__file__), sys.path[1:]]))"
# Large parts of the standard library, which come only when they are imported.
_ON_DEMAND = re.compile(r"test|idlelib|tkinter|turtledemo|ensurepip|lib2to3|pydoc_data|config-.*"
                        r"|(site|dist)-packages|_tkinter\..*|.*\.opt-\d\.pyc")
_IMPORT = r"(?:from\s+(\w+)[\w.]*\s+import|import\s+([\w., \t]+))"
_ANY_IMPORT = re.compile(r"\b" + _IMPORT)
_SURE_IMPORT = re.compile(r"^" + _IMPORT, re.M)  # others would bring every optional package
_OPTIONS_WITH_VALUE = ("-W", "-X")
_SECONDS = 60


def _imports(text: str, pattern: re.Pattern[str]) -> Iterator[str]:
    for match in pattern.finditer(text):
        yield from re.findall(r"(?:^|,)\s*(\w+)", match[1] or match[2])


def _ask(tree: Tree, interpreter: str) -> tuple[str, list[str]]:
    """The standard library's folder, and the search path."""
    settings = {name: value for name, value in tree.environment.items()
                if name in ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")}
    try:
        library, folders = json.loads(subprocess.run(
            [os.path.abspath(interpreter), "-s", "-c", _ASK], capture_output=True, check=True,
            stdin=subprocess.DEVNULL, env=settings, cwd="/", timeout=_SECONDS).stdout)
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise UsageError(f"cannot ask {interpreter} where its library is: {error}") from None
    return library, [folder for folder in folders if os.path.isdir(folder)]


def _text(tree: Tree, path: str) -> str:
    return tree.read(path).decode(errors="replace")


def _add_module(tree: Tree, name: str, folder: str, is_users: bool) -> list[str] | None:
    """Returns what it imports, or None if it is not in this folder."""
    stem = os.path.join(folder, name)
    files = [*glob(f"{escape(stem)}.py"), *glob(f"{escape(stem)}.*so")]
    if not files and os.path.isfile(f"{stem}/__init__.py") or not is_users and os.path.isdir(stem):
        tree.add_folder(stem, follow_links=not is_users)
        files += [path for path in glob(f"{escape(stem)}/**/*.py", recursive=True)
                  if not re.search(r"/(\w*test\w*|setup\w*|_?pyinstaller|distutils)(/|\.py$)",
                                   path[len(folder):])]
    elif not files:
        return None
    for path in (*files, *glob(f"{escape(folder)}/__pycache__/{name}.*.pyc")):
        tree.add(path)
    return [found for path in sorted(files) if path.endswith(".py")
            for found in _imports(_text(tree, path), _ANY_IMPORT if is_users else _SURE_IMPORT)]


def _first_imports(tree: Tree, arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The program's own folder, and the names that it imports."""
    for before, word in zip(["", *arguments], arguments):
        if re.fullmatch(r"-[a-zA-Z]*c", before):
            return ".", [*_imports(word, _ANY_IMPORT)]
        if re.fullmatch(r"-[a-zA-Z]*m", before):
            return ".", [word.partition(".")[0]]
        if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE:
            return (os.path.dirname(os.path.realpath(word)),
                    [*_imports(_text(tree, word), _ANY_IMPORT)])
    return ".", []


def add_needs(tree: Tree, interpreter: str, arguments: Sequence[str]) -> None:
    library, folders = _ask(tree, interpreter)
    tree.add(os.path.join(os.path.dirname(interpreter), "../pyvenv.cfg"))
    tree.add_folder(library, lambda name: not _ON_DEMAND.fullmatch(name), follow_links=True)
    for folder in folders:
        tree.add(folder)
    own, names = _first_imports(tree, arguments)
    seen = set()
    while names:
        name = names.pop()
        if name in seen or not name.isidentifier():
            continue
        seen.add(name)
        for folder in (own, *folders):
            if folder == library and not _ON_DEMAND.fullmatch(name) and (
                    glob(f"{escape(library)}/{name}.py") or os.path.isdir(f"{library}/{name}")):
                break
            if (more := _add_module(tree, name, folder, folder == own)) is not None:
                names += more
                break
