"""The table readers. Each module here that defines a TableReader is found by itself."""

import importlib
import pkgutil

from legoprof.logs.table_reader import TableReader


def readers() -> list[type[TableReader]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return TableReader.__subclasses__()
