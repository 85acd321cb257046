"""Where a reply keeps its thought, and whether the thought ended properly."""

import re
from dataclasses import dataclass
from typing import Literal

from releasecheck.text.loops import Tokens
from releasecheck.text.markup import THINK_CLOSE, THINK_OPEN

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
