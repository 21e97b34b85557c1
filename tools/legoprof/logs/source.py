"""Turns the bytes of a log into blocks of whole lines, in bounded memory.

Unpacks gzip, xz and bzip2, decodes UTF-8, UTF-16 and UTF-32, and removes colour codes.
"""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Protocol

from legoprof.errors import UsageError
from legoprof.logs import limits

_BLOCK = 1 << 16
_UNPACKERS: dict[bytes, Callable[[Any], "Readable"]] = {
    b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"BZh9": bz2.open}
_OTHER_FILES = {b"PK\x03\x04": "a zip archive; unpack it first",
                b"\x28\xb5\x2f\xfd": "packed with zstd; use `zstdcat FILE | legoprof report -`",
                b"\x7fELF": "a program, not a log; `legoprof run --out DIR` saves logs"}
_MARKS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"),
          (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)"
                     r"|[()][0-~]|[0-~])?")
# The same characters, as syslog and `cat -v` spell them.
_SPELLINGS = (("#033[", "\x1b["), ("^[[", "\x1b["), ("#015\n", "\n"), ("^M\n", "\n"))
_LOOKALIKES = (("\0", ""), ("\ufeff", ""), ("\u200b", ""), ("\x1a", ""), ("\t", " "),
               ("\xa0", " "), ("\u202f", " "))
_CONTROL = re.compile("[\x01-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_HARMLESS_ASCII = b"\r\n" + bytes(range(32, 127))


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Readable) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int = -1, /) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def too_large(source: str) -> UsageError:
    return UsageError(f"{source} is larger than {limits.MAX_LOG_BYTES >> 20} MiB, the limit for "
                      "one log; cut out the part with the tables")


def _bytes(stream: Readable, source: str) -> Iterator[bytes]:
    head = stream.read(_BLOCK)
    for magic, what in _OTHER_FILES.items():
        if head.startswith(magic):
            raise UsageError(f"{source} is {what}")
    stream = _Rejoined(head, stream)
    for magic, unpack in _UNPACKERS.items():
        if head.startswith(magic):
            stream = unpack(stream)
    size = 0
    try:
        while block := stream.read(_BLOCK):
            size += len(block)
            if size > limits.MAX_LOG_BYTES:
                raise too_large(source)
            yield block
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise UsageError(f"{source} is damaged or cut short ({error}); copy it again, or pipe "
                         "what can be unpacked into `legoprof report -`") from None


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # UTF-16 or 32 without a mark needs no guess: ASCII is what is left when the NULs go.
    return "utf-8"


def _tidy(text: str) -> str:
    for old, new in _LOOKALIKES:
        if old in text:
            text = text.replace(old, new)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r\n", "\n")
    for old, new in _SPELLINGS:
        if old[0] in text:
            text = text.replace(old, new)
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def without_controls(block: str) -> str:
    """Without the control characters that could steer a terminal."""
    if block.isascii() and not block.encode().translate(None, _HARMLESS_ASCII):
        return block
    return _CONTROL.sub("", block)


def blocks(stream: Readable, source: str) -> Iterator[str]:
    """Blocks that end in a newline. A carriage return inside a line is left in place."""
    raw = _bytes(stream, source)
    head = next(raw, b"")
    decoder = codecs.getincrementaldecoder(_encoding(head))(errors="replace")
    pending = ""
    for block in chain([head], raw):
        text = pending + decoder.decode(block)
        if "\n" not in text:
            text = text[:-1].replace("\r", "\n") + text[-1:]
        end = text.rfind("\n") + 1
        # Keep enough of an endless line that it is still seen as too long.
        pending = text[end:end + 4 * limits.MAX_LINE_CHARS + 4]
        if end:
            yield _tidy(text[:end])
    if pending:
        yield _tidy(pending + "\n")
