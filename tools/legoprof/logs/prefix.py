"""Takes off what printk, dmesg, syslog, the journal and `legoprof run` put before a message."""

import re

from legoprof.logs import limits

_STAMP = r"\[ *(\d{1,12}[.,]\d{3,9})(?: *< *\d+\.\d+>)?\]"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_HOST = r"[\w.-]+"
_PIECES = (
    _STAMP + rf"(?: {_HOST} kernel:)?",
    r"(memory\d{1,3}|processor) ?\|",
    r"\[[^\[\]]{0,40}\d:\d\d[^\[\]]{0,30}\]",  # dmesg -T, dmesg -H, a terminal's logger
    r"\[ *(?:\+\d+\.\d+|< *\d+\.\d+>|[TC]\d+)\]",  # dmesg -H, dmesg -d, the caller's id
    rf"[A-Z][a-z][a-z] +\d\d? {_CLOCK} {_HOST} [\w./-]+(?:\[\d+\])?:",  # syslog, the journal
    rf"(?:[A-Z][a-z][a-z] )?\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d| [A-Z]{{3,4}}(?= ))?"
    rf"(?: {_HOST} [\w./-]+\[\d+\]:)?",
    r"(?:[\w.:-]{1,64} ){0,6}kernel:",  # any other date and host
    r"<\d{1,3}>",  # dmesg -r
    r"[a-z]{3,8} *:[a-z]{3,6} *:(?= )",  # dmesg -x
    r"\d{1,3},\d+,\d+,[-c+];",  # /dev/kmsg
    r">",  # quoted in a mail
)
_PREFIX = re.compile(f" *(?:(?:{'|'.join(_PIECES)}) *){{0,8}}")
# Our own lines, which are most of what is read, need none of the above.
_PLAIN = r"\[ *([0-9]{1,12}\.[0-9]{6})\] +(?=[\w.#-])"
_ONE_PLAIN = re.compile(rf"{_PLAIN}(?:(?<=   )|(?![^:]{{0,64}} ?kernel:))")
_PLAIN_OR_OTHER = re.compile(rf"{_PLAIN}(.{{1,{limits.MAX_LINE_CHARS // 2}}})\n|(.*)\n")
_LATE_STAMP = re.compile(r"(?:(memory\d{1,3})\| )?\[ *\d{1,12}\.\d{6}\] ")


def split(line: str) -> tuple[str | None, str | None, str]:
    """(node named by the prefix, printk's time stamp, message without surrounding blanks)."""
    match = _ONE_PLAIN.match(line)
    if match:
        return None, match[1], line[match.end():].rstrip()
    match = _PREFIX.match(line)
    assert match  # every part is optional
    if match[1] is None and "] " in line:
        # Firmware's last words, or a prefix that is unknown here, came before printk's.
        late = _LATE_STAMP.search(line, match.end(), match.end() + 200)
        if late:
            match = _PREFIX.match(line, late.start()) or match
    return match[2], match[1], line[match.end():].rstrip()


def split_plain_lines(block: str) -> list[tuple[str, str, str]]:
    """For each line, (stamp, message, "") if it is as the kernel printed it, or ("", "", line)."""
    if "\r" in block or "kernel:" in block:
        return [("", "", line) for line in block.split("\n")]
    return _PLAIN_OR_OTHER.findall(block)
