"""What a run has learnt of how a model thinks, and where a reply keeps its thought."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from releasecheck.wire import Reply

Form = Literal["field", "tags", "closing tag", "channels"]
FORMS: dict[Form, str] = {
    "field": "in the reasoning field",
    "tags": "between <think> tags",
    "closing tag": "before a </think> with no opening tag",
    "channels": "in an analysis channel",
}
LEARNING = "does the model think"
"""How the labels begin of the requests that find this out. They belong to no row's own steps."""
LEAST_ROOM = 2048
"""Tokens. A thought that fills so many has had its chance."""

# gpt-oss's channels, with their special tokens or with those taken out.
_ANALYSIS = re.compile(
    r"\s*(?:<\|channel\|>analysis|analysis(?=[A-Z]))(.*?)(?:<\|end\|>|assistantfinal|\Z)", re.DOTALL
)


@dataclass(frozen=True, kw_only=True)
class Thinking:
    form: Form
    """In a stream, where the server tells best."""
    has_switch: bool = False
    """It thinks only when it is not told not to."""
    longest: int = 0
    """The tokens of the longest thought that it has finished so far."""


class Thought(NamedTuple):
    form: Form
    text: str
    tokens: int
    """Its share of the reply's tokens, by its share of the characters."""


def thought_in(reply: Reply) -> Thought | None:
    """None if the reply shows no thought, or only an empty pair of tags."""
    form, text = _form_and_text(reply)
    if not text.strip():
        return None
    arguments = "".join(call.arguments or "" for call in reply.tool_calls)
    characters = len(reply.reasoning + reply.content + arguments)
    generated = reply.generated_tokens or characters // 4
    return Thought(form, text, generated * len(text) // characters)


def _form_and_text(reply: Reply) -> tuple[Form, str]:
    if reply.reasoning.strip():
        return "field", reply.reasoning
    if channel := _ANALYSIS.match(reply.content):
        return "channels", channel[1]
    before, closed, _ = reply.content.partition("</think>")
    if before.lstrip().startswith("<think>"):
        return "tags", before.lstrip().removeprefix("<think>")
    return "closing tag", before if closed else ""
