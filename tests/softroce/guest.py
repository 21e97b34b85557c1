"""Boots the Linux guest on one end of a cable, and runs shell commands in it."""

import os
import re
import select
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof.cluster import network, qemu
from legoprof.cluster.machine import Machine, memory_file
from legoprof.cluster.options import DEFAULT_RAM
from legoprof.errors import RunError
from softroce import initramfs, kernel

_SECONDS = 180.0
_STATUS = re.compile(rf"{initramfs.PROMPT} ([0-9]+)\r?\n".encode())
# Linux at its fastest, as our kernel has no mitigations either.
_WORDS = ("console=ttyS0 quiet loglevel=3 panic=-1 mitigations=off tsc=reliable no_timer_check "
          "ipv6.disable=1 cryptomgr.notests")


class Guest:
    """Starts QEMU when made, without waiting for it. Closing `resources` ends it."""

    def __init__(self, tools: Path, cable: socket.socket, address: str, resources: ExitStack,
                 accel: str = "tcg", cpus: int = 1, files: Sequence[Path] = (),
                 deterministic: bool = False) -> None:
        linux = kernel.get()
        machine = Machine(0, "linux", cpus, DEFAULT_RAM,
                          {"address": address, "mtu": network.LINK_MTU})
        packed = memory_file("initramfs", initramfs.build(linux, tools, files), resources)
        machine.arguments += ["-initrd", machine.inherit(packed)]
        network.plug(machine, cable, f"02:00:{socket.inet_aton(address).hex(':')}")
        image = resources.enter_context(open(linux.image, "rb"))
        emulator = qemu.Emulator(qemu.find(), image.fileno(), accel, deterministic, _WORDS)
        self._process = resources.enter_context(emulator.start(machine))
        self.pid = self._process.pid
        self._unread = b""
        self._booted = False
        self.address = address

    def _next_result(self, doing: str) -> tuple[int, str]:
        assert self._process.stdout
        deadline = time.monotonic() + _SECONDS
        while not (match := _STATUS.search(self._unread)):
            left = max(deadline - time.monotonic(), 0)
            ready = select.select([self._process.stdout], [], [], left)[0]
            if not ready or not (data := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise RunError(f"the Linux guest {'died' if ready else 'hung'} in {doing}; "
                               f"its last words: {self._unread[-400:]!r}")
            self._unread += data
        text, self._unread = self._unread[:match.start()], self._unread[match.end():]
        return int(match[1]), text.decode(errors="replace")

    def wait_for_boot(self) -> None:
        if not self._booted:
            status, text = self._next_result("its boot")
            if status:
                raise RunError(f"the Linux guest could not set up Soft-RoCE: {text[-400:]!r}")
            self._booted = True

    def run(self, command: str) -> tuple[int, str]:
        """The status and the output of one line of shell."""
        self.wait_for_boot()
        assert self._process.stdin
        self._process.stdin.write(f"{command}\n".encode())
        return self._next_result(f"`{command}`")

    def output(self, command: str) -> str:
        status, text = self.run(command)
        if status:
            raise RunError(f"`{command}` failed in the Linux guest: {text[-400:]!r}")
        return text

    def start_memd(self, options: str = "") -> None:
        """Start lego-memd, with its log in /tmp/memd.log, and wait until it serves."""
        self.output(f": >/tmp/memd.log; lego-memd {options} >/tmp/memd.log 2>&1 & memd=$!; "
                    "until grep -q 'serving\\|error' /tmp/memd.log; do sleep 0.05; done; "
                    "! grep error /tmp/memd.log")

    def stop_memd(self) -> str:
        """Returns its log."""
        return self.output("kill $memd 2>/dev/null; wait $memd; cat /tmp/memd.log")
