"""Follows a count, the one long reply whose every token is known beforehand."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from releasecheck.api import quote

GOOD_START = 5
"""After so many numbers in a row, the model has shown that it can count."""

_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,9}+(?![0-9])")
# Any layout: commas, lines, bullets, bold, or the cells and rules of a table.
_LAYOUT = ' \t\r\n,;.:|*_`-–—•→"“”'
_SEPARATOR = re.compile(rf"[{re.escape(_LAYOUT)}]{{0,400}}(?:and )?")
# Between two rows of numbers: "### 11 to 20", "**Row 2:**", "Eleven to twenty".
_HEADING = re.compile(
    r"(?=.*?(?:\n|\*\*))(?=.*?(?:[^\W\d_]|[0-9] ?[-–.:)]))\W*+(?:\w++\W*+){1,12}", re.DOTALL
)
_MOST_HEADING_NUMBERS = 4
_RANGE = re.compile(r"[0-9] ?(?:-|–|to|through) ?[0-9]")
# How a model gives up: a full stop, a new line, dots, a remark in brackets, or a phrase.
_SIGN_OFF = re.compile(
    r"[*|”\"` ]*(?:[.!\n]|[,;]?\s*(?:\.\.|…|[(\[`\n—–]|and (?:so|on|it)|etc|up to|all the way|(?:and )?continu))",
    re.IGNORECASE,
)
_ABOUT_COUNTING = re.compile(
    r"400|```|\b(?:count|number|list|long|sorry|unable|can['’]?t|cannot|won['’]t)", re.IGNORECASE
)
_SKIP_AHEAD = re.compile(r"(?:\.\.\.|…)\W{0,4}[0-9]")
_WORD = re.compile(r"[^\W\d_]+")
_NUMBER_WORDS = _WORD.findall(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_COMMON_WORDS = frozenset(_NUMBER_WORDS).union(
    _WORD.findall(
        "about all an and are as at be but by can cannot continue continues could count counting do etc for from "
        "have help here how hundred i if in is it know let like list long me more my need no not number numbers "
        "of on or our please so sorry stop sure than that the there they this to too up very want was way we "
        "what which will with would you your"
    )
)
_LEAST_SALAD_WORDS = 12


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

    def after_heading(index: int) -> int | None:
        """Where the count goes on, if a heading stands after the number with this index."""
        for at in range(index + 1, min(index + 2 + _MOST_HEADING_NUMBERS, len(numbers))):
            is_next = values[at] == values[index] + 1 and follows(at + 1)
            if is_next and _HEADING.fullmatch(text, numbers[index].end(), numbers[at].start()):
                return at
        return None

    def follows(index: int) -> bool:
        return index < len(numbers) and values[index] == values[index - 1] + 1 and adjoins(index)

    starts = range(len(numbers))
    first = next((at for at in starts if all(follows(at + step) for step in range(1, GOOD_START))), None)
    if first is None:
        return Count()
    index, slip, has_headings = first, None, False
    while True:
        while follows(index + 1):
            index += 1
        # A heading that opens with the next number was taken for that number.
        row = after_heading(index) or after_heading(index - 1)
        if row and row > index:
            index, has_headings = row, True
            continue
        count = Count(values[index] - values[first] + 1, values[index], numbers[index].end(), slip)
        if _ends_well(text[count.end :], count.last + 1) or _ends_in_a_heading(text, count, has_headings):
            return count
        # One slip is forgiven if the count goes on from there or from the next number, not from earlier.
        resumed = [at for at in (index + 1, index + 2) if follows(at + 1) and adjoins(at)]
        if slip is not None or not resumed or not adjoins(index + 1) or values[resumed[0]] < count.last:
            return replace(count, broken=True)
        slip, index = numbers[index + 1].start(), resumed[0]


def decay(answer: str) -> str | None:
    """Where a count that began well went wrong."""
    count = follow_count(answer)
    return f"after {count.last} came {quote(answer[count.end :])}" if count.broken else None


def holds_count(text: str) -> bool:
    """Whether `text` counts at all: in digits or in words, laid out in any way, perhaps abridged."""
    values = []
    for word in re.findall(r"[0-9]{1,9}|[a-z]+", text.lower()):
        if word.isdigit():
            values.append(int(word))
        elif word in _NUMBER_WORDS:
            values.append(_NUMBER_WORDS.index(word))
    steps = sum(later == earlier + 1 for earlier, later in pairwise(values))
    if _SKIP_AHEAD.search(text):
        return steps >= 2
    return steps >= 3 and len(values) >= GOOD_START


def is_abridged(text: str) -> bool:
    return bool(_SKIP_AHEAD.search(text))


def talks_of_counting(answer: str) -> bool:
    """Whether a reply to `COUNTING` declines it, or has not yet got past its preface."""
    return bool(_ABOUT_COUNTING.search(answer))


def is_salad(answer: str) -> bool:
    """Whether a reply to `COUNTING` is, or turns into, something that is neither a count nor talk about one.

    A model may decline in any words, so this takes many words, with hardly a common one among them.
    """
    count = follow_count(answer)
    if count.numbers and not count.broken:
        return False
    rest = answer[count.end :].lower()
    if holds_count(rest) or "400" in rest or "```" in rest:
        return False
    words = [word for word in _WORD.findall(rest) if word.isascii()]
    common = sum(word in _COMMON_WORDS for word in words)
    return len(set(words)) >= _LEAST_SALAD_WORDS and 10 * common < len(words)


def numbers_ascend(text: str) -> bool:
    """Whether the numbers are those of a count, as in "Number 1. Number 2." or "1 to 10, 11 to 20"."""
    steps = (int(later) - int(earlier) for earlier, later in pairwise(_NUMBER.findall(text)))
    return all(step == 1 for step in steps) or holds_count(text) or bool(_RANGE.search(text))


def _ends_in_a_heading(text: str, count: Count, has_headings: bool) -> bool:
    """Whether the cap fell in a heading, or on the number after it."""
    # A heading's first number may have been taken for the count's last.
    line_start = text.rfind("\n", 0, count.end)
    is_first_of_line = line_start >= 0 and len(_NUMBER.findall(text, line_start, count.end)) == 1
    rest = text[count.end :]
    if is_first_of_line and re.match(r" ?(?:[-–]|t)", rest):
        rest = text[line_start:]
    elif not re.match(r"[^\w\n]*\n", rest):
        return False
    words = re.findall(r"\w+", rest)
    looks_like_one = has_headings or _RANGE.search(rest) or re.search(r"[#*:]|\n[0-9]+[.)] ", rest)
    return len(words) <= (8 if looks_like_one else 2) and len(_NUMBER.findall(rest)) <= (
        4 if looks_like_one else 1
    )


def _ends_well(rest: str, following: int) -> bool:
    """Whether `rest`, the text after the last right number, is how a healthy count can end."""
    bare = rest.strip(_LAYOUT)
    # The cap can fall anywhere, and not every backend says that it did.
    if any(ending.startswith(bare) for ending in (str(following), f"and {following}", "and so")):
        return True
    sign_off = _SIGN_OFF.match(rest)
    if sign_off is None:
        return False
    words = _WORD.findall(rest.lower())
    if not words:  # "..., 399, 400" skips ahead; other numbers are the count gone wrong.
        return ".." in rest or "…" in rest or not any(map(str.isdigit, rest))
    return len(words) < 4 or 5 * sum(word in _COMMON_WORDS for word in words) >= len(words)
