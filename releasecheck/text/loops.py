"""Phrase loops in a sequence of tokens, and the last good sentence before one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from releasecheck.text.masks import VocabMasks
from releasecheck.text.sample import quote

MIN_REPEATS = 3
MIN_LOOP_TOKENS = 12

_PIECE = re.compile(r" ?(?:[0-9]+|[^\W\d_]+|\S)|\s")
_ANY_NUMBER = "\x00number"


@dataclass(frozen=True)
class Tokens:
    """A text as tokens: each one's id and text, and the masks that those ids index."""

    ids: Sequence[int]
    texts: Sequence[str]
    masks: VocabMasks

    @classmethod
    def from_pieces(cls, pieces: Iterable[str]) -> Self:
        """Without a tokenizer, the distinct pieces of a stream are the vocabulary."""
        texts = [piece for piece in pieces if piece]
        vocabulary: dict[str, int] = {}
        ids = [vocabulary.setdefault(text, len(vocabulary)) for text in texts]
        return cls(ids, texts, VocabMasks.from_tokens(vocabulary))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Without a stream either, words, numbers and marks stand in for tokens."""
        return cls.from_pieces(_PIECE.findall(text))

    @classmethod
    def best(cls, text: str, *candidates: Sequence[str] | None) -> Self:
        """From the first list of pieces that spells `text`: a reference tokenizer's, say, then a stream's."""
        pieces = next((pieces for pieces in candidates if pieces and "".join(pieces) == text), None)
        return cls.from_pieces(pieces) if pieces and len(pieces) > 1 else cls.from_text(text)

    def index_at(self, offset: int) -> int:
        """The index of the token that holds the character at `offset`, or the count if none does."""
        for index, text in enumerate(self.texts):
            offset -= len(text)
            if offset < 0:
                return index
        return len(self.texts)


@dataclass(frozen=True)
class Loop:
    """`unit` comes `repeats` times in a row. It first comes at the token with index `start`."""

    unit: str
    repeats: int
    start: int


def find_loop(tokens: Tokens, *, counting: bool = False) -> Loop | None:
    """The first phrase that comes three times or more in a row, taking every number for the same one.

    Numbers keep their values if the numeric mask is absent, if a count was asked for (`counting`), and in a
    phrase without a word: `1, 2, 3` is no loop, while `1, 2, 1, 2` is.
    """
    if not counting:
        places, symbols = _without_numbers(tokens)
        for start, period, length in _repetitions(symbols):
            unit = "".join(tokens.texts[places[start] : places[start + period]])
            if any(map(str.isalpha, unit)):
                return Loop(unit, length // period, places[start])
    for start, period, length in _repetitions(tokens.texts):
        unit = "".join(tokens.texts[start : start + period])
        if any(map(str.isalnum, unit)):  # Marks alone are a rule or a table.
            return Loop(unit, length // period, start)
    return None


def last_sentence(tokens: Tokens, before: int) -> str | None:
    """The last whole sentence that ends before token `before`. None if there is none, or no boundary mask."""
    ends = [index + 1 for index, token in enumerate(tokens.ids[:before]) if tokens.masks.is_boundary(token)]
    for start, end in reversed(list(zip([0, *ends], ends, strict=False))):
        sentence = "".join(tokens.texts[start:end]).strip()
        if any(map(str.isalnum, sentence)):
            return sentence
    return None


def describe_loop(tokens: Tokens, loop: Loop, place: str) -> str:
    """The loop in words, rolled back to the last good sentence. `place` names the token where it began."""
    sentence = last_sentence(tokens, loop.start)
    after = f", after the last good sentence {quote(sentence, 80)}" if sentence else ""
    return f"{quote(loop.unit.strip(), 40)} {loop.repeats} times in a row from {place}{after}"


def _without_numbers(tokens: Tokens) -> tuple[list[int], list[str]]:
    """Each symbol and the token at which it starts. A number is one symbol, however many tokens spell it."""
    numeric = {token for token in set(tokens.ids) if tokens.masks.is_numeric(token)}
    places: list[int] = []
    symbols: list[str] = []
    for index, (token, text) in enumerate(zip(tokens.ids, tokens.texts, strict=True)):
        if token in numeric:
            if symbols and symbols[-1] == _ANY_NUMBER:
                continue
            text = _ANY_NUMBER
        places.append(index)
        # A phrase's first word has no space before it at the start of a reply, and has one later.
        symbols.append(text.lstrip(" "))
    return places, symbols


def _repetitions(symbols: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Start, period and length of each stretch that repeats long enough to be a loop, in one pass.

    A period is followed for as long as it holds. The next guess is the distance back to the same two symbols.
    """
    last_seen: dict[tuple[str, str], int] = {}
    period = since = 0
    previous = ""
    for index, symbol in enumerate([*symbols, "\x00end"]):
        pair = (previous, symbol)
        if not period or symbol != symbols[index - period]:
            if period:
                # A guess can come late, so look back for the true start, though never further than a period.
                start = since - period
                floor = max(0, start - min(period, index - since + 1))
                while start > floor and symbols[start - 1] == symbols[start - 1 + period]:
                    start -= 1
                if index - start >= max(MIN_REPEATS * period, MIN_LOOP_TOKENS):
                    yield start, period, index - start
            period, since = index - last_seen.get(pair, index), index
        last_seen[pair] = index
        previous = symbol
