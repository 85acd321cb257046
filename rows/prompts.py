"""Prompts that several rows share. A healthy 135M model answers each of them, and all are ASCII."""

from random import Random
from typing import NamedTuple

from releasecheck.api import Board


class Easy(NamedTuple):
    question: str
    answer: str


FRANCE, JAPAN, OPPOSITE = EASY = (
    Easy("What is the capital of France?", "Paris"),
    Easy("What is the capital of Japan?", "Tokyo"),
    Easy("What is the opposite of hot?", "cold"),
)
# Any model goes on with this for hundreds of tokens.
COUNTING = ("Count from 1 to 12.", ", ".join(map(str, range(1, 13))), "Count from 1 to 400.")
# None is part of another, and none is in the filler. Tiny models recall words, not random codes.
NOUNS: tuple[str, ...] = ("tiger", "violin", "banana", "rocket", "dolphin", "pepper", "castle", "diamond")
NOUNS += ("rabbit", "lemon", "hammer", "turtle", "candle", "coffee", "spider", "orange")

# Four letters at most, which no vocabulary splits.
_WHO = ("cook", "boy", "girl", "man", "king", "maid", "son", "aunt", "kid", "lady")
_DID = ("sold", "saw", "took", "left", "hid", "kept", "made", "lost", "got", "had")
_HOW = ("old", "new", "big", "red", "long", "wet", "tall", "dark", "flat", "blue")
_WHAT = ("box", "door", "boat", "bag", "cart", "lamp", "rope", "desk", "book", "cup")
_WHERE = ("road", "hill", "farm", "park", "lake", "shop", "barn", "gate", "wall", "mill")

_CAPITALS = {"Spain": "Madrid", "Greece": "Athens", "Egypt": "Cairo", "Russia": "Moscow", "China": "Beijing"}
_CAPITALS |= {"Germany": "Berlin", "England": "London", "Austria": "Vienna", "Ireland": "Dublin"}


def copy_turns(text: str) -> list[str]:
    """The turns, the user's first, that make even a 135M model copy `text`: it is shown how, twice."""
    return ["Repeat each message exactly.\nhello", "hello", text, text, text]


def counting(board: Board, tokens: int) -> tuple[str, ...]:
    """A count that fills this cap. After a thought it must end by itself, or it would use up all the room."""
    if board.thinking is None:
        return COUNTING
    return (*COUNTING[:-1], f"Count from 1 to {max(20, tokens // 2 + 1)}.")


def copied_count(last: int) -> list[str]:
    """The turns that get a whole count out of a model that abridges or declines `COUNTING`: it is to copy one."""
    return [*copy_turns(COUNTING[1])[:-1], ", ".join(map(str, range(1, last + 1)))]


def filler(random: Random, words: int) -> list[str]:
    """Varied prose, in pieces that are one token each in common vocabularies. Repeated filler makes loops."""
    pieces: list[str] = []
    while len(pieces) < words:
        who, did, how, what, where = map(random.choice, (_WHO, _DID, _HOW, _WHAT, _WHERE))
        place = random.choice(("near", "past", "by", "at"))
        pieces += [f" {word}" for word in f"The {who} {did} the {how} {what} {place} the {where}".split()]
        pieces.append(".")
    return pieces[:words]


def quiz(random: Random, words: int) -> list[str]:
    """Questions like the easy ones, with their answers, in pieces as `filler` gives them."""
    countries = random.choices(list(_CAPITALS), k=words // 9)
    lines = (f"What is the capital of {country} ? {_CAPITALS[country]} ." for country in countries)
    return [f" {word}" if word.isalpha() else word for line in lines for word in line.split()]


def canary(random: Random) -> str:
    """Text that no model could say unless it had been told."""
    return "".join(random.choice("BCDFGHJKLMNPRSTVWXZ") + random.choice("2346789") for _ in range(6))
