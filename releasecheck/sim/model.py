"""A toy language model. It knows a few facts, counts, copies when shown how, and recalls what it was told."""

import json
import re
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

Message = Mapping[str, Any]

_TOKEN = re.compile(r" ?[A-Za-z]+| ?[0-9]{1,3}| ?[^\sA-Za-z0-9]|\s")
_TEMPLATE_TOKENS = 4
_FACTS = {
    "capital of france": "Paris",
    "capital of japan": "Tokyo",
    "capital of italy": "Rome",
    "opposite of hot": "cold",
}
_STORY_PARTS = (
    ("The captain", "Her mechanic", "The dog", "An old sailor", "The cook", "A tired passenger"),
    ("watched", "followed", "remembered", "pointed at", "asked about", "walked toward"),
    ("the dark water", "a distant light", "the rattling engine", "the wet deck", "a folded map"),
    ('and said "hold on".', "until dawn.", "without a word.\n", "as the wind rose.", "and smiled.\n"),
)


def tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text)


def text_of(message: Message) -> str:
    content = message.get("content")
    return content if isinstance(content, str) else ""


def prompt_tokens(messages: Sequence[Message]) -> int:
    return sum(_TEMPLATE_TOKENS + len(tokenize(text_of(message))) for message in messages) + _TEMPLATE_TOKENS


def answer(messages: Sequence[Message]) -> str:
    said = [text_of(message) for message in messages]
    last = said[-1]
    if messages[-1].get("role") == "tool":
        return f"The tool says: {last}"
    if len(said) >= 3 and said[-2] and said[-3].endswith(said[-2]):
        return last
    question = last.strip().rpartition("\n")[2].lower()
    if count := re.search(r"count from (\d{1,4}) to (\d{1,4})", question):
        return ", ".join(map(str, range(int(count[1]), int(count[2]) + 1)))
    if fact := next((fact for fact in _FACTS if fact in question), None):
        return f"It is {_FACTS[fact]}."
    if terms := re.search(r"(\d{1,9}) ?\+ ?(\d{1,9})", question):
        return str(int(terms[1]) + int(terms[2]))
    if asked := re.search(r"what (?:is|was) (?:the|my) ([a-z ]+)\?", question):
        told = re.findall(rf"{asked[1]} is ([\w-]+)", "\n".join(said), re.IGNORECASE)
        return f"The {asked[1]} is {told[-1]}." if told else "I was not told that."
    if "story" in last.lower():
        random = Random(last)
        return " ".join(random.choice(part) for _ in range(120) for part in _STORY_PARTS)
    return "Hello, how can I help you today?"


def tool_arguments(messages: Sequence[Message], function: Mapping[str, Any]) -> str:
    """Whatever follows the colon in the user's message goes into each parameter."""
    value = text_of(messages[-1]).rpartition(": ")[2]
    return json.dumps(
        dict.fromkeys(function.get("parameters", {}).get("properties", ()), value), ensure_ascii=False
    )


def value_for(schema: Mapping[str, Any]) -> Any:
    if choices := schema.get("enum"):
        return choices[0]
    if schema.get("type") == "object":
        return {name: value_for(part) for name, part in schema.get("properties", {}).items()}
    return schema.get(
        "const", {"boolean": False, "integer": 1, "array": []}.get(schema.get("type", ""), "text")
    )


def word_salad(seed: object, words: int = 400) -> str:
    random = Random(str(seed))
    syllables = ("ta", "PT", "ma", "ol", "ver", "ing", "A", "sub", "ex", "the", "ro", "ment")
    made = ("".join(random.sample(syllables, random.randint(1, 3))) for _ in range(words))
    return " ".join(word + random.choice(("", "", "", ",", ".")) for word in made)
