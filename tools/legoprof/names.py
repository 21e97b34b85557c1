"""Functions' names: as people write them, and as they stay from build to build.

The kernel prints a symbol's name as it is, but for `@FILE` after a static function that has a
namesake, and `...HASH` in place of the end of a very long one. See Documentation/report.md.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence

IN_KERNEL = "@kernel"  # after a kernel function that a program has a namesake of

_MANGLED = re.compile(r"(?<![\w$.])_[ZR][\w$.]*[\w$]")
_SHORTENED = re.compile(r"(.*)(\.\.\.[0-9a-f]{8}(?:\.[\w.]+)?)")
_CLONE = r"\.(?:(?:constprop|isra|part|llvm|lto_priv|specialized|__uniq)\.[0-9]+|cold|[0-9]+)"
_INCIDENTAL = re.compile(rf"(?:(?<=[^.]){_CLONE}| \[clone \.[\w.]+\]|::h[0-9a-f]{{16}})+(?=@|$)"
                         r"|@0x[0-9a-f]+")
_RANK = re.compile(r"#[0-9]+$")
_FILE = re.compile(r"(?<=.)@[^@\s():]+$")
_BATCH = 500
_SECONDS = 5
_LONGEST_NAME = 100_000  # nested templates can double a name at each step

_demangled: dict[str, str] = {}
_broken = False


def _cxxfilt(symbols: Sequence[str]) -> list[str]:
    """A name that it does not understand comes back as it was."""
    global _broken
    found: list[str] = []
    try:
        while len(found) < len(symbols) and not _broken:
            # Without --no-verbose it keeps Rust's hashes, and spells out std::string.
            command = ["c++filt", "--no-verbose", *symbols[len(found):len(found) + _BATCH]]
            found += subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=_SECONDS,
                                    encoding="utf-8", errors="replace").stdout.split("\n")[:-1]
    except (OSError, subprocess.SubprocessError) as error:
        _broken = True
        cause = error.strerror if isinstance(error, OSError) else "it failed or took too long"
        print(f"legoprof: warning: names stay mangled: c++filt, of the package binutils: {cause}",
              file=sys.stderr)
    return [*found, *symbols[len(found):]]


def _demangle_start(start: str) -> str:
    """Of a name whose end is missing: the longest part that is a name, once it is closed."""
    parts = [start[:length] + end for length in range(len(start), 2, -1) for end in ("", "E")]
    return next((name for part, name in zip(parts, _cxxfilt(parts)) if name != part), start)


def demangle_all(texts: Iterable[str]) -> list[str]:
    """Each text, with the C++ and Rust symbols in it demangled."""
    texts = list(texts)
    joined = "\n".join(texts)
    if "_Z" not in joined and "_R" not in joined:
        return texts
    whole = []
    for symbol in set(_MANGLED.findall(joined)) - _demangled.keys():
        if match := _SHORTENED.fullmatch(symbol):
            _demangled[symbol] = _demangle_start(match[1]) + match[2]
        else:
            whole.append(symbol)
    for symbol, name in zip(whole, _cxxfilt(whole)):
        _demangled[symbol] = name if len(name) <= _LONGEST_NAME else symbol
    return [_MANGLED.sub(lambda match: _demangled[match[0]], text) for text in texts]


def demangle(text: str) -> str:
    return demangle_all([text])[0]


def abbreviate(labels: Sequence[str], width: int) -> list[str]:
    """Each label's start and, if it is too long, its end or what tells it from another."""
    head = width // 2
    tail = width - head - 1

    def short(label: str) -> str:
        return label if len(label) <= width else f"{label[:head]}…{label[-tail:]}"

    def distinct(label: str) -> str:
        alike = [other for other in labels if other != label and short(other) == short(label)]
        if not alike:
            return short(label)
        shared = max(len(os.path.commonprefix([label, other])) for other in alike)
        return f"{label[:head]}…{label[shared - tail // 3:][:tail - 1]}…"

    return list(map(distinct, labels))


def identity(name: str) -> str:
    """The function and its file, without an address, a clone's suffix or Rust's hash."""
    return _INCIDENTAL.sub("", name) or name


def without_rank(case: str) -> str:
    """A table's second row of one name ends in `#2`."""
    return _RANK.sub("", case)


def without_file(name: str) -> str:
    return _FILE.sub("", name)
