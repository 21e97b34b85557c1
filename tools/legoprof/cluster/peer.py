"""Asks Linux whose program is at the other end of a loopback connection; see sock_diag(7)."""

import socket
import struct

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ALL = 0xFFFFFFFF  # as a mask of states, and as "no cookie"
_HEADER = struct.Struct("=IHHII")  # nlmsghdr
_REQUEST = struct.Struct("=BBBxI36sIII")  # inet_diag_req_v2
_ENDS = struct.Struct("!HH16s16s")  # the start of inet_diag_sockid
_ANSWER = struct.Struct("=4x4s56xII")  # of inet_diag_msg: the ports, the uid and the inode
_SECONDS = 5


def owner(theirs: tuple[str, int], ours: tuple[str, int]) -> int | None:
    """The uid of the socket at `theirs`, or None if there is none, or it has been closed."""
    ends = _ENDS.pack(theirs[1], ours[1], socket.inet_aton(theirs[0]), socket.inet_aton(ours[0]))
    request = _REQUEST.pack(socket.AF_INET, socket.IPPROTO_TCP, 0, _ALL, ends, 0, _ALL, _ALL)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as link:
        link.settimeout(_SECONDS)
        link.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST,
                               0, 0) + request)
        answer = link.recv(4096)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    ports, uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # Linux gives a listener in place of a socket that is gone, and root as a closed one's owner.
    return int(uid) if ports == ends[:4] and inode else None
