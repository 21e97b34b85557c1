"""The kinds of boot that a soak goes through. A seed decides all that is random about one."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from legoprof.cluster import image as images
from legoprof.cluster.image import Image
from legoprof.cluster.launch import run_cluster
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError, UsageError
from soak import evidence
from soak.rounds import PROGRAMS, Rounds

TRANSPORTS = ("loopback", "shm", "roce", "roce-faults", "roce-loss")
CONFIG = "config"
KINDS = (*TRANSPORTS, CONFIG)

_LINK_FAULTS = ("drop", "duplicate", "reorder", "corrupt")
_DAY_MS = 24 * 3600 * 1000  # longer than any boot


def _draw_cluster(kind: str, image: Image, draw: random.Random) -> RunOptions:
    most_cpus = int(image.config["NR_CPUS"])
    words = []
    if image.has("PROFILING_TRACE"):
        words.append(f"trace.ring_size={draw.choice(['64K', '256K'])}")
    if image.has("PROFILING_SAMPLER") and not draw.randrange(4):
        words.append("sampler.nmi=0")
    options = RunOptions(cpus=min(draw.randint(2, 4), most_cpus))
    if image.has("COMP_PROCESSOR") and image.has("COMP_MEMORY"):
        if kind == CONFIG:
            kind = draw.choice(TRANSPORTS if image.has("ROCE") else TRANSPORTS[:2])
        else:
            options = replace(options, pcache=draw.choice([128, 256, 1024]) << 10,
                              pcache_ways=draw.choice([4, 8, 16]))
        options = replace(options, transport=kind.partition("-")[0])
        words.append(f"pcache.fetch={draw.choice(['copy', 'direct', 'one_sided'])}")
        if kind != "loopback":
            options = replace(options, memory_nodes=draw.choice([1, 1, 2]),
                              memory_cpus=min(draw.choice([1, 2, 2]), most_cpus))
        if kind.startswith("roce-"):
            words += ["inject.link_drop=10"] if kind == "roce-loss" else [
                f"inject.link_{fault}={draw.randint(1, 2)}" for fault in _LINK_FAULTS]
            words.append(f"inject.link_seed={draw.getrandbits(30)}")
    return replace(options, append=" ".join(words))


def soak(kind: str, kernel: Path, out: Path, seed: int, seconds: float, accel: str,
         commands: Sequence[str]) -> Counter[str]:
    """Boots, works for `seconds`, and checks the result. Raises RunError with what it finds."""
    image = images.load(kernel)
    draw = random.Random(seed)
    rounds = Rounds(image, out, draw.getrandbits(64), seconds, commands)
    options = replace(_draw_cluster(kind, image, draw), kernel=kernel, out=out, accel=accel,
                      files=[kernel.parent / "usr" / name for name in PROGRAMS],
                      commands=[f"sleep {_DAY_MS}"], bench=False, timeout=0, quiet=True)
    result = run_cluster(options, [rounds])
    # A node that has crashed is the cause of whatever the rounds saw.
    if failures := [text for text in (result.failure, rounds.failure) if text]:
        raise RunError("; ".join(failures))
    try:
        return rounds.counts + evidence.check(out)
    except UsageError as error:
        raise RunError(str(error)) from None
