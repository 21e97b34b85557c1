"""After a run: keeps the source that its profiles point into, before the user edits it."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from legoprof import nodes
from legoprof.cluster import debug_link
from legoprof.errors import RunError, UsageError
from legoprof.exact import reader
from legoprof.source import lines, texts
from legoprof.source.lines import Chain
from legoprof.stacks import places, profile


def _exact_chains(out: Path) -> Iterator[tuple[str, dict[int, Chain]]]:
    exact = reader.load(str(out), counts=False)
    addresses: defaultdict[int, set[int]] = defaultdict(set)
    for block in exact.blocks.values():
        addresses[block.function.object].update(block.addresses)
    for number, owner in exact.objects.items():
        binary = lines.binary(out, owner.path)
        yield owner.path, lines.look_up(binary, addresses[number], owner.bias)


def _chains(out: Path) -> Iterator[tuple[str, dict[int, Chain]]]:
    if reader.exists(str(out)):
        yield from _exact_chains(out)
        return
    for node in nodes.NAMES:
        if (out / f"{node}.samples").is_file():
            yield from places.chains(out, profile.load(str(out), node, None)).items()


def keep(out: Path, image: Path, programs: Sequence[Path]) -> None:
    """Whatever fails here, the commands that read the run will meet and name."""
    if not reader.exists(str(out)) and not any(out.glob("*.samples")):
        return
    originals = {lines.KERNEL: image, **{f"/{path.name}": path for path in programs}}
    with suppress(OSError, RunError, UsageError):
        for path in programs:
            copy = lines.binary(out, path.name)
            if copy.is_file() and (debug := debug_link.find(path, copy.read_bytes())):
                (copy.parent / ".debug").mkdir(exist_ok=True)
                shutil.copyfile(debug, copy.parent / ".debug" / debug.name)
        files: defaultdict[Path, set[str]] = defaultdict(set)
        for name, chains in _chains(out):
            if name in originals:
                files[originals[name]].update(place.file for chain in set(chains.values())
                                              for place in chain if place.file)
        texts.save(out, files, image)
