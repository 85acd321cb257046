"""How two versions of one reply differ."""

from dataclasses import dataclass
from typing import Literal

from releasecheck.api import spells

from .replies import REPLACEMENT

_LONGEST_TOKEN_CHARS = 16
_MEETING_CHARS = 160


@dataclass(frozen=True)
class Difference:
    kind: Literal["none", "beside", "replaced", "other"]
    """U+FFFD can come `beside` a whole character, or have `replaced` it."""
    wanted: str = ""
    got: str = ""
    """The two texts around the first place where they part."""

    @property
    def is_damage(self) -> bool:
        return self.kind in ("replaced", "other")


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
    parting = _parting(wanted, got)
    around = slice(max(0, parting - 8), parting + 12)
    return Difference(kind, wanted[around], got[around])


def go_apart(one: str, other: str) -> bool:
    """Whether two texts part for good. After a chunk that was lost, doubled or garbled they would meet again."""
    parting = _parting(one, other)
    shorter, longer = sorted((one[parting:], other[parting:]), key=len)
    if len(shorter) < _MEETING_CHARS:
        return len(longer) - len(shorter) > _LONGEST_TOKEN_CHARS
    near = _MEETING_CHARS + 2 * _LONGEST_TOKEN_CHARS
    return shorter[_LONGEST_TOKEN_CHARS:][:_MEETING_CHARS] not in longer[:near]


def _parting(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
