"""Network cards for machines, and the links that they plug into."""

import os
import re
import socket
from contextlib import ExitStack
from pathlib import Path

from legoprof.cluster.machine import Machine
from legoprof.errors import UsageError

LINK_MTU = 4200  # carries a path MTU of 4096
_BUFFER_BYTES = 2 << 20
_FORMS = "udp:HERE:PORT,THERE:PORT, tap:NAME or fd:N"


def _widen(end: socket.socket) -> socket.socket:
    for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
        end.setsockopt(socket.SOL_SOCKET, option, _BUFFER_BYTES)
    return end


def cable(resources: ExitStack) -> tuple[socket.socket, socket.socket]:
    """The two ends of a link that leads nowhere else."""
    one, other = socket.socketpair(type=socket.SOCK_DGRAM)
    return _widen(resources.enter_context(one)), _widen(resources.enter_context(other))


def _add_card(machine: Machine, backend: str, mac: str, mtu: int) -> str:
    name = f"link{machine.arguments.count('-netdev')}"
    machine.arguments += [
        "-netdev", f"{backend},id={name}",
        "-device", f"virtio-net-pci,netdev={name},mac={mac},host_mtu={mtu},disable-legacy=on,"
                   "ioeventfd=off,romfile="]
    return name


def plug(machine: Machine, end: socket.socket, mac: str) -> str:
    """Give the machine a card on this datagram socket. Returns QEMU's name for the link."""
    machine.fds.append(end.fileno())
    return _add_card(machine, f"dgram,local.type=fd,local.str={end.fileno()}", mac, LINK_MTU)


def _udp(link: str, match: re.Match[str], resources: ExitStack) -> socket.socket:
    if not all(0 < int(match[group]) < 65536 for group in (2, 4)):
        raise UsageError(f"--link {link}: a port is from 1 to 65535")
    end = resources.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    try:
        end.bind((match[1], int(match[2])))
        end.connect((match[3], int(match[4])))  # so frames from anywhere else are refused
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--link {link}: {getattr(error, 'strerror', error)}; the first address "
                         "must be this host's, with a free port") from None
    return _widen(end)


def _inherited(link: str, fd: int, resources: ExitStack) -> socket.socket:
    try:
        end = resources.enter_context(socket.socket(fileno=os.dup(fd)))
        if end.type == socket.SOCK_DGRAM and end.getpeername() is not None:
            return end
    except OSError:
        pass
    raise UsageError(f"--link {link}: that is not a connected datagram socket; pass one in")


def _tap_mtu(link: str, name: str) -> int:
    device = Path("/sys/class/net", name)
    if not (device / "tun_flags").exists():
        raise UsageError(f"--link {link}: there is no such tap device; make it with "
                         f"`ip tuntap add {name} mode tap`")
    return min(int((device / "mtu").read_text()), LINK_MTU)


def plug_link(machine: Machine, link: str, mac: str, resources: ExitStack) -> str:
    """The same for a link as the user wrote it."""
    if match := re.fullmatch(r"udp:([^:,]+):([0-9]{1,5}),([^:,]+):([0-9]{1,5})", link):
        return plug(machine, _udp(link, match, resources), mac)
    if match := re.fullmatch(r"fd:([0-9]{1,6})", link):
        return plug(machine, _inherited(link, int(match[1]), resources), mac)
    if match := re.fullmatch(r"tap:(\w[\w.-]{0,14})", link):
        return _add_card(machine, f"tap,ifname={match[1]},script=no,downscript=no,vnet_hdr=off",
                         mac, _tap_mtu(link, match[1]))
    raise UsageError(f"--link {link!r} is not a link; write {_FORMS}")
