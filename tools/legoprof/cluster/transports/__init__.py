"""Links between the managers. The module NAME.py is `--transport NAME`.

A module defines `ONE_MACHINE: bool`, true if both managers share a machine, and
`create(options) -> Extension`, whose `prepare` wires the machines together.
"""

from types import ModuleType

from legoprof import plugins


def names() -> list[str]:
    return plugins.names(__name__)


def load(name: str) -> ModuleType:
    return plugins.load(__name__, name)
