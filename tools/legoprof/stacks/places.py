"""The source lines of a profile's samples."""

from collections import defaultdict
from pathlib import Path

from legoprof.guest.elf import PIE_BASE
from legoprof.source import lines
from legoprof.source.lines import Chain
from legoprof.stacks import stream
from legoprof.stacks.profile import Profile

_SHARED_OBJECT = b"\3\0"


def _bias(path: Path) -> int:
    with path.open("rb") as file:
        return PIE_BASE if file.read(18)[16:] == _SHARED_OBJECT else 0


def chains(folder: str | Path, profile: Profile) -> dict[str, dict[int, Chain]]:
    """By the binary's name, and then by the frame's address."""
    programs = profile.file.programs if profile.file else {}
    frames: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for frame in {frame for stack in profile.stacks for frame in stack.frames if frame.address}:
        owner = (lines.KERNEL if frame.address >= stream.KERNEL_HALF
                 else programs.get(frame.address >> stream.PROGRAM_SHIFT))
        if owner:
            frames[owner][frame.address] = frame.name
    found = {}
    for owner, named in frames.items():
        path = lines.binary(folder, owner)
        known = lines.look_up(path, map(stream.plain_address, named),
                              _bias(path) if path.is_file() else 0)
        found[owner] = {
            address: (*chain[:-1], chain[-1]._replace(function=name))
            for address, name in named.items() for chain in [known[stream.plain_address(address)]]}
    return found
