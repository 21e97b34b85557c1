"""--interactive: passes standard input to the console, whose line editor is in the kernel."""

import asyncio
import codecs
import os
import signal
import termios
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node

_STDIN = 0
_CTRL_D = b"\x04"
_LOCAL_MODES = 3
_CONTROL_CHARACTERS = 6


@contextmanager
def _key_by_key() -> Iterator[None]:
    """Turn off the terminal's own editing and echo. Ctrl-C and Ctrl-Z keep their meaning."""
    saved, modes = termios.tcgetattr(_STDIN), termios.tcgetattr(_STDIN)
    modes[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
    modes[_CONTROL_CHARACTERS][termios.VMIN] = 1
    modes[_CONTROL_CHARACTERS][termios.VTIME] = 0

    def apply(wanted: list[int | list[bytes | int]]) -> None:
        with suppress(termios.error):  # the terminal may have hung up
            termios.tcsetattr(_STDIN, termios.TCSANOW, wanted)

    loop = asyncio.get_running_loop()
    if threading.current_thread() is threading.main_thread():
        loop.add_signal_handler(signal.SIGCONT, apply, modes)  # the shell resets it on Ctrl-Z
    apply(modes)
    try:
        yield
    finally:
        loop.remove_signal_handler(signal.SIGCONT)
        apply(saved)


async def read_standard_input(limit: int = 4096) -> bytes:
    # Standard input stays blocking: that flag is shared with the user's shell.
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(_STDIN, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(_STDIN)
    try:
        return os.read(_STDIN, limit)
    except OSError:
        return b""


async def _send(fd: int, data: bytes) -> None:
    loop = asyncio.get_running_loop()
    while data:
        writable = asyncio.Event()
        loop.add_writer(fd, writable.set)
        try:
            await writable.wait()
        finally:
            loop.remove_writer(fd)
        with suppress(BlockingIOError):
            data = data[os.write(fd, data):]


async def _forward_keys(node: Node) -> None:
    while data := await read_standard_input():
        await _send(node.input_fd, data)


async def _forward_script(node: Node) -> None:
    """Pass on a pipe or a file as lines, whatever its line ends."""
    tail = b""
    while data := await read_standard_input():
        *lines, tail = (tail + data).split(b"\n")
        for line in lines:
            await _send(node.input_fd, _clean(line))
    if tail:
        await _send(node.input_fd, _clean(tail))


def _clean(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") + b"\n"


class Keyboard(Extension):
    async def serve(self, nodes: Sequence[Node]) -> None:
        node = nodes[0]
        os.set_blocking(node.input_fd, False)
        with suppress(BrokenPipeError):  # the node has ended, which the supervisor reports
            if os.isatty(_STDIN):
                with _key_by_key():
                    await node.prompted.wait()
                    await _forward_keys(node)
            else:
                await node.prompted.wait()
                await _forward_script(node)
            await _send(node.input_fd, _CTRL_D)
