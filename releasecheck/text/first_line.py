"""Parts a message that is too long for a result line into that line and the lines below it."""

import re
from collections.abc import Iterator

LONGEST = 160
_MOST_LINES = 30
_CUT = " ..."
# A quote or a bracket is passed over as one piece, so that no break falls inside it.
_PIECE = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.){0,500}'|"(?:[^"\\]|\\.){0,500}"|\([^()]{0,500}\)"""
    r"""|(?P<end>; |(?<=[a-z0-9)]\.) (?=[A-Z'"]))"""
)


def first_line(message: str) -> tuple[str, tuple[str, ...]]:
    """As many whole clauses as fit, and the rest. A first clause that does not fit is given again below."""
    if len(message) <= LONGEST:
        return message, ()
    fitting = [end for end in _clause_ends(message[: LONGEST * 5]) if 0 < end.start() <= LONGEST]
    if fitting:
        return message[: fitting[-1].start()], clauses(message[fitting[-1].end() :])
    return abridged(message, LONGEST), clauses(message)


def abridged(text: str, limit: int) -> str:
    """At most `limit` characters, which end with a word if they can, and show that there was more."""
    if len(text) <= limit:
        return text
    start = text[: limit - len(_CUT) + 1]
    words, _, _ = start.rpartition(" ")
    if len(words) < limit // 2:
        words = start[:-1]
    return words.rstrip(" ,:;") + _CUT


def clauses(message: str) -> tuple[str, ...]:
    found: list[str] = []
    start = 0
    for end in _clause_ends(message):
        if len(found) == _MOST_LINES - 1:
            break
        found.append(message[start : end.start()])
        start = end.end()
    return tuple(filter(None, (*found, message[start:])))


def _clause_ends(message: str) -> Iterator[re.Match[str]]:
    return (piece for piece in _PIECE.finditer(message) if piece["end"])
