"""Keeps text from a node or a program from steering the terminal that shows it."""

import re

# Control characters but the tab, line and direction marks, and bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff]")


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="surrogateescape"))


def printable(line: str) -> str:
    """One line, with each such character's bytes written as \\xNN."""
    return _UNSAFE.sub(_escape, line)
