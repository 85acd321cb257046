"""Which phrase loops fail a reply.

A healthy small model repeats a sentence until its cap, so that only warns. No healthy model repeats a few words
for long, or counts through a phrase that nobody asked for.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from releasecheck.text.loops import Loop, Tokens
from releasecheck.text.sample import Finding, Sample

MANY_REPEATS = 20
ENDLESS_REPEATS = 150
"""More than the shortest sentence can come in the gate's longest turn, of 512 tokens."""
_LEAST_EMPTY_ITEMS = 6

_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"[0-9]{1,9}")
_SENTENCE_END = re.compile(r"[.!?。！？।\n]")
_LIST_NUMBER = re.compile(r"\n\W*[0-9]+[.)]")
_FORMULA_OR_TABLE = re.compile(r"[=+×*\\|{<\t]")
# A label with nothing after it, and a line that is more than a label.
_EMPTY_ITEM = re.compile(r": *\n")
_FILLED_ITEM = re.compile(r"\n.*[^:\s] *\n")
_ASKS_FOR_A_SERIES = re.compile(
    r"\b(?:count|list|table|numbers|sequence|series|enumerate|template|blank|outline|schedule|times)\b",
    re.IGNORECASE,
)


def worst_loop(sample: Sample) -> Iterator[Finding]:
    """The first loop that fails the reply, or else the first that is worth a warning."""
    tokens = Tokens(sample.text)
    loops = list(tokens.loops())
    if not loops:
        return
    offsets = [0, *accumulate(map(len, tokens.texts))]
    judged = [(loop, _judge(sample, loop, offsets[loop.start], offsets[loop.end])) for loop in loops]
    found = [(loop, fatal) for loop, fatal in judged if fatal is not None]
    if found:
        loop, fatal = max(found, key=lambda each: each[1])
        message = tokens.with_sentence_before(loop).describe(f"about token {loop.start + 1}")
        yield Finding("loop", message, fatal, offsets[loop.start])


def _judge(sample: Sample, loop: Loop, start: int, end: int) -> bool | None:
    """Whether the loop is fatal. None for ordinary text."""
    if sample.is_echo((loop.unit * 2).strip()):
        return None
    text = sample.text[start:end]
    is_exact = len(set(_NUMBER.findall(text))) <= len(_NUMBER.findall(loop.unit))
    if sample.in_code(start):
        # Data repeats itself, but comes to an end.
        is_endless = sample.is_last(end + len(loop.unit)) and loop.repeats >= ENDLESS_REPEATS
        return True if is_exact and is_endless else None
    if is_exact:
        return _is_stuck(sample, loop, end) and not sample.asks_to_repeat(loop.unit)
    if _FORMULA_OR_TABLE.search(loop.unit.replace("**", "")):
        return None
    return _counts_idly(sample, loop, text, end) and not _ASKS_FOR_A_SERIES.search(sample.sent)


def _is_stuck(sample: Sample, loop: Loop, end: int) -> bool:
    if "\n" in loop.unit and _ASKS_FOR_A_SERIES.search(sample.sent):
        return False  # Asked for a long list, a small model runs out of items.
    if loop.repeats >= ENDLESS_REPEATS:
        return True
    words = _size_in_words(loop.unit)
    if not words or "|" in loop.unit:
        return False  # Figures and cells may well be alike.
    is_short = words <= (1 if _SENTENCE_END.search(loop.unit) else 4)
    # A song or a joke gets over it.
    is_much = sample.is_last(end + len(loop.unit)) or 3 * loop.repeats * len(loop.unit) >= len(sample.text)
    return is_short and is_much and loop.repeats >= MANY_REPEATS


def _counts_idly(sample: Sample, loop: Loop, text: str, end: int) -> bool:
    """Whether a phrase whose numbers change says nothing: `Step 7 done. Step 14 done.`, and so on to the end."""
    numbers = list(map(int, _NUMBER.findall(text)))
    slots = max(1, len(_NUMBER.findall(loop.unit)))
    # Data goes up and down. The cap may have cut the last number.
    steps = [
        {later - earlier for earlier, later in pairwise(numbers[slot:-1:slots])} for slot in range(slots)
    ]
    is_regular = all(len(each) <= 1 for each in steps)
    is_hollow = len(_EMPTY_ITEM.findall(text)) >= _LEAST_EMPTY_ITEMS and not _FILLED_ITEM.search(text)
    if is_regular and is_hollow and 2 * len(text) >= len(sample.text):
        return True
    if not sample.is_last(end + len(loop.unit)):
        return False
    if loop.repeats >= ENDLESS_REPEATS:
        return is_regular or sample.cut
    # A small model fills a numbered list with one sentence, or with the words of the request.
    is_list = _LIST_NUMBER.search(loop.unit * 2) and slots == 1
    if is_list or all(map(sample.is_echo, _WORD.findall(loop.unit))) or _size_in_words(loop.unit) > 8:
        return False
    return loop.repeats >= MANY_REPEATS if is_regular else sample.cut and loop.repeats >= 2 * MANY_REPEATS


def _size_in_words(unit: str) -> int:
    """Some scripts put no spaces between words, which are then two or three letters long."""
    return sum(1 if max(word) < "\u0e00" else (len(word) + 1) // 2 for word in _WORD.findall(unit))
