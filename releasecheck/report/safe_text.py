"""Text from outside, made harmless for a terminal and for scripts that grep our output."""

import re

_SPACES = re.compile(r" {2,}")
_RESULT_LINE = re.compile(r"(RESULT)(\s*:)")


def printable(text: str) -> str:
    """One line that holds no control character and can pass for no result line, even to an unanchored grep."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _RESULT_LINE.sub(r"\1\\\2", _SPACES.sub(" ", text))


def visible(text: str, limit: int) -> str:
    """For a page or a file: lines and tabs stay, whatever else cannot be seen is spelt out, and a cut is told."""
    kept = "".join(
        c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text[:limit]
    )
    return kept + (f" [... {len(text) - limit:,} more characters]" if len(text) > limit else "")


def one_line(text: str, limit: int) -> str:
    return visible(text, limit).replace("\n", "\\n").replace("\t", "\\t")
