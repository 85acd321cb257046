"""Word salad: words, real or made up, that form no sentences.

Running text in any language has small words between the large ones, marks between its clauses, and capitals in
their places. A list, a headline or a language that we do not know lacks one of these. Salad lacks two, or has
the small words in an order that English does not allow.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, pairwise, repeat

from releasecheck.text.sample import Finding, Sample
from releasecheck.text.small_words import CLASHES, ENGLISH, NEVER_LAST, OTHER_LANGUAGES, SELDOM_LAST
from releasecheck.text.wording import quote

# Sizes of a stretch, in words. The shorter it is, the plainer the signs must be.
SHORT, LONG = 24, 40
_STEP = 8
_LEAST_LINE_WORDS = 6
_CLASH_REACH, _RUN_ON = 80, 64

_MARKS = "\"'“”‘’„«»()[]*_.,;:!?…"
_STOP = re.compile(r"""[.,;:!?…—–][)\]"'”’»*_]*(?: |$)|—| [-/•·] """)
_LATIN_WORD = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]+(?:['’-][A-Za-zÀ-ɏḀ-ỿ]+)*")
# A capital inside a word, or none after a full stop.
_WRONG_CASE = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]{2}\. [a-z]{2}")
_ENGLISH_SPELLING = re.compile(
    r"th|wh|sh|ck|gh|ea|ow|oo|ee|tion|[^aeiou][ly]e?s?$|(?:ed|ing|er|[^aeiou][aiou][^aeiou]e)s?$"
)
_ITEM = re.compile(r"\s*(?:[-*+•#>]|\d+[.)])")
_ASKS_FOR_IT = re.compile(
    r"\b(?:random|nonsens|gibberish|salad|shuffl|scrambl|lorem"
    r"|keywords|(?:hash)?tags\b|punctuation|list of|words (?:that|for))",
    re.IGNORECASE,
)


@dataclass
class _Passage:
    """Lines of running text that follow each other."""

    start: int
    end: int
    words: list[str]
    bare_line_ends: set[int]
    """The index of each word that ends a line with no mark after it. The break does the work of one."""


def word_salad(sample: Sample) -> Iterator[Finding]:
    """`brisk tablets Cothe together Task`, `the of and was the to`."""
    has_warned = False
    for passage in _passages(sample):
        thinking = sample.thinking or passage.start < sample.thought_end
        broken = sorted({*_loose_words(passage, thinking), *_words_out_of_order(passage.words)})
        if not broken or sample.is_echo(" ".join(passage.words[broken[0] : broken[0] + SHORT])):
            continue
        # An odd patch in a long reply that recovers may be a list of names, or the model's slip.
        never_recovers = broken[-1] >= len(passage.words) - LONG and len(sample.text) - passage.end < 200
        is_much = len(broken) >= 2 * LONG or 3 * len(broken) >= sample.word_count
        fatal = (never_recovers or is_much) and not _ASKS_FOR_IT.search(sample.sent)
        if has_warned and not fatal:
            continue
        # The first stretch may begin with the last good words.
        shown = broken[min(_STEP, len(broken) - 1)] if broken[0] else 0
        offset = [*re.compile(r"\S+").finditer(sample.text, passage.start, passage.end)][shown].start()
        place = f" after {len(sample.text[:offset].split())} words" if offset > SHORT else ""
        yield Finding("salad", f"word salad{place}: {quote(sample.text[offset:])}", fatal, offset)
        if fatal:
            return
        has_warned = True


def _passages(sample: Sample) -> Iterator[_Passage]:
    """Code, tables and short lines are no running text, and each item of a list stands alone."""
    passage, end = _Passage(0, 0, [], set()), 0
    for line in sample.text.splitlines(keepends=True):
        start, end, words = end, end + len(line), line.split()
        if not words:
            continue
        is_prose = len(words) >= _LEAST_LINE_WORDS and line.count("|") < 2 and not sample.in_block(start)
        if not is_prose or _ITEM.match(line):
            if len(passage.words) >= SHORT - _STEP:
                yield passage
            passage = _Passage(0, 0, [], set())
        if is_prose:
            passage.start = passage.start if passage.words else start
            passage.end = end
            passage.words += words
            if words[-1][-1].isalnum():
                passage.bare_line_ends.add(len(passage.words) - 1)
    if len(passage.words) >= SHORT - _STEP:
        yield passage


def _words_out_of_order(words: list[str]) -> Iterator[int]:
    """The index of each word in a stretch where English grammar is broken again and again."""
    places = list(compress(count(), map(CLASHES.__contains__, pairwise(words))))
    places = sorted([*places, *compress(count(), map(NEVER_LAST.__contains__, words))])
    for number, first in enumerate(places):
        near = [place for place in places[number : number + _STEP] if place - first <= _CLASH_REACH]
        # One pair can be a slip, a name in code, or two words of another language.
        pairs = {tuple(words[place : place + 2]) for place in near}
        around = words[max(0, first - SHORT) : first + _CLASH_REACH]
        odd_ends = len(SELDOM_LAST.intersection(around))
        is_run_on = max(map(str.count, _STOP.split(" ".join(around)), repeat(" "))) >= _RUN_ON
        if (
            len(pairs) >= 3
            or (len(pairs) == 2 and odd_ends >= 2)
            or (is_run_on and len(set(around)) >= SHORT)
        ):
            yield from range(first, min(len(words), near[-1] + SHORT))


def _loose_words(passage: _Passage, thinking: bool) -> Iterator[int]:
    """The index of each word in a stretch that nothing holds together."""
    words = passage.words
    is_small = list(map(ENGLISH.__contains__, words))
    for size in (SHORT, LONG):
        last_start = len(words) - size
        for start in (*range(0, last_start, _STEP), last_start) if last_start >= 0 else ():
            span = range(start, start + size)
            # Nearly all English stops here, which keeps the rule cheap.
            if sum(is_small[start : span.stop]) > size // 5:
                continue
            line_ends = len(passage.bare_line_ends.intersection(span[:-1]))
            if _Stretch(words[start : span.stop], line_ends).is_salad(thinking=thinking):
                yield from span


class _Stretch:
    def __init__(self, words: list[str], bare_line_ends: int) -> None:
        self.size = len(words)
        self.text = " ".join(words)
        self.stops = len(_STOP.findall(self.text)) + bare_line_ends
        bare = (word.strip(_MARKS) for word in words)
        self.plain = list(filter(_LATIN_WORD.fullmatch, bare))
        self.lower = list(map(str.lower, self.plain))

    def is_salad(self, *, thinking: bool) -> bool:
        if len(self.plain) < 0.75 * self.size or self.capitals > 0.8:
            return False  # Figures, formulas, another script, or names.
        if len(set(self.lower)) < self.size / 3:
            return False  # The rules for loops see to it.
        if self.size == SHORT:
            has_long_words = sum(map(len, self.plain)) >= 4 * len(self.plain)
            return self.small_words <= 0.05 and self.stops <= 1 and self.capitals >= 0.25 and has_long_words
        items = max(self.text.count(","), self.text.count(";"), self.text.count('"') // 2)
        wrong_cases = len(_WRONG_CASE.findall(self.text))
        # Names from a program have capitals inside them too, but stand in sentences or in a list.
        if wrong_cases >= 10:
            return self.small_words <= 0.2 and items < 0.4 * self.size
        if items >= 0.25 * self.size:
            return False
        if wrong_cases >= 6:
            return self.small_words <= 0.15
        if thinking and self.stops > 1:
            return False  # Some models think in notes: "Need answer. Keep short."
        # The fewer marks it has, the more small words it takes to make a sentence of it.
        most_small_words = {0: 0.2, 1: 0.125}.get(self.stops, 0.075)
        return self.small_words <= most_small_words and self.is_english

    @cached_property
    def capitals(self) -> float:
        return sum(word[0].isupper() for word in self.plain) / len(self.plain)

    @cached_property
    def small_words(self) -> float:
        """Their share, in the language that fits best."""
        return (
            max(sum(map(small.__contains__, self.lower)) for small in (ENGLISH, *OTHER_LANGUAGES)) / self.size
        )

    @cached_property
    def is_english(self) -> bool:
        """Whether the words are spelled as English ones are, whatever their order."""
        large = [word for word in self.lower if word not in ENGLISH]
        foreign = sum(len(word) <= 2 or word[-1] in "aiou" for word in large)
        if any(len(small.intersection(large)) > 2 for small in OTHER_LANGUAGES):
            return False
        if sum(not word.isascii() and "’" not in word for word in large) > 1:
            return False
        english = sum(bool(_ENGLISH_SPELLING.search(word)) for word in self.lower)
        return foreign <= 0.15 * self.size and english >= 0.2 * self.size
