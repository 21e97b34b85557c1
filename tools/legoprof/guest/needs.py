"""Brings what a command needs in order to run: its program, its interpreter, the commands in it.

Data is never brought unasked, even if an argument names it.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress

from legoprof.guest import compiler, python
from legoprof.guest.tree import Tree

DEFAULT_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
# For system(), for dlopen() by name, and for unwinding a thread that is cancelled.
_FOR_ANY = ("/bin/sh", "/etc/ld.so.cache", "/lib/x86_64-linux-gnu/libgcc_s.so.1")
_SHELLS = {"sh", "dash", "bash", "ash", "ksh", "zsh"}
_WRAPPERS = {"env", "exec", "command", "time", "timeout", "nice", "nohup", "setsid", "stdbuf",
             "taskset", "xargs"}
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_INTERPRETERS = {"perl", "ruby", "lua", "luajit", "node", "php", "tclsh"}
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_PUNCTUATION = "();<>|&\n"
_LONGEST_SCRIPT = 1 << 20


def _simple_commands(script: str) -> Iterator[list[str]]:
    """As far as they can be told without running the script."""
    for match in _SUBSTITUTION.finditer(script):
        yield from _simple_commands(match[1] or match[2] or "")
    text = re.sub(r"(?m)(^|\s)#[^\n'\"]*$|^\s*#.*|\\\n", " ", script)
    tokens = shlex.shlex(text + "\n", posix=True, punctuation_chars=_PUNCTUATION)
    tokens.whitespace, tokens.whitespace_split, tokens.commenters = " \t\r", True, ""
    words: list[str] = []
    redirected = False
    with suppress(ValueError):  # a quote that is never closed, as in a here-document
        for token in tokens:
            is_operator = bool(token) and not token.strip(_PUNCTUATION)
            if is_operator and not re.fullmatch(r"&?[<>]+[&|]?", token):
                yield words
                words = []
            elif not is_operator and not redirected and (
                    words or not (token in _KEYWORDS or re.match(r"\w+=", token))):
                words.append(token)
            redirected = is_operator and bool(re.fullmatch(r"&?[<>]+[&|]?", token))
    yield words


class Needs:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._seen: set[tuple[str, ...]] = set()
        self._search = tree.environment.get("PATH", os.environ.get("PATH", os.defpath))
        self._used: set[str] = set()
        for path in _FOR_ANY:
            tree.add(path)

    @property
    def search_path(self) -> str:
        """Of the host's PATH, only the folders that something was found in."""
        return ":".join(dict.fromkeys([*(folder for folder in self._search.split(":")
                                         if folder in self._used), *DEFAULT_PATH]))

    def _text_of(self, script: str) -> str:
        return os.fsdecode(self._tree.read(script)[:_LONGEST_SCRIPT])

    def _of_shell(self, arguments: Sequence[str]) -> None:
        operands = [word for before, word in zip(["", *arguments], arguments)
                    if not word.startswith(("-", "+")) and not re.fullmatch(r"[-+]\w*o", before)]
        is_inline = any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in arguments)
        if operands:
            for words in _simple_commands(operands[0] if is_inline else self._text_of(operands[0])):
                self.add_command(words)

    def _of_program(self, path: str, arguments: Sequence[str]) -> None:
        name = re.sub(r"-?[\d.]*$", "", os.path.basename(path))
        if name in _SHELLS:
            self._of_shell(arguments)
        elif name == "python":
            python.add_needs(self._tree, path, arguments)
        elif name in compiler.DRIVERS:
            for helper in compiler.add_needs(self._tree, path):
                self.add_command([helper])
        elif name in _INTERPRETERS:
            self._text_of(next((word for word in arguments if not word.startswith("-")), ""))

    def add_command(self, words: Sequence[str]) -> None:
        if not words or tuple(words) in self._seen or "\0" in words[0]:
            return
        self._seen.add(tuple(words))
        if words[0] in (".", "source"):
            self._of_shell(words[1:2])
        if os.path.basename(words[0]) in _WRAPPERS:
            self.add_command(next((words[at:] for at in range(1, len(words))
                                   if shutil.which(words[at], path=self._search)), []))
        if not (path := shutil.which(words[0], path=self._search)):
            return
        if "/" not in words[0]:
            self._used.add(os.path.dirname(path))
        if (line := self._text_of(path).partition("\n")[0]).startswith("#!"):
            self.add_command([*line[2:].split(), path, *words[1:]])
        else:
            self._of_program(path, words[1:])
