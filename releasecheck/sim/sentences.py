"""The toy model's free wording. Each word is the best of several by a score, as in greedy decoding, so an error in
the arithmetic turns the close choices first and leaves the sentence fluent.
"""

from random import Random

ROUNDING, DAMAGE = 0.015, 0.6
"""Errors of a score that turn about one word in 40, and one in three."""

_PLACES = (
    "The A One That Every Some",
    "old quiet young tired clever kind",
    "sailor baker teacher farmer painter driver",
    "slowly gladly often finally quietly once",
    "carried found mended painted sold opened",
    "a one that this her his",
    "small heavy plain green broken wooden",
    "box chair basket ladder lamp gate",
    "near behind beside outside under past",
    "the that our their this your",
    "mill. harbour. school. bridge. market. tower.",
)


def asks_for_one(question: str) -> bool:
    return "one sentence" in question.lower()


def sentence(question: str, error: float = 0.0, source: object = "") -> str:
    """The same `source` makes the same errors."""
    words: list[str] = []
    for place in _PLACES:
        context = f"{question} {words}"
        exact, wrong = Random(context), Random(f"{source} {context}")
        scores = {word: exact.gauss(0, 1) + wrong.gauss(0, error) for word in place.split()}
        words.append(max(scores, key=scores.__getitem__))
    return " ".join(words)
