"""Reads the head of an HTTP request, and refuses what a web page could have made a browser send."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

MAX_HEAD_BYTES = 8192

_REQUEST_LINE = re.compile(r"([A-Z]{1,16}) (/[!-~]*) HTTP/1\.([01])")
_FIELD = re.compile(r"([!#-'*+.^-`|~\w-]+):[ \t]*(.*)", re.ASCII)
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


def _fields(lines: list[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for line in lines:
        match = _FIELD.fullmatch(line)
        if not match:
            raise Refusal(HTTPStatus.BAD_REQUEST, "a header line is malformed")
        fields.setdefault(match[1].lower(), []).append(match[2].strip().lower())
    return fields


def _check_origin(fields: dict[str, list[str]], needs_host: bool) -> None:
    hosts = fields.get("host", [])
    if len(hosts) > 1 or (needs_host and not hosts):
        raise Refusal(HTTPStatus.BAD_REQUEST, "a request needs one Host header")
    # Another name that leads here is DNS rebinding.
    if hosts and not _OWN_HOST.fullmatch(hosts[0]):
        raise Refusal(HTTPStatus.FORBIDDEN, "foreign Host; use 127.0.0.1 or localhost")
    own = f"http://{hosts[0]}/" if hosts else "\n"
    pages = [*fields.get("origin", []), *fields.get("referer", [])]
    if (any(not f"{page}/".startswith(own) for page in pages)
            or set(fields.get("sec-fetch-site", [])) - {"none", "same-origin"}):
        raise Refusal(HTTPStatus.FORBIDDEN,
                      "cross-site request; use curl, or type the address into the browser")


def parse(lines: list[str]) -> Request:
    """`lines` are the request line and the header lines, without their ends."""
    match = _REQUEST_LINE.fullmatch(lines[0]) if lines else None
    if not match:
        raise Refusal(HTTPStatus.BAD_REQUEST, "not an HTTP/1 request; try GET /")
    _check_origin(_fields(lines[1:]), needs_host=match[3] == "1")
    if match[1] != "GET":
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"{match[1]} is not served; use GET")
    path, _, query = match[2].partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    if len(dict(pairs)) < len(pairs):
        raise Refusal(HTTPStatus.BAD_REQUEST, "a parameter is given twice")
    return Request(unquote(path), dict(pairs))
