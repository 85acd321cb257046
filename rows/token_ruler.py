"""Predicts a server's token count for a prompt, from the counts that it gave for earlier ones."""

import re
from collections.abc import Callable
from statistics import linear_regression

# What a count may follow: words and marks, as real vocabularies do on our filler; words alone; or characters.
_MEASURES: tuple[Callable[[str], int], ...] = (
    lambda text: len(re.findall(r"\w+|\S", text)),
    lambda text: len(text.split()),
    len,
)


class Ruler:
    def __init__(self, prompt: str, count: int) -> None:
        """Until it has learnt better, each further word or mark is one more token."""
        self._measure, self._slope = _MEASURES[0], 1.0
        self._intercept = float(count - self._measure(prompt))
        self._counts = [count]
        self._sizes = {measure: [measure(prompt)] for measure in _MEASURES}

    @property
    def by_character(self) -> bool:
        return self._measure is len

    def tokens(self, prompt: str) -> float:
        return self._intercept + self._slope * self._measure(prompt)

    def learn(self, prompt: str, count: int) -> None:
        """Takes the measure whose straight line fits all counts best. The first two prompts must differ in length."""
        self._counts.append(count)
        least_error = float("inf")
        for measure, sizes in self._sizes.items():
            sizes.append(measure(prompt))
            slope, intercept = linear_regression(sizes, self._counts)
            error = sum((intercept + slope * x - y) ** 2 for x, y in zip(sizes, self._counts, strict=True))
            if slope > 0 and error < least_error - 1e-6:
                self._measure, self._slope, self._intercept, least_error = measure, slope, intercept, error
