"""What the garbage rules read, and what they return."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, partial

from releasecheck.text import wording

# A fence may be open still when the reply ends.
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]{1,200}`", re.DOTALL)
_REPEAT = re.compile(r"\b(?:repeat|times|again and again|over and over)\b", re.IGNORECASE)
_LONGEST_SLIP, _LEAST_GOOD_TEXT = 12, 300


@dataclass(frozen=True)
class Finding:
    """One signature of garbage. `message` reads after "the reply holds"; `offset` counts characters."""

    kind: str
    message: str
    fatal: bool
    offset: int


# A little of any garbage shows what it is.
quote = partial(wording.quote, limit=24)


class Sample:
    """A text with its circumstances. What few replies need is worked out only when a rule asks."""

    def __init__(self, text: str, *, sent: str, cut: bool, thinking: bool) -> None:
        self.text = text
        self.sent = sent
        self.cut = cut
        self.thinking = thinking
        self._first = len(text) - len(text.lstrip())
        self._last = len(text.rstrip())
        self._echoes: dict[str, bool] = {}

    def is_echo(self, part: str) -> bool:
        """Whether the request held `part`."""
        if part not in self._echoes:
            self._echoes[part] = part in self.sent
        return self._echoes[part]

    def is_all(self, start: int, end: int) -> bool:
        """Whether there is only whitespace outside the span."""
        return start <= self._first and end >= self._last

    def is_last(self, end: int) -> bool:
        """Whether there is only whitespace after `end`."""
        return end >= self._last

    def is_slip(self, start: int, end: int) -> bool:
        """Whether the span is a few characters of a long text that goes on after them."""
        return end - start <= _LONGEST_SLIP and len(self.text) >= _LEAST_GOOD_TEXT and end < self._last - 40

    def asks_to_repeat(self, phrase: str) -> bool:
        """Whether the request names the phrase and, close by, speaks of repeating."""
        words = re.findall(r"\w+", phrase.lower())
        near = (
            self.sent[max(0, ask.start() - 80) : ask.end() + 80].lower()
            for ask in _REPEAT.finditer(self.sent)
        )
        return bool(words) and any(set(words) <= set(re.findall(r"\w+", part)) for part in near)

    def ran_to_cap(self, end: int) -> bool:
        """Whether what ends at `end` was still going when the token cap stopped it."""
        return self.cut and end >= len(self.text)

    def in_code(self, offset: int) -> bool:
        """Whether `offset` is in a Markdown code block or span."""
        return bisect_right(self._code_edges, offset) % 2 == 1

    def in_block(self, offset: int) -> bool:
        """Whether `offset` is in a fenced code block."""
        edge = bisect_right(self._code_edges, offset)
        return edge % 2 == 1 and self.text.startswith("```", self._code_edges[edge - 1])

    def before(self, offset: int, chars: int = 1) -> str:
        return self.text[max(0, offset - chars) : offset]

    @cached_property
    def closes_its_blocks(self) -> bool:
        return self.text.count("```") % 2 == 0

    @cached_property
    def thought_end(self) -> int:
        """Where an inline thought ends, or 0 if there is none."""
        if "</think>" in self.text:
            return self.text.index("</think>")
        return len(self.text) if self.text.lstrip().startswith("<think>") else 0

    @cached_property
    def word_count(self) -> int:
        return len(self.text.split())

    @cached_property
    def _code_edges(self) -> list[int]:
        return [edge for match in _CODE.finditer(self.text) for edge in match.span()]
