"""Phrase loops in a sequence of tokens, and the last good sentence before one."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from releasecheck.text.masks import VocabMasks
from releasecheck.text.wording import quote

MIN_REPEATS = 3
MIN_LOOP_TOKENS = 12

_PIECE = re.compile(r" ?(?:[0-9]+|[^\W\d_]+|\S)|\s")
_ANY_NUMBER = "\x00number"


@dataclass(frozen=True)
class Loop:
    """`unit` comes `repeats` times in a row. It first comes at the token with index `start`."""

    unit: str
    repeats: int
    start: int
    sentence_before: str | None
    """The last whole sentence before the loop."""
    end: int = 0
    """The index of the first token after the loop."""

    def describe(self, place: str) -> str:
        """The loop in words. `place` names the token where it began."""
        words = f"{quote(self.unit.strip(), 40)} {self.repeats} times in a row from {place}"
        if self.sentence_before:
            words += f", after the last good sentence {quote(self.sentence_before, 80)}"
        return words


class Tokens:
    """A text cut into tokens.

    The first of `cuttings` that spells the text is taken: a reference tokenizer's pieces, say, then a stream's
    chunks. If none does, words, numbers and marks stand in for tokens.
    """

    def __init__(self, text: str, *cuttings: Sequence[str] | None) -> None:
        pieces = next((pieces for pieces in cuttings if pieces and "".join(pieces) == text), ())
        if len(pieces) < 2:
            pieces = _PIECE.findall(text)
        self.texts: Sequence[str] = [piece for piece in pieces if piece]

    @cached_property
    def _ids(self) -> dict[str, int]:
        """The distinct pieces are the vocabulary."""
        return {piece: index for index, piece in enumerate(dict.fromkeys(self.texts))}

    @cached_property
    def _masks(self) -> VocabMasks:
        return VocabMasks.from_tokens(self._ids)

    @property
    def ends_mid_word(self) -> bool:
        """Whether the last token ends in a letter or a digit."""
        return bool(self.texts) and self._masks.is_mid_word(self._ids[self.texts[-1]])

    def index_at(self, offset: int) -> int:
        """The index of the token that holds the character at `offset`, or the count if none does."""
        return bisect_right(list(accumulate(map(len, self.texts))), offset)

    def find_loop(self, *, counting: bool = False) -> Loop | None:
        """The first phrase that comes three times or more in a row, taking every number for the same one.

        Numbers keep their values if a count was asked for (`counting`), and in a phrase without a word:
        `1, 2, 3` is no loop, while `1, 2, 1, 2` is.
        """
        loop = next(self.loops(counting=counting), None)
        return loop and self.with_sentence_before(loop)

    def loops(self, *, counting: bool = False) -> Iterator[Loop]:
        """Every loop, as yet without the sentence before it."""
        if len(self.texts) < MIN_LOOP_TOKENS:
            return
        if not counting:
            places, symbols = self._without_numbers()
            places.append(len(self.texts))
            for start, period, length in _repetitions(symbols):
                unit = "".join(self.texts[places[start] : places[start + period]])
                if any(map(str.isalpha, unit)):
                    yield Loop(unit, length // period, places[start], None, places[start + length])
        for start, period, length in _repetitions(self.texts):
            unit = "".join(self.texts[start : start + period])
            if any(map(str.isalnum, unit)):  # Marks alone are a rule or a table.
                yield Loop(unit, length // period, start, None, start + length)

    def with_sentence_before(self, loop: Loop) -> Loop:
        return replace(loop, sentence_before=self._sentence_before(loop.start))

    def _sentence_before(self, index: int) -> str | None:
        texts = self.texts[:index]
        ends = [end for end, text in enumerate(texts, 1) if self._masks.is_boundary(self._ids[text])]
        for start, end in reversed(list(pairwise([0, *ends]))):
            sentence = "".join(texts[start:end]).strip()
            if any(map(str.isalnum, sentence)):
                return sentence
        return None

    def _without_numbers(self) -> tuple[list[int], list[str]]:
        """The token at which each symbol starts, and the symbols. A number is one, however it is spelled."""
        numeric = {text for text, token in self._ids.items() if self._masks.is_numeric(token)}
        places: list[int] = []
        symbols: list[str] = []
        for index, text in enumerate(self.texts):
            if text in numeric:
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
    # In any loop some stretch of this length comes twice. Most texts have none, which is quick to see.
    size = MIN_LOOP_TOKENS - MIN_LOOP_TOKENS // MIN_REPEATS
    if len(set(zip(*(symbols[skip:] for skip in range(size)), strict=False))) > len(symbols) - size:
        return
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
