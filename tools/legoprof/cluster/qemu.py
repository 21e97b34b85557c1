"""QEMU's command line, and starting a QEMU that cannot outlive the launcher."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from legoprof import layout
from legoprof.cluster.machine import Machine
from legoprof.errors import RunError

# QEMU's exit status when the kernel writes to the isa-debug-exit port.
EXIT_FAILURE = 3
EXIT_PANIC = 5

_PR_SET_PDEATHSIG = 1


def find() -> str:
    name = os.environ.get("LEGOPROF_QEMU") or "qemu-system-x86_64"
    path = shutil.which(name)
    if path is None:
        raise RunError(f"{name} is not installed; {layout.how_to_get('qemu-system-x86', 'run')}")
    return path


@dataclass(frozen=True)
class Emulator:
    """What all the machines of a run have in common."""

    program: str
    kernel_fd: int
    accel: str
    deterministic: bool = False
    append: str = ""

    def _clock_arguments(self) -> list[str]:
        if self.deterministic:
            return ["-accel", "tcg,thread=single", "-icount", "shift=0,sleep=off",
                    "-rtc", "base=2000-01-01T00:00:00,clock=vm"]
        return ["-accel", "tcg,thread=multi" if self.accel == "tcg" else self.accel]

    def command(self, machine: Machine) -> list[str]:
        """The console, COM1, is on QEMU's standard input and output."""
        words = [f"{name}={shlex.quote(str(value))}" for name, value in machine.words.items()]
        # With room for one CPU only, TCG drops the barriers and atomics that shared memory needs.
        smp = f"{machine.cpus},maxcpus={max(machine.cpus, 2)}"
        if machine.simulated:
            smp = "1"
        return [
            self.program, "-name", f"legoprof-{machine.name}",
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-machine", "pc", "-cpu", "max", *self._clock_arguments(),
            "-smp", smp, "-m", f"{machine.ram >> 20}M",
            "-kernel", machine.inherit(self.kernel_fd),
            "-append", " ".join([*words, f"accel={self.accel}", self.append]).strip(),
            "-device", "isa-debug-exit,iobase=0xf4,iosize=4",
            "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
            *machine.arguments,
        ]

    @contextmanager
    def start(self, machine: Machine) -> Iterator["subprocess.Popen[bytes]"]:
        """Run a machine, with pipes for its standard streams, until the block is left."""
        with _spawn(self.command(machine), machine.fds) as process:
            try:
                yield process
            finally:
                process.kill()
                process.wait()


def _spawn(command: Sequence[str], fds: Sequence[int]) -> "subprocess.Popen[bytes]":
    prctl = ctypes.CDLL(None).prctl
    launcher = os.getpid()

    def tie_to_launcher() -> None:
        # Its own group keeps the terminal's Ctrl-C away, so that the launcher decides the order.
        os.setpgid(0, 0)
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != launcher:
            os._exit(1)

    try:
        return subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, pass_fds=fds, preexec_fn=tie_to_launcher)
    except OSError as error:
        raise RunError(f"cannot start {command[0]}: {error.strerror}") from None
