"""A QEMU without the launcher and its devices: a PC, as far as QEMU can be one."""

import os
import re
import subprocess
from pathlib import Path

from harness import RUN_SECONDS, wait_until

from legoprof.logs import read_run

QEMU = os.environ.get("LEGOPROF_QEMU") or "qemu-system-x86_64"
UEFI = ("-bios", "/usr/share/ovmf/OVMF.fd")
TCG = ("-accel", "tcg,thread=multi")


def virtual_time(shift=3):
    """An instruction takes 2**shift ns, whatever the host's load, and the TSC runs at 1 GHz."""
    # QEMU 10 aborts if the x2APIC's timer is read in this mode.
    return ("-accel", "tcg,thread=single", "-icount", f"shift={shift},sleep=off",
            "-cpu", "max,-x2apic")


class Pc:
    """The first serial port is on standard input and in `path`, unless `serial` says otherwise."""

    def __init__(self, folder, *arguments, accel=TCG, serial=("stdio",), fds=()):
        self.path = Path(folder) / "serial.log"
        self._errors = Path(folder) / "qemu.errors"
        # A reset must not pass for a power-off, so it is left to boot again.
        command = [QEMU, "-nodefaults", "-no-user-config", "-display", "none", "-cpu", "max",
                   *accel, "-m", "128M", *(w for port in serial for w in ("-serial", port)),
                   *map(str, arguments)]
        with open(self.path, "wb") as log, open(self._errors, "wb") as errors:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log,
                                            stderr=errors, bufsize=0, pass_fds=fds)

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        self.process.kill()
        self.process.wait()

    @property
    def text(self):
        return self.path.read_bytes().decode(errors="replace")

    @property
    def messages(self):
        return re.findall(r"\[ *\d+\.\d{6}\] (.*?)\r?\n", self.text)

    @property
    def node(self):
        return read_run(str(self.path)).node()

    def _story(self):
        return f"{self._errors.read_text()}\n{self.text[-4000:]}"

    def wait_for(self, text, times=1):
        wait_until(lambda: self.text.count(text) >= times or self.process.poll() is not None,
                   f"{text!r} in {self.path}")
        assert self.text.count(text) >= times, self._story()
        return self

    def type(self, keys):
        self.process.stdin.write(keys.encode())
        return self

    def powers_off(self, status=0):
        """The machine must cut its own power, which ends QEMU well."""
        assert self.process.wait(RUN_SECONDS) == 0, self._story()
        assert status is None or self.messages[-1] == f"Power off: status {status}", self._story()
        return self
