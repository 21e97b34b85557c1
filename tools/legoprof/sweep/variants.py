"""The techniques that a sweep varies: --prefetch, and any of the kernel's parameters."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from legoprof.errors import UsageError
from legoprof.pages.grid import MAX_POINTS
from legoprof.pages.predict import Predictor

PREFETCH = "prefetch"


@dataclass(frozen=True)
class Variant:
    prefetch: int | None
    parameters: Mapping[str, str]

    def options(self) -> list[object]:
        return [*["--prefetch", self.prefetch] * (self.prefetch is not None),
                *(f"--append={name}={value}" for name, value in self.parameters.items())]

    def is_as(self, recorded: Predictor) -> bool:
        """Whether it is known to be what that run had, which alone a replay can predict."""
        return not self.prefetch and all(recorded.switch(name) == value
                                         for name, value in self.parameters.items())


def parse(prefetches: Sequence[int], given: Sequence[str], one_at_a_time: bool) -> list[Variant]:
    """`given` has the words of --set."""
    lists = {PREFETCH: [*map(str, prefetches)]} if prefetches else {}
    for text in given:
        if not (match := re.fullmatch(r"(\w+\.[\w.]+)=(\w+(?:, ?\w+)*)", text, re.ASCII)):
            raise UsageError(f"--set {text!r} is not a parameter and its values; write it like "
                             "pcache.victims=0,64")
        if match[1] in lists:
            raise UsageError(f"--set names {match[1]} twice")
        lists[match[1]] = [*dict.fromkeys(re.split(", ?", match[2]))]
    if not one_at_a_time and math.prod(map(len, lists.values())) > MAX_POINTS:
        raise UsageError(f"the lists make more than {MAX_POINTS} combinations; shorten them")
    first = {name: values[0] for name, values in lists.items()}
    chosen = ([first, *({**first, name: value} for name in lists for value in lists[name][1:])]
              if one_at_a_time else [dict(zip(lists, each)) for each in product(*lists.values())])
    return [Variant(int(each[PREFETCH]) if prefetches else None,
                    {name: value for name, value in each.items() if name != PREFETCH})
            for each in chosen]
