"""After a run: keeps the source that its profiles point into, before the user edits it."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from legoprof import nodes
from legoprof.errors import RunError, UsageError
from legoprof.exact import reader
from legoprof.guest import debug_link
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


def _programs_run(out: Path) -> set[str]:
    if reader.exists(str(out)):
        return {owner.path for owner in reader.load(str(out), counts=False).objects.values()}
    samples = out / "processor.samples"
    file = profile.load(str(out), "processor", None).file if samples.is_file() else None
    return set(file.programs.values()) if file else set()


def _keep_debug_file(out: Path, name: str, path: Path) -> None:
    copy = lines.binary(out, name)
    data = (copy if copy.is_file() else path).read_bytes()
    if debug := debug_link.find(path, data):
        (copy.parent / ".debug").mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        shutil.copyfile(debug, copy.parent / ".debug" / debug_link.linked_name(data))


def keep(out: Path, image: Path, programs: Mapping[str, Path]) -> None:
    """Whatever fails here, the commands that read the run will meet and name."""
    if not reader.exists(str(out)) and not any(out.glob("*.samples")):
        return
    originals = {lines.KERNEL: image, **programs}
    with suppress(OSError, RunError, UsageError):
        for name in _programs_run(out) & programs.keys():
            _keep_debug_file(out, name, programs[name])
        files: defaultdict[Path, set[str]] = defaultdict(set)
        for name, chains in _chains(out):
            if name in originals:
                files[originals[name]].update(place.file for chain in set(chains.values())
                                              for place in chain if place.file)
        texts.save(out, files, image)
