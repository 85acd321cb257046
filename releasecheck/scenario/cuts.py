"""The ways in which requests are made smaller. Each leaves them such that a healthy server still answers."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from releasecheck.scenario.steps import MODEL_KEYS, Step
from releasecheck.wire.loose_json import list_at, text_at

Steps = tuple[Step, ...]

LISTS = ("messages", "input", "documents", "tools")
_TEXT_KEYS = ("content", "text", "input", "documents", "query", "prompt")
# Without these a healthy model would answer at random, at any length, or only think.
_NEEDED = re.compile(
    "|".join((*MODEL_KEYS, *_TEXT_KEYS, "messages|stream|temperature|max_.*|.*(think|reasoning|template).*"))
)
# Close to a token: a word, or any other character by itself.
_PIECE = re.compile(r"\s*(?:[A-Za-z0-9]+|\S)|\s+")


def only(steps: Steps, kept: Sequence[int]) -> Steps:
    """By their indexes. A request whose companions are all gone overlaps no other in their place."""
    found: list[Step] = []
    for before, index in pairwise([-1, *kept]):
        is_joined = before >= 0 and all(step.overlap for step in steps[before + 1 : index + 1])
        step = steps[index]
        found.append(replace(step, overlap=False, pause_s=0.0) if step.overlap and not is_joined else step)
    return tuple(found)


def span_around(steps: Steps, index: int) -> tuple[int, int]:
    """The first and the last of the requests that are sent together with this one."""
    first = last = index
    while first and steps[first].overlap:
        first -= 1
    while last + 1 < len(steps) and steps[last + 1].overlap:
        last += 1
    return first, last


def barest(step: Step) -> Step:
    """With one word of its last message, and no field that it can spare."""
    if not step.is_chat:
        return step
    last = list_at(step.fields, "messages")[-1:]
    step = without(step, set(spare_fields(step)))
    if is_a_conversation(last):
        step = replace(step, body=step.fields | {"messages": last})
    return replace(step, body=_each_text(step.body, lambda text: "".join(pieces_of(text.strip())[:1])))


def with_step(steps: Steps, index: int, **changes: Any) -> Steps:
    return (*steps[:index], replace(steps[index], **changes), *steps[index + 1 :])


def spare_fields(step: Step) -> list[str]:
    return [name for name in step.fields if not _NEEDED.fullmatch(name)]


def without(step: Step, names: set[str]) -> Step:
    return replace(step, body={name: value for name, value in step.fields.items() if name not in names})


def is_a_conversation(messages: Sequence[Any]) -> bool:
    """Many chat templates raise an error for anything else."""
    turns = [message for message in messages if text_at(message, "role") not in ("system", "developer")]
    roles = [text_at(message, "role") for message in turns]
    if roles[:1] != ["user"] or roles[-1] == "assistant":
        return False
    for first, second in pairwise(turns):
        role, following = text_at(first, "role"), text_at(second, "role")
        if list_at(first, "tool_calls") and following != "tool":
            return False
        if following == "tool" and not (role == "tool" or list_at(first, "tool_calls")):
            return False
        if role == following != "tool":
            return False
    return True


def texts_in(step: Step) -> list[str]:
    found: list[str] = []

    def keep(text: str) -> str:
        found.append(text)
        return text

    _each_text(step.fields, keep)
    return found


def with_text(step: Step, old: str, new: str) -> Step:
    """The answer that is expected changes too, if it is a copy of that text."""
    if not isinstance(step.body, dict):
        return step
    body = _each_text(step.body, lambda text: new if text == old else text)
    return replace(step, body=body, expect=new if step.expect == old else step.expect)


def _each_text(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _each_text(part, change, name) for name, part in value.items()}
    if isinstance(value, list):
        return [_each_text(part, change, key) for part in value]
    return change(value) if isinstance(value, str) and key in _TEXT_KEYS else value


def pieces_of(text: str) -> list[str]:
    return _PIECE.findall(text)


def in_halves(count: int) -> Iterator[int]:
    """The sizes of the runs that are left out in turn: half of them, a quarter, and so on down to one."""
    while count > 1:
        count = (count + 1) // 2
        yield count


def size_of(steps: Sequence[Step]) -> int:
    """In characters of their bodies."""
    return sum(len(json.dumps(step.body, ensure_ascii=False)) for step in steps)
