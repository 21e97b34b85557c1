"""Finds and checks a kernel image, and reads the configuration that is built into it."""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from legoprof import layout
from legoprof.errors import UsageError
from legoprof.guest.inputs import read_input

MAX_IMAGE_BYTES = 256 << 20

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_EM_X86_64 = 62
_PT_LOAD = 1
_PT_NOTE = 4
_SECTION_HEADER_BYTES = 64
_PVH_NOTE = struct.pack("<I", 18) + b"Xen\0"  # the note's type and owner
_BUILD_CONFIG = re.compile(rb"CONFIG_\w+=[^\n\0]*\n(?:CONFIG_\w+=[^\n\0]*\n)*")


@dataclass(frozen=True)
class Image:
    path: Path
    data: bytes  # read once, so that a rebuild cannot give two nodes different kernels
    config: dict[str, str]  # names without CONFIG_

    def has(self, option: str) -> bool:
        return self.config.get(option) == "y"


def default_path() -> Path:
    """build/vmImage under the current folder, or else the image that goes with this legoprof."""
    for path in (Path("build/vmImage"), layout.BUILT / "vmImage"):
        if os.path.exists(path):
            return path
    way_out = layout.how_to_build()
    raise UsageError(f"there is no {path}; {way_out}, or name an image with --kernel")


def _segments(data: bytes) -> list[tuple[int, bytes]]:
    """The type and contents of each segment. Raises struct.error if the file is cut short."""
    (table,) = struct.unpack_from("<Q", data, 32)
    entry_size, count = struct.unpack_from("<HH", data, 54)
    segments = []
    for index in range(count):
        kind, offset, size = struct.unpack_from("<I4xQ16xQ", data, table + index * entry_size)
        segments.append((kind, struct.unpack_from(f"{size}s", data, offset)[0] if size else b""))
    return segments


def without_sections(image: Image) -> bytes:
    """Only what runs. GRUB would read the symbols and the DWARF too, which are most of the file."""
    (table,) = struct.unpack_from("<Q", image.data, 32)
    entry_size, count = struct.unpack_from("<HH", image.data, 54)
    end = max(sum(struct.unpack_from("<8xQ16xQ", image.data, table + index * entry_size))
              for index in range(count))
    # GRUB 2.12 refuses a file with no table of sections, so the null entry stays.
    table = end + -end % 8
    return (image.data[:40] + struct.pack("<Q", table) + image.data[48:58]
            + struct.pack("<HHH", _SECTION_HEADER_BYTES, 1, 0) + image.data[64:end]
            + bytes(table - end + _SECTION_HEADER_BYTES))


def load(path: Path | None) -> Image:
    path = path or default_path()
    data = read_input("--kernel", path, MAX_IMAGE_BYTES)

    def refuse(reason: str) -> UsageError:
        return UsageError(f"--kernel {path}: {reason}; give the vmImage that `make` builds")

    if not data.startswith(_ELF64_LITTLE_ENDIAN) or data[18:20] != struct.pack("<H", _EM_X86_64):
        raise refuse("not an x86-64 ELF file")
    try:
        segments = _segments(data)
    except (struct.error, OverflowError):
        raise refuse("the file is cut short or damaged") from None
    if not any(kind == _PT_NOTE and _PVH_NOTE in body for kind, body in segments):
        raise refuse("not a bootable kernel (it has no PVH entry note)")
    # Found by its form and not by its symbol, so that a stripped image boots too.
    texts = [text for kind, body in segments if kind == _PT_LOAD
             for text in _BUILD_CONFIG.findall(body) if b"CONFIG_COMP_" in text]
    if not texts:
        raise refuse("not a legoprof kernel (it holds no configuration)")
    lines = max(texts, key=len).decode(errors="replace").splitlines()
    return Image(path, data, dict(line.removeprefix("CONFIG_").partition("=")[::2]
                                  for line in lines))
