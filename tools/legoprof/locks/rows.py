"""Parses the lines of a lock log, once their prefixes are off."""

import re

from legoprof.locks.model import TYPES, Backtrace, Detail, Figures, Frame, LockLog, Waiter

TITLE = "Kernel Lock Statistics"
MAX_FRAMES = 64

_HEX = r"0x[0-9a-f]{1,16}"
_COUNT = r"[0-9]{1,20}"
_ROW_START = re.compile(rf"\b{_HEX} +(?:spin|mutex)(?: +[-0-9]|$)", re.I)
_LIKE_A_ROW = re.compile(rf"(?:^| )(?:[0-9]+ +){{3}}{_HEX} +\[[^ ]*\+0x", re.I)
_FRAME = re.compile(rf" +({_HEX}) +\[([^\[\]]{{0,1024}})\]", re.I)
_ROW = re.compile(rf"({_HEX}) +(spin|mutex)((?: +{_COUNT}){{10}})"
                  rf"((?:{_FRAME.pattern}){{0,{MAX_FRAMES}}})", re.I)
_TYPE = f"type=({'|'.join(TYPES)})"
_FIGURES = f"({'/'.join([_COUNT] * 4)})"
_DETAIL = re.compile(rf"detail: +{_TYPE} +name=(\S+) +several=([01]) +lock_frames=(0|{_HEX}) +"
                     rf"holds=({_COUNT}) +rpc_holds=({_COUNT}) +wait={_FIGURES} +"
                     rf"blocking={_FIGURES}(?: +cut=([01]))?(?: +\w+=\S*)*")
_WAITER = re.compile(rf"by (lock|thread): +{_TYPE} +wait={_FIGURES} +id=(\w{{1,20}}) +name=(.*)")


def _figures(text: str) -> Figures:
    return Figures(*map(int, text.split("/")))


def _backtrace(text: str) -> Backtrace:
    match = _ROW.fullmatch(text)
    if not match:
        raise ValueError
    acquisitions, contended, tries, *numbers, sleeps = map(int, match[3].split())
    return Backtrace(int(match[1], 16), match[2].lower(), acquisitions, tries, sleeps,
                     Figures(contended, *numbers[:3]), Figures(acquisitions, *numbers[3:]),
                     tuple(Frame(int(address, 16), name)
                           for address, name in _FRAME.findall(match[4])))


def _add_detail(log: LockLog, text: str) -> None:
    match = _DETAIL.fullmatch(text)
    if not match or not log.backtraces or log.backtraces[-1].detail:
        raise ValueError
    trace = log.backtraces[-1]
    trace.hold = trace.hold._replace(number=int(match[5]))
    trace.detail = Detail(match[1], match[2].removeprefix("-"), match[3] == "1", int(match[4], 16),
                          int(match[6]), _figures(match[7]), _figures(match[8]), match[9] == "1")


def _add_waiter(log: LockLog, text: str) -> None:
    match = _WAITER.fullmatch(text)
    if not match:
        raise ValueError
    name = "" if match[5] == "-" else match[5]
    waiters = log.locks if match[1] == "lock" else log.threads
    waiters.append(Waiter(match[4], name, match[2], _figures(match[3])))


def add_line(log: LockLog, text: str) -> bool:
    """Whether the line belongs to a lock log. ValueError if it does, but is damaged."""
    if text.startswith(("by lock:", "by thread:")):  # first: a thread's name can look like a row
        _add_waiter(log, text)
    elif start := _ROW_START.search(text):
        log.backtraces.append(_backtrace(text[start.start():]))
    elif text.startswith("detail: type="):
        _add_detail(log, text)
    elif _LIKE_A_ROW.search(text):
        raise ValueError
    else:
        return False
    return True
