"""The lists of `whatif` and `sweep`, and their combinations."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from legoprof.cluster.options import RunOptions, parse_size, parse_time
from legoprof.errors import UsageError
from legoprof.pages.predict import Predictor
from legoprof.pages.recording import PAGE, Cache

MAX_POINTS = 2000
_Item = TypeVar("_Item")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("lists, with commas").add_argument
    add("--pcache", metavar="LIST", help="sizes, such as 2M,4M,8M")
    add("--local", metavar="LIST", help="sizes as shares of the footprint, such as 25%%,50%%")
    add("--pcache-ways", metavar="LIST", help="lines in each set")
    add("--pcache-policy", metavar="LIST", help="such as lru,fifo")
    add("--link-delay", metavar="LIST", help="added to each round trip, such as 0,2us,10us")


def parse_list(option: str, text: str | None, parse: Callable[[str, str], _Item]) -> list[_Item]:
    return [] if text is None else [*dict.fromkeys(parse(option, word.strip())
                                                   for word in text.split(","))]


def parse_count(option: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise UsageError(f"{option} {text!r} is not a number")
    return int(text)


def _parse_share(option: str, text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,6})?%", text) or not float(text[:-1]):
        raise UsageError(f"{option} {text!r} is not a share of the footprint; write it like 25%")
    return float(text[:-1])


def _parse_policy(option: str, text: str) -> str:
    if not re.fullmatch(r"\w{1,40}", text, re.ASCII):
        raise UsageError(f"{option} {text!r} is not the name of a policy")
    return text


@dataclass(frozen=True)
class Grid:
    sizes: list[int]
    shares: list[float]
    ways: list[int]
    policies: list[str]
    link_delays: list[int]

    @staticmethod
    def of(args: argparse.Namespace) -> "Grid":
        grid = Grid(parse_list("--pcache", args.pcache, parse_size),
                    parse_list("--local", args.local, _parse_share),
                    parse_list("--pcache-ways", args.pcache_ways, parse_count),
                    parse_list("--pcache-policy", args.pcache_policy, _parse_policy),
                    parse_list("--link-delay", args.link_delay, parse_time))
        for options in (*(RunOptions(pcache=size) for size in grid.sizes),
                        *(RunOptions(pcache_ways=ways) for ways in grid.ways),
                        *(RunOptions(link_delay=delay) for delay in grid.link_delays)):
            options.validate()
        return grid

    def caches(self, predictor: Predictor, times: int = 1) -> list[Cache]:
        """What no list gives is as in the recorded run. There will be `times` as many points."""
        own = predictor.cache
        found = [Cache(size, ways, policy) for policy in self.policies or [own.policy]
                 for ways in self.ways or [own.ways]
                 for size in sorted({*self.sizes, *(predictor.sized(predictor.footprint * share
                                                                    / 100, ways)
                                                    for share in self.shares)} or {own.size})]
        if len(found) * max(len(self.link_delays), 1) * times > MAX_POINTS:
            raise UsageError(f"the lists make more than {MAX_POINTS} combinations; shorten them")
        for cache in found:
            if cache.size % (cache.ways * PAGE) or cache.sets < 2:
                raise UsageError(f"a pcache of {cache.size >> 10}K is not two or more whole sets "
                                 f"of {cache.ways} ways; give a multiple of "
                                 f"{cache.ways * PAGE >> 10}K")
        return found
