"""Draws a configuration. One seed gives one result, for as long as Kconfig stays the same."""

import random

from kconfiglib import BOOL, INT, Kconfig, Symbol

CHANCE_OF_YES = 0.75  # most options hang on others, so even odds would leave them out too often
LARGEST_PCACHE_KB = 64 << 10  # what a node of the default size has room for
LINE_KB = 4


def _number(symbol: Symbol, draw: random.Random) -> int:
    """A limit, the default, or a number between, of any magnitude."""
    low, high = (int(limit.str_value) for limit in symbol.ranges[0][:2])
    between = round((low + 1) * ((high + 1) / (low + 1)) ** draw.random()) - 1
    return int(draw.choice([low, high, int(symbol.str_value), between, between]))


def _fit_pcache(kconfig: Kconfig) -> None:
    """Kconfig cannot say that the pcache is two or more whole sets."""
    size, ways = (kconfig.syms.get(name) for name in ("PCACHE_SIZE_KB", "PCACHE_WAYS"))
    if size and ways and size.visibility:
        one_set = int(ways.str_value) * LINE_KB
        sets = max(min(int(size.str_value), LARGEST_PCACHE_KB) // one_set, 2)
        size.set_value(str(sets * one_set))


def apply(kconfig: Kconfig, seed: int) -> None:
    for symbol in kconfig.unique_defined_syms:
        # Each has its own generator, so that a new option leaves the others as they were.
        draw = random.Random(f"{seed} {symbol.name}")
        if symbol.visibility and symbol.orig_type == BOOL:
            symbol.set_value("y" if draw.random() < CHANCE_OF_YES else "n")
        elif symbol.visibility and symbol.orig_type == INT and symbol.ranges:
            symbol.set_value(str(_number(symbol, draw)))
    _fit_pcache(kconfig)
