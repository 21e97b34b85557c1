"""What each address does. No text of a request reaches the kernel but a checked file name."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

from legoprof.cluster.http_request import Refusal, Request

INDEX = """\
/lockstat/enable     start lock profiling; ?contention records only the waits
/lockstat/disable    stop it
/lockstat/reset      zero its tables
/lockstat/log        the rows of the contended locks, in Nanos's format; ?all for every row
/prof/NAME           a report; /prof lists them
Add ?node=N, or &node=N, for another node.
"""
_PROF_FILE = re.compile(r"/prof(?:/\w[\w.$-]{0,127}){1,4}", re.ASCII)
_SWITCHES = {"/lockstat/enable": ("on", "lock profiling enabled"),
             "/lockstat/disable": ("off", "lock profiling disabled"),
             "/lockstat/reset": ("reset", "lock profiling reset")}
_LOST = re.compile(r"End of lockstat: .*\blost=([0-9]+)")


@dataclass(frozen=True)
class Page:
    lines: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    warning: str = ""  # for the terminal, where the page's format has no place for it


@dataclass(frozen=True)
class Route:
    command: str
    present: Callable[[list[str]], Page] = Page


def _contended_locks(rows: list[str]) -> list[str]:
    """Every row of each lock that was waited for, so that its totals are whole.

    Nanos's script divides by a row's acquisitions, and stops at an empty line. So a backtrace with
    nothing but failed try-locks comes after one.
    """
    contended = {row.split()[0] for row in rows if row.split()[3:4] != ["0"]}
    rows = [row for row in rows if row.split()[0] in contended]
    only_tried = [row for row in rows if row.split()[2:3] == ["0"]]
    return [*(row for row in rows if row.split()[2:3] != ["0"]), *[""] * bool(only_tried),
            *only_tried]


def _nanos_log(lines: list[str], everything: bool) -> Page:
    rows = [line for line in lines if line.startswith("0x")]
    rows = rows if everything else _contended_locks(rows)
    lost = next((match[1] for line in lines if (match := _LOST.match(line))), "0")
    warning = f"the lock log lacks {lost} events; boot with a higher lockstat.rows"
    return Page(rows, {"X-Lockstat-Lost": lost}, warning if int(lost) else "")


def _flag(request: Request, name: str = "") -> bool:
    """Whether the route's one flag is there. Any other parameter but `node` is refused."""
    for key, value in request.query.items():
        if key != "node" and (not name or key != name or value not in ("", "1", "true")):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"unknown parameter {key[:40]!r}; {request.path} "
                                                  f"takes node=N{f' and {name}' if name else ''}")
    return name in request.query


def find(request: Request) -> Route:
    path = request.path
    if path == "/lockstat/log":
        everything = _flag(request, "all")
        return Route("cat /prof/lockstat", lambda lines: _nanos_log(lines, everything))
    if path in _SWITCHES:
        setting, answer = _SWITCHES[path]
        if _flag(request, "contention" if setting == "on" else ""):
            setting, answer = "contention", f"{answer}, for contention only"
        return Route(f"echo lockstat {setting} > /prof/kpctl", lambda _: Page([answer]))
    if path in ("/prof", "/prof/"):
        route = Route("ls /prof/")
    elif _PROF_FILE.fullmatch(path):
        route = Route(f"cat {path}")
    else:
        raise Refusal(HTTPStatus.NOT_FOUND, "no such address; / lists them")
    _flag(request)
    return route
