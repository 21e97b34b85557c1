"""Bounds the memory that the tables of one input take."""

from collections.abc import Iterable
from operator import attrgetter

from legoprof.errors import UsageError
from legoprof.logs import limits
from legoprof.logs.model import Table

_VALUES = attrgetter("values")


class Budget:
    """Counts the numbers that are kept from all the logs of one input."""

    def __init__(self) -> None:
        self._numbers = 0

    def charge(self, kept: Iterable[Table], source: str, sign: int = 1) -> None:
        for table in kept:
            # A row, and a table with its text, cost about as much as this many numbers.
            numbers = sum(map(len, map(_VALUES, table.rows.values())))
            self._numbers += sign * (20 + 2 * len(table.rows) + numbers
                                     + sum(map(len, table.notes)) // 100)
        if self._numbers > limits.MAX_NUMBERS:
            raise UsageError(f"{source}: the tables hold more than {limits.MAX_NUMBERS} numbers, "
                             "the limit for one input; give fewer boots at a time")
