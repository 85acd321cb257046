"""Text from outside, made harmless for a terminal and for scripts that grep our output."""

import re

_SPACES = re.compile(r" {2,}")
_RESULT_LINE = re.compile(r"(RESULT)(\s*:)")


def printable(text: str) -> str:
    """One line that holds no control character and can pass for no result line, even to an unanchored grep."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _RESULT_LINE.sub(r"\1\\\2", _SPACES.sub(" ", text))
