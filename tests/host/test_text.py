"""printable(), against Unicode's own list of control characters."""

import random
import re
import unicodedata

from legoprof.text import printable


def test_any_bytes_become_one_safe_line_that_loses_nothing():
    draw = random.Random(1)
    for _ in range(2000):
        data = bytes(draw.choices(b"\0\t\n\r\x1b\x7f\x80\x85\x9b\xa8\xae\xc2\xe2\xff a", k=12))
        shown = printable(data.decode(errors="surrogateescape"))
        assert not {unicodedata.category(c) for c in shown if c != "\t"} & {"Cc", "Cs", "Zl", "Zp"}
        assert re.sub(rb"\\x(..)", lambda match: bytes([int(match[1], 16)]), shown.encode()) == data


def test_ordinary_text_is_left_alone():
    assert printable("naïve\t日本語 C:\\x") == "naïve\t日本語 C:\\x"
