"""Refuses a request of another user, and one that a web page could have made a browser send."""

import os
import re
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import HttpVersion10, web

from legoprof.cluster import peer

# Any port, since `ssh -L` may have changed it.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::[0-9]{1,5})?")


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Request:
    path: str
    query: dict[str, str]


def _require_own_user(request: web.BaseRequest) -> None:
    """Every user of the host can reach a loopback port."""
    theirs, ours = request.get_extra_info("peername"), request.get_extra_info("sockname")
    try:
        owner = peer.owner(theirs, ours) if theirs else None
    except OSError as error:
        raise Refusal(HTTPStatus.FORBIDDEN, f"this host cannot tell who is asking ({error}); "
                                            "use `legoprof ctl`") from None
    if owner != os.geteuid():
        raise Refusal(HTTPStatus.FORBIDDEN, "only the user who started the run is answered")


def _check_origin(request: web.BaseRequest) -> None:
    def values(name: str) -> list[str]:
        return [value.strip().lower() for value in request.headers.getall(name, ())]

    hosts = values("Host")
    if len(hosts) > 1 or (request.version != HttpVersion10 and not hosts):
        raise Refusal(HTTPStatus.BAD_REQUEST, "a request needs one Host header")
    # Another name that leads here is DNS rebinding.
    if hosts and not _OWN_HOST.fullmatch(hosts[0]):
        raise Refusal(HTTPStatus.FORBIDDEN, "foreign Host; use 127.0.0.1 or localhost")
    own = f"http://{hosts[0]}/" if hosts else "\n"
    pages = [*values("Origin"), *values("Referer")]
    if (any(not f"{page}/".startswith(own) for page in pages)
            or set(values("Sec-Fetch-Site")) - {"none", "same-origin"}):
        raise Refusal(HTTPStatus.FORBIDDEN,
                      "cross-site request; use curl, or type the address into the browser")


def admit(request: web.BaseRequest) -> Request:
    _require_own_user(request)
    _check_origin(request)
    if request.method != "GET":
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"{request.method} is not served; use GET")
    query = dict(request.query)
    if len(query) < len(request.query):
        raise Refusal(HTTPStatus.BAD_REQUEST, "a parameter is given twice")
    return Request(request.path, query)
