"""Links between the managers. The module NAME.py is `--transport NAME`.

A module defines `ONE_MACHINE: bool`, true if both managers share a machine, and
`create(options) -> Extension`, whose `prepare` wires the machines together.
"""

import importlib
import pkgutil
from types import ModuleType


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
