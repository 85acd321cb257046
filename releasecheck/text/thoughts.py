"""Where a reply keeps its thought, and whether the thought ended properly."""

import re
from dataclasses import dataclass
from typing import Literal

from releasecheck.text.loops import Tokens
from releasecheck.text.markup import THINK_CLOSE, THINK_OPEN, template_markup
from releasecheck.text.sample import Sample, quote

_LAST_WORD = re.compile(r"[^\W_]{1,40}\Z")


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


def markup_left(reasoning: str, content: str, *, cut: bool) -> str | None:
    """The template markup that a reply's parser should have taken out. One inline thought is legal."""
    if reasoning.partition(THINK_CLOSE)[2].strip() and not content.strip():
        return f"the answer is left in the reasoning, after {quote(THINK_CLOSE)}"
    stray = next(template_markup(Sample(content, sent="", cut=cut, thinking=False)), None)
    if stray:
        return f"the content holds {stray.message}"
    # Beside a reasoning field, no inline thought is legal. gpt-oss leaves its channels' names without tags.
    tags = (THINK_OPEN, THINK_CLOSE) if reasoning.strip() else ()
    tag = next((tag for tag in (*tags, "assistantfinal") if tag in content), None)
    return tag and f"the content holds the template markup {quote(tag)}"


def closed_mid_word(thought: Tokens, answer: str) -> str | None:
    """The fragment at which a finished thought breaks off, if its last token leaves a word open.

    Servers trim the newline before `</think>`, so a thought may well end on a number or on its own answer.
    """
    if not thought.ids or not thought.masks.is_mid_word(thought.ids[-1]):
        return None
    match = _LAST_WORD.search("".join(thought.texts[-40:]))
    if match is None or match[0].isdigit() or match[0].lower() in re.findall(r"\w+", answer.lower())[-1:]:
        return None
    return match[0]
