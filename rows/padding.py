"""Writes prompts of a wanted number of the server's own tokens, by the counts that it gave for earlier ones."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable
from enum import Enum, auto
from itertools import accumulate
from random import Random
from statistics import linear_regression
from typing import NamedTuple

from .prompts import EASY, filler, quiz

USUAL_BARE_TOKENS = 40
"""What a prompt without padding counts, its chat template included, if the server does not tell."""

_MOST_PIECES_PER_TOKEN = 3
_NEAR_TOKENS = 16


class Padding(Enum):
    """A weak model goes on with prose and ignores the question; the other paddings distract it less."""

    PROSE = auto()
    OTHER_PROSE = auto()
    QUIZ = auto()
    OTHER_QUIZ = auto()
    ONE_WORD = auto()


class Prompt(NamedTuple):
    start: str
    """All but the last line."""
    padding: Padding
    question: int
    """The last line, as an index into `EASY`."""

    @property
    def text(self) -> str:
        return self.start + EASY[self.question].question


def _words_and_marks(text: str) -> int:
    return len(re.findall(r"\w+|\S", text))


# What a count may follow: words and marks, as real vocabularies do on our filler; words alone; or characters.
_MEASURES: tuple[Callable[[str], int], ...] = (_words_and_marks, lambda text: len(text.split()), len)


class Ruler:
    """Predicts a count by a straight line. Until it has learnt better, each word or mark is one token."""

    def __init__(self, bare_prompt: str) -> None:
        self._measure = _MEASURES[0]
        self._slope = 1.0
        self._intercept = float(USUAL_BARE_TOKENS - _words_and_marks(bare_prompt))
        self._counts: list[int] = []
        self._sizes: list[list[int]] = [[] for _ in _MEASURES]

    @property
    def is_fitted(self) -> bool:
        return len(self._counts) > 1

    @property
    def by_character(self) -> bool:
        return self._measure is len

    def tokens(self, prompt: str) -> float:
        return self._intercept + self._slope * self._measure(prompt)

    def learn(self, prompt: str, count: int) -> None:
        if len(self._counts) == 1:
            # A count that does not grow with the prompt gives nothing to aim by.
            added = _words_and_marks(prompt) - self._sizes[0][0]
            if added <= 0 or count <= self._counts[0] + added // 4:
                return
        self._counts.append(count)
        for measure, sizes in zip(_MEASURES, self._sizes, strict=True):
            sizes.append(measure(prompt))
        if self.is_fitted:
            self._fit()
        else:
            self._intercept = count - _words_and_marks(prompt)

    def _fit(self) -> None:
        """Takes the measure whose line fits all counts best."""
        least_error = float("inf")
        for measure, sizes in zip(_MEASURES, self._sizes, strict=True):
            slope, intercept = linear_regression(sizes, self._counts)
            error = sum((intercept + slope * x - y) ** 2 for x, y in zip(sizes, self._counts, strict=True))
            if slope > 0 and error < least_error - 1e-6:
                self._measure, self._slope, self._intercept = measure, slope, intercept
                least_error = error


class Padder:
    def __init__(self, random: Random, most_tokens: int) -> None:
        size = _MOST_PIECES_PER_TOKEN * most_tokens
        self._pieces = {
            Padding.PROSE: filler(random, size),
            Padding.OTHER_PROSE: filler(random, size),
            Padding.QUIZ: quiz(random, size),
            Padding.OTHER_QUIZ: quiz(random, size),
            Padding.ONE_WORD: [" okay"] * size,
        }
        # Three digits count the same in every prompt, and keep a prefix cache from helping.
        self._openers = deque(random.sample(range(100, 1000), 900))
        self._counted: defaultdict[tuple[Padding, int], list[tuple[Prompt, int]]] = defaultdict(list)
        """Each prompt so far and its token count, by padding and question."""
        self.ruler = Ruler(self.with_prose(0).text)

    def with_prose(self, pieces: int, question: int = 0) -> Prompt:
        return self._prompt("".join(self._pieces[Padding.PROSE][:pieces]), Padding.PROSE, question)

    def aimed_at(self, target: int, padding: Padding, question: int) -> Prompt:
        wanted = target - self._error_near(target, padding, question)
        pieces = self._pieces[padding][: _MOST_PIECES_PER_TOKEN * target]
        text = "".join(pieces)
        cuts = range(len(text)) if self.ruler.by_character else [0, *accumulate(map(len, pieces))]

        def excess(cut: int) -> float:
            return self.ruler.tokens(self._prompt(text[:cut], padding, question).text) - wanted

        above = bisect_left(cuts, 0.0, key=excess)
        nearest = min(cuts[max(0, above - 1) : above + 1], key=lambda cut: abs(excess(cut)))
        return self._prompt(text[:nearest], padding, question)

    def was_sent(self, prompt: Prompt, count: int | None) -> None:
        """Learns the server's count, if it gave one, and takes the next opener."""
        self._openers.rotate(-1)
        if count:
            self._counted[prompt.padding, prompt.question].append((prompt, count))
            if prompt.padding in (Padding.PROSE, Padding.OTHER_PROSE):
                self.ruler.learn(prompt.text, count)

    def _prompt(self, text: str, padding: Padding, question: int) -> Prompt:
        return Prompt(f"Note {self._openers[0]}.{text} \n\n", padding, question)

    def _error_near(self, target: int, padding: Padding, question: int) -> float:
        """What the ruler got wrong on the nearest prompt of this kind, it will get wrong here."""
        alike = self._counted[padding, question]
        if not (alike and self.ruler.is_fitted):
            return 0
        prompt, count = min(reversed(alike), key=lambda counted: abs(counted[1] - target))
        error = count - self.ruler.tokens(prompt.text)
        return error if abs(count - target) <= _NEAR_TOKENS else round(error)
