"""Whether a streamed text spells the bytes that the model's tokens hold."""

import re

REPLACEMENT = "\ufffd"

# Any non-ASCII characters, then one ASCII character or the end.
_STRETCH = re.compile(r"([^\x00-\x7f]*+)([\x00-\x7f]|\Z)")


def spells(reference: bytes, text: str) -> bool:
    """Whether `text` is `reference`, where a run of U+FFFD stands for zero or more non-ASCII characters.

    Some runtimes stream U+FFFD for half a character and then the whole character. ASCII can never be added,
    dropped or changed behind a run. Bytes of `reference` that are not UTF-8 count as non-ASCII characters
    that only a run can stand for.
    """
    # No run can swallow ASCII, so the nth ASCII character of one side is the nth of the other. That pins
    # the stretches between them to each other, and leaves nothing to backtrack over.
    stretches = zip(
        _STRETCH.finditer(reference.decode(errors="replace")), _STRETCH.finditer(text), strict=False
    )
    return all(wanted[2] == got[2] and _stretch_matches(wanted[1], got[1]) for wanted, got in stretches)


def _stretch_matches(wanted: str, got: str) -> bool:
    """Match two stretches without ASCII as a glob does: the leftmost place for each part is the best."""
    if REPLACEMENT not in got:
        return wanted == got
    first, *middle, last = got.split(REPLACEMENT)
    position, end = len(first), len(wanted) - len(last)
    if position > end or not wanted.startswith(first) or not wanted.endswith(last):
        return False
    for part in middle:
        position = wanted.find(part, position, end)
        if position < 0:
            return False
        position += len(part)
    return True
