"""GRUB's menu: an entry for each way to boot, with its whole kernel command line to edit."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from legoprof.errors import UsageError

KERNEL = "boot/vmImage"
INITRD = "boot/initrd"
MULTIBOOT2_MAGIC = (0xe85250d6).to_bytes(4, "little")
MULTIBOOT2_SEARCH_BYTES = 32768
MAX_COMMAND_LINE_BYTES = 2047
BAUD_RATES = (115200, 57600, 38400, 19200, 9600)
COM_PORTS = {"com1": 0x3f8, "com2": 0x2f8, "com3": 0x3e8, "com4": 0x2e8}

_TITLE_WIDTH = 66


@dataclass(frozen=True)
class Serial:
    port: int
    baud: int

    @property
    def words(self) -> list[str]:
        """They come first, so that an error in a later word goes to this port."""
        return [f"serial.port={self.port:#x}", f"serial.baud={self.baud}"]


@dataclass(frozen=True)
class Entry:
    title: str
    words: Sequence[str]


def command_word(command: str) -> str:
    """GRUB quotes a word for the kernel only if it holds a space, and > or a tab would split it."""
    return f"cmd={command}" + (" " if " " not in command and re.search(r"[>\t]", command) else "")


def _check_length(words: Sequence[str]) -> None:
    """GRUB adds a backslash to each quote and backslash, and quotes round a word with a space."""
    size = len(words) - 1 + sum(len(os.fsencode(word)) + len(re.findall(r"['\"\\]", word))
                                + 2 * (" " in word) for word in words)
    if size > MAX_COMMAND_LINE_BYTES:
        raise UsageError(f"the commands and --append make a kernel command line of {size} bytes; "
                         f"the limit is {MAX_COMMAND_LINE_BYTES}")


def _entry(number: int, entry: Entry, serial: Serial) -> str:
    words = [*serial.words, *entry.words]
    _check_length(words)
    title = re.sub(r"[^ -~]", "?", entry.title)
    title = title if len(title) <= _TITLE_WIDTH else title[:_TITLE_WIDTH - 3] + "..."
    hotkey = f" --hotkey={number}" if number < 10 else ""
    return (f"menuentry {shlex.quote(f'{number}  {title}')}{hotkey} {{\n"
            f"\tmultiboot2 /{KERNEL} {shlex.join(words)}\n"
            f"\tmodule2 --nounzip /{INITRD}\n"
            "\techo 'The kernel prints only on the serial port.'\n}\n")


def grub_config(entries: Sequence[Entry], serial: Serial, wait_seconds: int) -> bytes:
    # UEFI firmware may copy its screen to the port, and then every letter would come twice.
    head = (f'if [ "$grub_platform" = pc ]; then\n'
            f"\tif serial --port={serial.port:#x} --speed={serial.baud}; then\n"
            "\t\tterminal_input --append serial\n"
            "\t\tterminal_output --append serial\n"
            "\tfi\n"
            "fi\n"
            f"set timeout={wait_seconds}\n")
    return os.fsencode(head + "".join(_entry(number, entry, serial)
                                      for number, entry in enumerate(entries, start=1)))
