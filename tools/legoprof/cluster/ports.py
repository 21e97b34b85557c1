"""Virtio-serial ports: byte streams between a node and the host, far faster than a UART."""

from contextlib import ExitStack, suppress
from enum import IntEnum
from pathlib import Path

from legoprof.cluster.machine import Machine
from legoprof.errors import RunError

# Without ioeventfd a write is done when the guest's store ends, which keeps a run deterministic.
_CONTROLLER = "virtio-serial-pci,disable-legacy=on,max_ports=8,ioeventfd=off"


class Port(IntEnum):
    """As in include/lego/drivers/virtio_port.h."""

    STDOUT = 1
    STDERR = 2
    TRACE = 3
    SAMPLES = 4
    STDIN = 5
    FILES = 6

    @property
    def chardev(self) -> str:
        return f"port{self.value}"


def add_port(machine: Machine, port: Port) -> None:
    """Attach the character device named `port.chardev`, which the caller adds."""
    if _CONTROLLER not in machine.arguments:
        machine.arguments += ["-device", _CONTROLLER]
    machine.arguments += ["-device", f"virtserialport,nr={port.value},chardev={port.chardev}"]


def send_port_to(machine: Machine, port: Port, fd: int) -> None:
    machine.arguments += ["-chardev", f"file,id={port.chardev},path={machine.inherit(fd)}"]
    add_port(machine, port)


def save_port(machine: Machine, port: Port, path: Path, resources: ExitStack) -> None:
    """Have QEMU itself write all that the node sends to a file."""
    try:
        stream = resources.enter_context(open(path, "wb"))
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}; choose another --out") from None
    send_port_to(machine, port, stream.fileno())


def saved_ports(machine: Machine) -> list[Port]:
    return [port for port in Port
            if any(word.startswith(f"file,id={port.chardev},") for word in machine.arguments)]


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


def save_port_if_used(machine: Machine, port: Port, path: Path, resources: ExitStack) -> None:
    """A node that sends nothing leaves no file."""
    resources.callback(_remove_if_empty, path)
    save_port(machine, port, path, resources)
