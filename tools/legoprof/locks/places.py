"""The file and line of each caller in a lock log, by the kernel that its run folder keeps."""

from collections.abc import Iterable
from pathlib import Path

from legoprof.locks.model import Frame
from legoprof.source import lines

_KERNEL_HALF = 1 << 63


def of(run: str, frames: Iterable[Frame]) -> dict[Frame, str]:
    """Nothing for a log that is not in a run folder."""
    path = Path(run)
    kernel = lines.binary(path.parent if path.name.endswith(".log") else path, lines.KERNEL)
    ours = {frame for frame in frames if frame.address >= _KERNEL_HALF}
    if not ours or not kernel.is_file():
        return {}
    # A return address is just past its call.
    chains = lines.look_up(kernel, (frame.address - 1 for frame in ours))
    found = {}
    for frame in ours:
        chain = chains[frame.address - 1]
        place = lines.outside_headers(chain)[0]
        # Another kernel's log may have been put into the folder.
        if place.file and frame.name.startswith(chain[-1].function.partition(".")[0]):
            found[frame] = str(place)
    return found
