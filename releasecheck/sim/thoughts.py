"""The long thoughts of a toy model that cannot stop thinking."""

from random import Random

SHORTEST, LONGEST = 300, 1000
"""Tokens."""

_PARTS = (
    ("Wait,", "Hmm,", "Then again,", "Still,", "Also,", "But first,", "So"),
    ("I should", "I could", "I had better", "maybe I can", "I want to", "it helps to"),
    ("check", "read", "weigh", "go over", "look at", "think about"),
    ("the wording", "what was asked", "my first idea", "each part of it", "the tone", "the earlier turns"),
    ("once more.", "with care.", "before I reply.", "to be sure.", "in case I missed something.\n"),
)


def musing(question: str, draft: str) -> str:
    """It opens with a draft of the answer, and goes on for longer than any thought. A prompt always gets the same."""
    random = Random(question)
    rest = " ".join(random.choice(part) for _ in range(LONGEST // 10) for part in _PARTS)
    return f"Okay, I could begin with: {draft[:80]} {rest}"


def length(request_number: int) -> int:
    return Random(request_number).randint(SHORTEST, LONGEST)
