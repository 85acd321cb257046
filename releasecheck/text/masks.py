"""What each token of a vocabulary is, as far as the loop and reasoning checks care."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

_NUMERIC = re.compile(r" ?[0-9]+")
# A newline, or a sentence's last mark with only closers and whitespace after it.
_BOUNDARY = re.compile(r"""(?:\n|[.!?][\s"'”’»›」』)\]}）】]*+)\Z""")


@dataclass(frozen=True, repr=False)
class VocabMasks:
    """Three flags by token id. A mask that is None is absent: it holds no token, and its reader is off."""

    numeric: Sequence[bool] | None = None
    boundary: Sequence[bool] | None = None
    mid_word: Sequence[bool] | None = None

    @classmethod
    def from_tokens(cls, texts: Iterable[str]) -> Self:
        """Build all three masks from each token's decoded text, in the order of the ids."""
        tokens = list(texts)
        return cls(
            numeric=tuple(_NUMERIC.fullmatch(text) is not None for text in tokens),
            boundary=tuple(_BOUNDARY.search(text) is not None for text in tokens),
            mid_word=tuple(text[-1:].isalnum() for text in tokens),
        )

    def is_numeric(self, token_id: int) -> bool:
        """Whether the token is ASCII digits, with at most one space before them."""
        return _holds(self.numeric, token_id)

    def is_boundary(self, token_id: int) -> bool:
        """Whether the token ends a sentence or a line."""
        return _holds(self.boundary, token_id)

    def is_mid_word(self, token_id: int) -> bool:
        """Whether the token's last character is a letter or a digit."""
        return _holds(self.mid_word, token_id)

    def __repr__(self) -> str:
        return (
            f"VocabMasks(numeric={_population(self.numeric)}, boundary={_population(self.boundary)}, "
            f"mid_word={_population(self.mid_word)})"
        )


def _holds(mask: Sequence[bool] | None, token_id: int) -> bool:
    return mask is not None and 0 <= token_id < len(mask) and bool(mask[token_id])


def _population(mask: Sequence[bool] | None) -> str:
    return "none" if mask is None else f"{sum(map(bool, mask))}/{len(mask)}"
