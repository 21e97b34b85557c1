"""The layers of the package legoprof. A module imports its own part, and lower layers."""

import ast
from collections.abc import Iterator
from pathlib import Path

import sources

PACKAGE = Path("tools/legoprof")

# From the bottom up. A part is a package or a module, and the longest name that fits counts.
# "*" is any other module at the top, and "*.*" any other package.
LAYERS = (
    ("errors", "__version__"),
    ("layout",),
    ("*", "machine.costs"),
    ("guest",),
    ("cluster", "logs.model", "locks.model"),
    ("locks.rows", "report.words"),
    ("logs", "report.output"),
    ("source",),
    ("exact", "locks", "pages", "stacks", "trace"),
    ("report",),
    ("compare", "export"),
    ("*.*",),
    ("commands",),
    ("cli",),
    ("__main__",),
)
LAYER_OF = {part: layer for layer, parts in enumerate(LAYERS) for part in parts}


def _place(words: list[str]) -> tuple[str, int]:
    """The part that a name below `legoprof.` belongs to, and its layer."""
    for part in (".".join(words[:2]), words[0]):
        if part in LAYER_OF:
            return part, LAYER_OF[part]
    return words[0], LAYER_OF["*.*" if (PACKAGE / words[0]).is_dir() else "*"]


def _base(path: Path, node: ast.ImportFrom) -> list[str]:
    return [*(path.parts[1:-node.level] if node.level else ()),
            *(node.module.split(".") if node.module else ())]


def _imports(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each name below `legoprof.` that the file imports, even inside a function, with the line."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                top, *words = (_base(path, node) if isinstance(node, ast.ImportFrom) else []) \
                    + alias.name.split(".")
                if top == PACKAGE.name and words:
                    yield node.lineno, words


def faults() -> Iterator[str]:
    for path in sources.with_suffix(".py"):
        if PACKAGE not in path.parents:
            continue
        part, own = _place(list(path.relative_to(PACKAGE).with_suffix("").parts))
        for number, words in _imports(path):
            other, layer = _place(words)
            if other != part and layer >= own:
                yield (f"{path}:{number}: {part} imports {other}, which is not below it in "
                       "scripts/checks/python_layers.py")
