"""Turns the bytes of a log into blocks of whole lines, in bounded memory.

Has xopen unpack them and webencodings decode them, and removes colour codes.
"""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from legoprof.errors import UsageError
from legoprof.logs import limits

_BLOCK = 1 << 16
_OTHER_FILES = {"PK\x03\x04": "a zip archive; unpack it first",
                "\x7fELF": "a program, not a log; `legoprof run --out DIR` saves logs"}
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)"
                     r"|[()][0-~]|[0-~])?")
# The same characters, as syslog and `cat -v` spell them.
_SPELLINGS = (("#033[", "\x1b["), ("^[[", "\x1b["), ("#015\n", "\n"), ("^M\n", "\n"))
_LOOKALIKES = (("\0", ""), ("\ufeff", ""), ("\u200b", ""), ("\x1a", ""), ("\t", " "),
               ("\xa0", " "), ("\u202f", " "))
_CONTROL = re.compile("[\x01-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_HARMLESS_ASCII = b"\r\n" + bytes(range(32, 127))


def too_large(source: str) -> UsageError:
    return UsageError(f"{source} is larger than {limits.MAX_LOG_BYTES >> 20} MiB, the limit for "
                      "one log; cut out the part with the tables")


def _limited(stream: IO[bytes], source: str) -> Iterator[bytes]:
    size = 0
    while block := stream.read(_BLOCK):
        size += len(block)
        if size > limits.MAX_LOG_BYTES:
            raise too_large(source)
        yield block


@contextmanager
def _as_file(stream: IO[bytes], source: str) -> Iterator[IO[bytes]]:
    """xopen looks into regular files only, so what comes from a pipe is saved first."""
    if isinstance(stream, io.BufferedReader) and stream.seekable() and not stream.tell():
        yield stream
        return
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(_limited(stream, source))
            file.flush()
        except OSError as error:
            raise UsageError(f"cannot keep {source} in a temporary file: {error.strerror}; "
                             "give the log as a file, or set TMPDIR") from None
        yield file


def _bytes(stream: IO[bytes], source: str) -> Iterator[bytes]:
    from xopen import xopen

    with _as_file(stream, source) as file:
        try:
            # By descriptor, so that the contents decide and not a name that may be wrong.
            with xopen(f"/proc/self/fd/{file.fileno()}", "rb", threads=0) as unpacked:
                yield from _limited(unpacked, source)
        except ImportError:
            raise UsageError(f"{source} is packed with zstd; install python3-zstandard, or use "
                             "`zstdcat FILE | legoprof report -`") from None
        except UsageError:
            raise
        except Exception as error:  # each unpacker has errors of its own
            raise UsageError(f"{source} is damaged or cut short ({error}); copy it again, or pipe "
                             "what can be unpacked into `legoprof report -`") from None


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


def blocks(stream: IO[bytes], source: str) -> Iterator[str]:
    """Blocks that end in a newline. A carriage return inside a line is left in place."""
    import webencodings

    pending = ""
    for number, block in enumerate(webencodings.iter_decode(_bytes(stream, source), "utf-8")[0]):
        if not number and (what := _OTHER_FILES.get(block[:4])):
            raise UsageError(f"{source} is {what}")
        text = pending + block
        if "\n" not in text:
            text = text[:-1].replace("\r", "\n") + text[-1:]
        end = text.rfind("\n") + 1
        # Keep enough of an endless line that it is still seen as too long.
        pending = text[end:end + 4 * limits.MAX_LINE_CHARS + 4]
        if end:
            yield _tidy(text[:end])
    if pending:
        yield _tidy(pending + "\n")
