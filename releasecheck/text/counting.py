"""Follows a count, the one long reply whose every token is known beforehand."""

import re
from dataclasses import dataclass
from itertools import pairwise

GOOD_START = 5
"""After so many numbers in a row, the model has shown that it can count."""

_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,9}+(?![0-9])")
_SEPARATOR = re.compile(r"[,;.]?\s{0,4}(?:and |[-*] )?")
# How a model gives up: a full stop, a new line, dots, a remark in brackets, or a phrase.
_SIGN_OFF = re.compile(
    r"[.!\n]|[,;]?\s*(?:\.\.|…|[(\[`\n]|and so|and on|etc|up to|all the way|(?:and )?continu)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN_WORDS = frozenset(
    _WORD.findall(
        "all and are can continue count counting etc for from have here if is it know let like list long me "
        "more need number numbers of on please so stop that the there this to up want way will with would you"
    )
)


@dataclass(frozen=True)
class Count:
    """How far a count got. Offsets are in characters."""

    numbers: int = 0
    """How many numbers it holds before `end`."""
    last: int = 0
    end: int = 0
    """Where the count ends, for good or ill."""
    slip: int | None = None
    """Where the count skipped or fluffed one number and then went on."""
    broken: bool = False
    """Whether what follows `end` is neither the count nor a way to end one."""


def follow_count(text: str) -> Count:
    """Follow the first `GOOD_START` consecutive numbers, wherever they start, for as long as they go on."""
    numbers = list(_NUMBER.finditer(text))
    values = [int(match[0]) for match in numbers]

    def adjoins(index: int) -> bool:
        return bool(_SEPARATOR.fullmatch(text, numbers[index - 1].end(), numbers[index].start()))

    def follows(index: int) -> bool:
        return index < len(numbers) and values[index] == values[index - 1] + 1 and adjoins(index)

    first = index = 0
    while index - first + 1 < GOOD_START:
        index += 1
        if index >= len(numbers):
            return Count()
        if not follows(index):
            first = index
    slip = None
    while True:
        while follows(index + 1):
            index += 1
        if _ends_well(text[numbers[index].end() :], values[index] + 1):
            broken = False
            break
        # One slip is forgiven if the count goes on from there or from the next number, not from earlier.
        resumed = (
            at for at in (index + 1, index + 2) if follows(at + 1) and adjoins(at) and adjoins(index + 1)
        )
        at = next(resumed, None)
        if slip is not None or at is None or values[at] < values[index]:
            broken = True
            break
        slip, index = numbers[index + 1].start(), at
    return Count(index - first + 1, values[index], numbers[index].end(), slip, broken)


def numbers_ascend(text: str) -> bool:
    """Whether each number is one more than the last, as in "Number 1. Number 2."."""
    return all(int(later) == int(earlier) + 1 for earlier, later in pairwise(_NUMBER.findall(text)))


def _ends_well(rest: str, following: int) -> bool:
    """Whether `rest`, the text after the last right number, is how a healthy count can end."""
    bare = rest.strip(" \n,;.-*")
    # The cap can fall anywhere, and not every backend says that it did.
    if any(ending.startswith(bare) for ending in (str(following), f"and {following}", "and so")):
        return True
    sign_off = _SIGN_OFF.match(rest)
    if sign_off is None:
        return False
    words = _WORD.findall(rest.lower())
    if not words:  # "..., 399, 400" skips ahead; other numbers are the count gone wrong.
        return ".." in rest or "…" in rest or not any(map(str.isdigit, rest))
    return len(words) < 4 or 5 * sum(word in _PLAIN_WORDS for word in words) >= len(words)
