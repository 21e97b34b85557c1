"""`--pcap`: QEMU writes a capture for each link, and they are joined in time order."""

import heapq
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from legoprof.cluster import folder
from legoprof.cluster.machine import Machine
from legoprof.errors import RunError, UsageError

_FILE_HEADER = struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65536, 1)
_RECORD = struct.Struct("=IIII")  # seconds, microseconds, bytes saved, bytes seen


def _records(part: IO[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """A last record that a killed QEMU left unfinished is left out."""
    part.seek(len(_FILE_HEADER))
    while len(header := part.read(_RECORD.size)) == _RECORD.size:
        seconds, microseconds, size, _ = _RECORD.unpack(header)
        if len(frame := part.read(size)) == size:
            yield seconds, microseconds, header + frame


def _join(parts: Sequence[IO[bytes]], path: Path) -> None:
    try:
        with open(path, "wb") as whole:
            whole.write(_FILE_HEADER)
            whole.writelines(record for _, _, record in heapq.merge(*map(_records, parts)))
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}; free some space") from None


def check_path(path: Path, out: Path | None) -> None:
    """A capture may replace only a capture."""
    if out and folder.holds_result(out, path):
        raise UsageError(f"--pcap {path} is one of the run's own files; choose another name")
    try:
        if path.is_file():
            with open(path, "rb") as old:
                if old.read(4) not in (b"", _FILE_HEADER[:4]):
                    raise UsageError(f"--pcap {path} would overwrite a file that is not a "
                                     "capture; choose another name")
    except OSError as error:
        raise UsageError(f"--pcap {path}: {error.strerror}; choose another file") from None


def capture(machine: Machine, links: Sequence[str], path: Path, resources: ExitStack) -> None:
    """Save the frames of these links of the machine in `path`, when `resources` is closed."""
    try:
        open(path, "ab").close()
        parts = [resources.enter_context(tempfile.TemporaryFile(dir=path.parent)) for _ in links]
    except OSError as error:
        raise UsageError(f"--pcap {path}: {error.strerror}; choose another file") from None
    for link, part in zip(links, parts):
        machine.arguments += ["-object", f"filter-dump,id=dump-{link},netdev={link},"
                                         f"file={machine.inherit(part.fileno())}"]
    resources.callback(_join, parts, path)
