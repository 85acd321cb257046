"""What a chat reply said, streamed or whole."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_INLINE_THOUGHT = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A(?:(?!<think>).)*?</think>", re.DOTALL)


class Piece(NamedTuple):
    """The text of one streamed chunk."""

    text: str
    thinking: bool
    end: int
    """Where the chunk ends in the body, which gives its arrival time."""


class Token(NamedTuple):
    """One entry of the reply's logprobs."""

    text: str
    raw: bytes | None
    id: int | None


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str | None
    """JSON text, as the protocol asks; None if the server sent some other type."""


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None
    context_tokens: int | None = None
    """The size of the context, which FastFlowLM tells only here."""


@dataclass(frozen=True)
class ServerError:
    message: str
    code: str = ""
    """The error's type and code strings, joined by spaces."""
    status: int | None = None
    """The HTTP status that the error names, which in a stream is not the reply's own."""
    framed: bool = True
    """False if it stood in a stream outside any event, where a client's SSE parser drops it."""


@dataclass(frozen=True)
class Reply:
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reasons: tuple[str, ...] = ()
    done: bool = False
    """Whether `[DONE]` came. Lemonade makes it up, so it proves nothing."""
    error: ServerError | None = None
    usage: Usage = field(default_factory=Usage)
    pieces: tuple[Piece, ...] = ()
    tokens: tuple[Token, ...] = ()
    flaws: tuple[str, ...] = ()
    """Breaches of the protocol that lose or corrupt text."""
    oddities: tuple[str, ...] = ()
    """Breaches that left the text whole."""
    logprobs: tuple[float, ...] = ()
    """Of those `tokens` that came with one."""

    @property
    def finish_reason(self) -> str | None:
        return self.finish_reasons[-1] if self.finish_reasons else None

    @property
    def answer(self) -> str:
        """The content without an inline `<think>` block, finished or not, and without outer whitespace."""
        if "think>" not in self.content:
            return self.content.strip()
        return _INLINE_THOUGHT.sub("", self.content, count=1).strip()

    @property
    def silent(self) -> bool:
        return not (self.content.strip() or self.reasoning.strip() or self.tool_calls)

    @property
    def only_thought(self) -> bool:
        return not (self.silent or self.answer or self.tool_calls)

    @property
    def repeats_its_thought(self) -> bool:
        """Whether the content is the reasoning once more, but for a tag's length at its start."""
        shorter, longer = sorted((self.content.strip(), self.reasoning.strip()), key=len)
        return bool(shorter) and longer.endswith(shorter) and len(longer) - len(shorter) <= len("</think>")

    @property
    def generated_tokens(self) -> int | None:
        """The server's count, else the number of chunks; None for a whole reply without usage."""
        return self.usage.completion_tokens or len(self.pieces) or self.usage.completion_tokens
