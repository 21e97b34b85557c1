"""The table readers. Each module here that defines a TableReader is found by itself."""

from legoprof import plugins
from legoprof.logs.table_reader import TableReader


def readers() -> list[type[TableReader]]:
    plugins.load_all(__name__)
    return TableReader.__subclasses__()
