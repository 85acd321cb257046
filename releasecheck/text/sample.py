"""What the garbage rules read, and what they return."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

QUOTE_CHARS = 24

# A fence may be open still when the reply ends.
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]{1,200}`", re.DOTALL)


@dataclass(frozen=True)
class Finding:
    """One signature of garbage. `message` reads after "the reply holds"; `offset` counts characters."""

    kind: str
    message: str
    fatal: bool
    offset: int


def quote(text: str, limit: int = QUOTE_CHARS) -> str:
    """The start of `text` in quotes, with whatever a terminal would obey escaped."""
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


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

    def ran_to_cap(self, end: int) -> bool:
        """Whether what ends at `end` was still going when the token cap stopped it."""
        return self.cut and end >= len(self.text)

    def in_code(self, offset: int) -> bool:
        """Whether `offset` is in a Markdown code block or span."""
        return bisect_right(self._code_edges, offset) % 2 == 1

    def before(self, offset: int, chars: int = 1) -> str:
        return self.text[max(0, offset - chars) : offset]

    @cached_property
    def _code_edges(self) -> list[int]:
        return [edge for match in _CODE.finditer(self.text) for edge in match.span()]
