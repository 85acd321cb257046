"""Prompts that several rows share. A healthy 135M model answers each of them, and all are ASCII."""

from random import Random

from releasecheck.text.copying import copy_turns

__all__ = ["COUNTING", "EASY", "NOUNS", "canary", "copy_turns", "filler"]

EASY = (
    ("What is the capital of France?", "Paris"),
    ("What is the capital of Japan?", "Tokyo"),
    ("What is the opposite of hot?", "cold"),
)
# Any model goes on with this for hundreds of tokens.
COUNTING = ("Count from 1 to 12.", ", ".join(map(str, range(1, 13))), "Count from 1 to 400.")
# None is part of another, and none is in the filler. Tiny models recall words, not random codes.
NOUNS: tuple[str, ...] = (
    "tiger",
    "violin",
    "banana",
    "rocket",
    "dolphin",
    "pepper",
    "castle",
    "diamond",
    "rabbit",
    "lemon",
)
NOUNS += ("hammer", "turtle", "candle", "coffee", "spider", "orange")

# Four letters at most, which no vocabulary splits.
_WHO = ("cook", "boy", "girl", "man", "king", "maid", "son", "aunt", "kid", "lady")
_DID = ("sold", "saw", "took", "left", "hid", "kept", "made", "lost", "got", "had")
_HOW = ("old", "new", "big", "red", "long", "wet", "tall", "dark", "flat", "blue")
_WHAT = ("box", "door", "boat", "bag", "cart", "lamp", "rope", "desk", "book", "cup")
_WHERE = ("road", "hill", "farm", "park", "lake", "shop", "barn", "gate", "wall", "mill")


def filler(random: Random, words: int) -> list[str]:
    """Varied prose, in pieces that are one token each in common vocabularies. Repeated filler makes loops."""
    pieces: list[str] = []
    while len(pieces) < words:
        who, did, how, what, where = map(random.choice, (_WHO, _DID, _HOW, _WHAT, _WHERE))
        place = random.choice(("near", "past", "by", "at"))
        pieces += [f" {word}" for word in f"The {who} {did} the {how} {what} {place} the {where}".split()]
        pieces.append(".")
    return pieces[:words]


def canary(random: Random) -> str:
    """Text that no model could say unless it had been told."""
    return "".join(random.choice("BCDFGHJKLMNPRSTVWXZ") + random.choice("2346789") for _ in range(6))
