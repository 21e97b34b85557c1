"""All that the processor is given for a run: commands, files, an environment, a working folder."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from legoprof.errors import UsageError
from legoprof.guest import initrd, program
from legoprof.guest.initrd import Member
from legoprof.guest.needs import DEFAULT_PATH, Needs
from legoprof.guest.tree import Tree


@dataclass(frozen=True)
class Work:
    members: dict[str, Member]
    sources: dict[str, Path]  # where the host has each file, by its path on the processor
    tree_size: int  # of what is not at the root by --file
    is_installed: bool  # the program is a script, or dynamic


def parse_environment(settings: Sequence[str]) -> dict[str, str]:
    for setting in settings:
        if not re.fullmatch(r"[^=\0]+=[^\0]*", setting):
            raise UsageError(f"--env {setting[:100]!r} is not NAME=VALUE")
    return dict(setting.split("=", 1) for setting in settings)


def _add_folders(tree: Tree, folders: Sequence[Path]) -> None:
    for folder in folders:
        os.stat(folder)
        if not tree.add(folder):
            raise UsageError(f"--dir {folder}: the kernel makes up /dev, /proc, /sys and /prof")
        tree.add_folder(folder)


def _add_program(tree: Tree, path: Path, words: Sequence[str]) -> tuple[str, str]:
    """Returns the name to run it by, and the PATH."""
    needs = Needs(tree)
    name = words[0] if "/" in words[0] or path != Path(words[0]) else f"./{words[0]}"
    if not os.access(path, os.X_OK):
        raise UsageError(f"{path} is not executable; chmod +x it")
    needs.add_command([name, *words[1:]])
    if unfound := tree.unfound.get(os.path.realpath(path)):
        raise UsageError(f"{path} needs {', '.join(unfound)}, which this host cannot find; "
                         "install it, or give --env LD_LIBRARY_PATH=FOLDER")
    return name, needs.search_path


def prepare(kernel: Path, commands: Sequence[str], words: Sequence[str], files: Sequence[Path],
            folders: Sequence[Path], settings: Sequence[str], standard_input: bytes | None) -> Work:
    """A static program is at the root, as a --file is. All else is where the host has it."""
    environment = parse_environment(settings)
    tree = Tree(environment)
    at_root, commands, defaults = [*files], [*commands], {}
    extras: dict[str, Member] = {}
    try:
        _add_folders(tree, folders)
        if words:
            path, is_static = program.locate(words[0], kernel)
            name, search_path = f"/{path.name}", ":".join(DEFAULT_PATH)
            if is_static:
                at_root.append(path)
            else:
                name, search_path = _add_program(tree, path, words)
            defaults = {} if is_static else {"PATH": search_path, "HOME": "/root"}
            commands.append(program.command(name, words[1:], files, extras))
        members = initrd.collect(at_root, commands, standard_input, tree.size)
        for file in files:
            tree.add_libraries(os.path.abspath(file), members[file.name].data)
        if defaults or folders:
            here = tree.add(".") or "/"
            extras[".cwd"] = Member(os.fsencode(here))
            for file in files if here != "/" else ():
                tree.members.setdefault(f"{here[1:]}/{file.name}",
                                        Member(os.fsencode(f"/{file.name}"), stat.S_IFLNK | 0o777))
    except OSError as error:
        raise UsageError(f"cannot bring {error.filename}: {error.strerror}") from None
    if defaults or environment:
        extras[".env"] = Member(b"".join(os.fsencode(f"{name}={value}\0")
                                         for name, value in {**defaults, **environment}.items()))
    for name in members.keys() & tree.members.keys():
        if members[name].data != tree.members.pop(name).data or not members[name].data:
            raise UsageError(f"--file would put {name} where the host's /{name} goes; rename it")
    sources = {f"/{name}": Path(f"/{name}") for name in tree.members}
    return Work({**members, **extras, **tree.members},
                {**sources, **{f"/{file.name}": file for file in at_root}}, tree.size,
                bool(defaults))
