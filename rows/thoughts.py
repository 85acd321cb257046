"""Where a reply keeps its thought, and whether the thought ended properly."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from releasecheck.api import Board, Exchange, Tokens, find_garbage, quote

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
_LAST_WORD = re.compile(r"[^\W_]{1,40}\Z")
# Thoughts all begin alike, by restating the question. This goes well past that.
_START_TOKENS = 64


@dataclass(frozen=True)
class Split:
    place: Literal["field", "inline", "none"]
    """In the reasoning field, between think tags in the content, or nowhere."""
    thought: str
    answer: str
    finished: bool
    """Whether the reply got past its thought."""


def split_thought(reasoning: str, content: str) -> Split:
    if reasoning.strip():
        return Split("field", reasoning, content.strip(), bool(content.strip()))
    thought, closed, answer = content.partition(THINK_CLOSE)
    if not closed and not content.lstrip().startswith(THINK_OPEN):
        return Split("none", "", content.strip(), True)
    thought = thought.lstrip().removeprefix(THINK_OPEN)
    return Split("inline", thought, answer.strip(), bool(closed))


def split_of(exchange: Exchange) -> Split:
    return split_thought(exchange.reply.reasoning, exchange.reply.content)


def thinks(exchange: Exchange) -> bool:
    return bool(split_of(exchange).thought.strip())


def any_text(board: Board, tokens: int) -> dict[str, Any]:
    """The cap of a request that needs no answer. A model that must think is stopped early in its thought."""
    if board.thinking:
        return {"max_tokens": max(tokens, _START_TOKENS), "room": False}
    return {"max_tokens": tokens}


def markup_left(reasoning: str, content: str, *, cut: bool) -> str | None:
    """The template markup that a reply's parser should have taken out. One inline thought is legal."""
    if reasoning.partition(THINK_CLOSE)[2].strip() and not content.strip():
        return f"the answer is left in the reasoning, after {quote(THINK_CLOSE)}"
    for finding in find_garbage(content, cut=cut):
        if finding.kind == "markup":
            return f"the content holds {finding.message}"
    # Beside a reasoning field, no inline thought is legal. gpt-oss leaves its channels' names without tags.
    tags = (THINK_OPEN, THINK_CLOSE) if reasoning.strip() else ()
    for tag in (*tags, "assistantfinal"):
        if tag in content:
            return f"the content holds the template markup {quote(tag)}"
    return None


def closed_mid_word(thought: Tokens, answer: str) -> str | None:
    """The fragment at which a finished thought breaks off, if its last token leaves a word open.

    Servers trim the newline before `</think>`, so a thought may well end on a number or on its own answer.
    """
    if not thought.ends_mid_word:
        return None
    match = _LAST_WORD.search("".join(thought.texts[-40:]))
    if match is None or match[0].isdigit():
        return None
    answer_words = re.findall(r"\w+", answer.lower())
    return None if match[0].lower() in answer_words[-1:] else match[0]
