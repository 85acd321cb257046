"""What the clips say, and how much of that a transcript holds.

A phrase is known by its key words, which no other phrase has. None is a number or has two spellings, so
the way in which a model writes them does not matter. A record names its phrases, so none is ever changed or removed.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

SENTENCES = {
    "window": "Please open your kitchen window right now.",
    "brother": "My little brother plays tennis after school.",
    "dog": "The black dog always sleeps under the table.",
    "museum": "We visited a famous museum last week.",
    "student": "Every student must answer this simple question.",
    "books": "Many young people enjoy reading long books.",
    "coffee": "I would like another cup of strong coffee.",
    "summer": "Children love being outside all summer.",
}
RUN_ON = {
    "train": "Tomorrow morning you can take the early train",
    "station": "because it stops very close to the station",
    "ocean": "between those green mountains and the blue ocean.",
}
"""The parts of one sentence, which is spoken in one breath."""
PHRASES = SENTENCES | RUN_ON

# A model also writes these when it hears nothing, and often takes one for another.
_TOO_COMMON = "a and I it my of the this to we you"


def words(text: str) -> list[str]:
    """Without case, punctuation or the `s` of a plural."""
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())]


KEY_WORDS = {name: set(words(text)) - set(words(_TOO_COMMON)) for name, text in PHRASES.items()}


def text_of(names: Sequence[str]) -> str:
    return " ".join(PHRASES[name] for name in names)


def words_heard(transcript: str, *, times: int = 1) -> dict[str, int]:
    """For each phrase, how many of its key words the transcript holds at least so many times."""
    often = {word for word, count in Counter(words(transcript)).items() if count >= times}
    return {name: len(key_words & often) for name, key_words in KEY_WORDS.items()}


def share_heard(names: Sequence[str], transcript: str, *, times: int = 1) -> float:
    heard = words_heard(transcript, times=times)
    return sum(heard[name] for name in names) / sum(len(KEY_WORDS[name]) for name in names)


def place_of(name: str, transcript: str) -> float:
    """At about which word a phrase that was heard first stands. One stray word elsewhere does not move it."""
    written = words(transcript)
    return median(written.index(word) for word in KEY_WORDS[name] if word in written)
