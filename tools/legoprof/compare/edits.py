"""Which lines of source two builds differ in, and where the others have moved to."""

import difflib
import re
from collections.abc import Sequence
from functools import cache

from legoprof.source.lines import Place
from legoprof.source.texts import Texts

_COMMENT_OR_STRING = re.compile(r'''/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')''',
                                re.S)


def _code(lines: Sequence[str]) -> list[str]:
    """Without comments and spacing."""
    text = _COMMENT_OR_STRING.sub(lambda match: match[1] or "\n" * match[0].count("\n"),
                                  "\n".join(lines))
    return ["".join(line.split()) for line in text.split("\n")]


class Edits:
    def __init__(self, a: Texts, b: Texts) -> None:
        self.texts = a, b
        self._file = cache(self._line_up)

    def _line_up(self, file: str) -> tuple[list[str], list[str], dict[int, int], set[int]] | None:
        """Both sides' code, and the lines that they share. None if the file is the same."""
        in_a, in_b = (texts.data(file) for texts in self.texts)
        if in_a is None or in_b is None or in_a == in_b:
            return None
        a, b = (_code(texts.lines(file) or ()) for texts in self.texts)
        shared = {start + at + 1: moved + at + 1 for start, moved, size
                  in difflib.SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
                  for at in range(size)}
        return a, b, shared, set(shared.values())

    def line_in_b(self, place: Place) -> int | None:
        """Of a place in A; None if it was edited."""
        lined_up = self._file(place.file)
        return lined_up[2].get(place.line) if lined_up else place.line

    def code(self, side: int, place: Place) -> str | None:
        """The line without comments and spacing; None if its file has not changed."""
        lined_up = self._file(place.file)
        if lined_up is None:
            return None
        return "".join((lined_up[1] if side else lined_up[0])[place.line - 1:place.line])

    def is_edited(self, side: int, place: Place) -> bool:
        """Whether the other side does not have that line there."""
        lined_up = self._file(place.file)
        return lined_up is not None and place.line not in (lined_up[3] if side else lined_up[2])
