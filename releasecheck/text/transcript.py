"""Whether a streamed text spells the bytes that the model's tokens hold."""

import re
from dataclasses import dataclass
from typing import Literal

REPLACEMENT = "\ufffd"
_LONGEST_TOKEN_CHARS = 16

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


@dataclass(frozen=True)
class Difference:
    kind: Literal["none", "beside", "replaced", "other"]
    """U+FFFD can come `beside` a whole character, or have `replaced` it."""
    wanted: str = ""
    got: str = ""
    """The two texts around the first place where they part."""


def compare_texts(wanted: str, got: str, *, cut: bool = False) -> Difference:
    """How two versions of one reply differ. If a cap `cut` them, one may go on for a token more."""
    if cut:
        wanted, got = wanted.rstrip(REPLACEMENT), got.rstrip(REPLACEMENT)
        shorter, longer = sorted((wanted, got), key=len)
        if shorter and longer.startswith(shorter) and len(longer) - len(shorter) <= _LONGEST_TOKEN_CHARS:
            return Difference("none")
    if wanted == got:
        return Difference("none")
    kind: Literal["beside", "replaced", "other"] = "other"
    if wanted.replace(REPLACEMENT, "") == got.replace(REPLACEMENT, ""):
        kind = "beside"
    elif spells(wanted.encode(), got) or spells(got.encode(), wanted):
        kind = "replaced"
    pairs = enumerate(zip(wanted, got, strict=False))
    parting = next((index for index, (one, other) in pairs if one != other), min(len(wanted), len(got)))
    around = slice(max(0, parting - 8), parting + 12)
    return Difference(kind, wanted[around], got[around])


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
