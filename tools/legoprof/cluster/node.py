"""A running machine: its QEMU, its log, its control channel, and why it ended."""

import asyncio
import fcntl
import json
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from legoprof.cluster import ports, qemu
from legoprof.cluster.channel import Channel
from legoprof.cluster.console import Console
from legoprof.cluster.disk import Disk
from legoprof.cluster.machine import Machine, socket_pair
from legoprof.cluster.pipes import BatchReader
from legoprof.cluster.terminal import Terminal

_LOG_PAUSE = 0.1
_TYPING_PAUSE = 0.015
_FIRST_EXIT_POLL = 0.002
_PIPE_BYTES = 1 << 20
_STDERR_BYTES_KEPT = 4096
_CONTROL_SCRATCH_PORT = 0x2ff


class Node:
    """Starts QEMU when made. Closing `resources` ends it."""

    def __init__(self, machine: Machine, emulator: qemu.Emulator, folder: Path, disk: Disk,
                 terminal: Terminal, has_console: bool, resources: ExitStack) -> None:
        self.machine = machine
        self.name = machine.name
        self.log_path = folder / f"{self.name}.log"
        self.console = Console()
        self.prompted = asyncio.Event()
        self.ended = asyncio.Event()
        self.before_showing: Callable[[], None] = lambda: None
        self.worth_showing: Callable[[Sequence[bytes]], Sequence[bytes]] = lambda lines: lines
        self._terminal = terminal
        self._has_console = has_console
        self._killed = self._asked_to_stop = False
        self._stderr = b""
        self._log = disk.open_log(self.log_path)

        control, qemu_control = socket_pair(resources)
        self._monitor, qemu_monitor = socket_pair(resources)
        # Each one-byte write takes a whole buffer slot, so ask for all that the host allows.
        qemu_control.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        machine.add_socket("control", qemu_control.fileno())
        machine.add_socket("monitor", qemu_monitor.fileno())
        machine.arguments += ["-serial", "chardev:control", "-mon", "monitor,mode=control"]

        self._process = resources.enter_context(emulator.start(machine))
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self.pid = self._process.pid
        self.input_fd = self._process.stdin.fileno()
        output_fd = self._process.stdout.fileno()
        self._stderr_fd = self._process.stderr.fileno()
        with suppress(OSError):  # the default size still holds several pauses' worth
            fcntl.fcntl(output_fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

        self.channel = Channel(self.name, control)
        pause = _TYPING_PAUSE if "interactive" in machine.words else _LOG_PAUSE
        self._output = BatchReader(output_fd, pause, self._on_output)
        asyncio.get_running_loop().add_reader(self._stderr_fd, self._on_stderr)

    def _on_output(self, data: bytes) -> None:
        self._record(self.console.feed(data))
        if self.console.prompt:
            self.prompted.set()

    def _record(self, lines: list[bytes]) -> None:
        self.before_showing()
        if self._has_console:
            self._terminal.show(b"", lines, self.console.prompt)
        elif shown := self.worth_showing(lines):
            self._terminal.show(f"{self.name}| ".encode(), shown)
        self._log(b"".join(line + b"\n" for line in lines))

    def _on_stderr(self) -> None:
        data = os.read(self._stderr_fd, _STDERR_BYTES_KEPT)
        self._stderr = (self._stderr + data)[-_STDERR_BYTES_KEPT:]
        if not data:  # QEMU is on its way out
            asyncio.get_running_loop().remove_reader(self._stderr_fd)
            self._await_exit(_FIRST_EXIT_POLL)

    def _await_exit(self, delay: float) -> None:
        if self._process.poll() is None:
            asyncio.get_running_loop().call_later(delay, self._await_exit, min(2 * delay, 0.5))
        elif not self.ended.is_set():
            self._reap()

    def _reap(self) -> None:
        try:
            self._process.wait()
            self._output.finish()
            self._record(self.console.finish())
        finally:
            self.channel.close()
            self.ended.set()

    def kill(self) -> None:
        """End the node, keeping all that it has printed."""
        if not self.ended.is_set():
            self._killed = self._process.poll() is None
            self._process.kill()
            asyncio.get_running_loop().remove_reader(self._stderr_fd)
            self._reap()

    def _tell_qemu(self, *commands: tuple[str, object]) -> None:
        # Only the first qmp_capabilities is needed; QEMU refuses a later one, and goes on.
        text = "".join(json.dumps({"execute": name, "arguments": arguments}) + "\n"
                       for name, arguments in (("qmp_capabilities", {}), *commands))
        with suppress(OSError):
            self._monitor.send(text.encode(), socket.MSG_DONTWAIT)

    def send_nmi(self, request: int = 0) -> None:
        """Without a request from cut_short.py, every CPU just prints where it is."""
        self._asked_to_stop |= bool(request)
        write = {"command-line": f"o /b {_CONTROL_SCRATCH_PORT:#x} {request:#x}"}
        self._tell_qemu(("human-monitor-command", write), ("inject-nmi", {}))

    def stop_saving(self) -> None:
        """Drop what the node sends to its files from now on, so that it does not wait for them."""
        nowhere = {"type": "file", "data": {"out": os.devnull}}
        self._tell_qemu(*(("chardev-change", {"id": port.chardev, "backend": nowhere})
                          for port in ports.saved_ports(self.machine)))

    def failure(self) -> str | None:
        """Why this ended node failed, or None if it powered off well or the launcher ended it."""
        console, status = self.console, self._process.returncode
        if status == 0 and console.power_off_status == "0":
            return None
        if status == qemu.EXIT_PANIC or console.panic:
            return f"{self.name} panicked: {console.panic or 'it printed no reason'}"
        if self._killed:
            return None
        if status == qemu.EXIT_FAILURE and console.cut_short and not console.first_error:
            # Whoever asked for that, the launcher or the processor, names the cause.
            asked = self._asked_to_stop or not self._has_console
            return None if asked else f"{self.name} was cut short: {console.cut_short}"
        if status == qemu.EXIT_FAILURE:
            more = f" (and {console.error_count - 1} more)" if console.error_count > 1 else ""
            return f"{self.name}: {console.first_error or 'powered off with a failure'}{more}"
        if status < 0:
            return f"{self.name} died: its QEMU got signal {-status} ({signal.strsignal(-status)})"
        complaints = [line for line in self._stderr.decode(errors="replace").splitlines()
                      if line.strip() and "warning:" not in line]
        if status or complaints:
            reason = " ".join(complaints[-2:]) or f"exit status {status}"
            return f"{self.name} died: its QEMU ended: {reason}"
        place = f"after {console.last_line!r}" if console.last_line else "before its first line"
        return f"{self.name} reset itself (a triple fault?) {place}; --gdb can find where"


async def all_end(nodes: Sequence[Node], seconds: float) -> bool:
    async def in_turn() -> None:
        for node in nodes:
            await node.ended.wait()

    try:
        await asyncio.wait_for(in_turn(), seconds)
    except asyncio.TimeoutError:
        return False
    return True
