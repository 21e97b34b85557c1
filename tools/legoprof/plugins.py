"""Packages whose modules register themselves: a new command, format or section is one new file."""

import importlib
import pkgutil
import sys
from types import ModuleType

from legoprof import layout


def add_test_packages() -> None:
    """Make layout.TEST_PACKAGES importable."""
    sys.path.insert(0, str(layout.TESTS))


def names(package: str) -> list[str]:
    """Without importing any of them."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def load(package: str, name: str) -> ModuleType:
    return importlib.import_module(f"{package}.{name}")


def load_all(package: str) -> list[ModuleType]:
    return [load(package, name) for name in names(package)]
