"""Text from outside, made harmless for a terminal and for scripts that grep our output."""

import re

_SPACES = re.compile(r" {2,}")
_RESULT_LINE = re.compile(r"(RESULT)(\s*:)")
_STATUS = re.compile(r"(PASS|FAIL|UNKNOWN|SKIP|WAIVED)(?=  )")


def printable(text: str) -> str:
    """One line that holds no control character and can pass for no result line, even to an unanchored grep."""
    return _RESULT_LINE.sub(r"\1\\\2", _SPACES.sub(" ", _spelt_out(text)))


def spaced_as_it_is(text: str) -> str:
    """As `printable`, for a text whose spaces may be its fault."""
    return _RESULT_LINE.sub(r"\1\\\2", _STATUS.sub(r"\1\\", _spelt_out(text, but="\t")))


def visible(text: str, limit: int) -> str:
    """For a page or a file: lines and tabs stay, whatever else cannot be seen is spelt out, and a cut is told."""
    if len(text) > limit:
        text = f"{text[:limit]} [... {len(text) - limit:,} more characters]"
    return _spelt_out(text, but="\n\t")


def one_line(text: str, limit: int) -> str:
    return _spelt_out(visible(text, limit))


def _spelt_out(text: str, but: str = "") -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in but else c.encode("unicode_escape").decode() for c in text)
