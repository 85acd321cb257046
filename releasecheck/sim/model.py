"""A toy language model. It knows a few facts, counts, copies when shown how, and recalls what it was told."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from releasecheck.sim import sentences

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

_OPENERS = ("Well,", "So,", "Right,", "Now,")
# How much likelier the toy model's first choice is than any other token.
_LEAD = 8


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
    # The previous turn showed how to copy.
    if len(said) >= 3 and said[-2] and said[-3].endswith(said[-2]):
        return last
    question = last.strip().rpartition("\n")[2].lower()
    if count := re.search(r"count from (\d{1,4}) to (\d{1,4})", question):
        return ", ".join(map(str, range(int(count[1]), int(count[2]) + 1)))
    for subject, fact in _FACTS.items():
        if subject in question:
            return f"It is {fact}."
    if terms := re.search(r"(\d{1,9}) ?\+ ?(\d{1,9})", question):
        return str(int(terms[1]) + int(terms[2]))
    if asked := re.search(r"what (?:is|was) (?:the|my) ([a-z ]+)\?", question):
        told = re.findall(rf"{asked[1]} is ([\w-]+)", "\n".join(said), re.IGNORECASE)
        return f"The {asked[1]} is {told[-1]}." if told else "I was not told that."
    if "story" in last.lower():
        random = Random(last)
        return " ".join(random.choice(part) for _ in range(120) for part in _STORY_PARTS)
    if sentences.asks_for_one(last):
        return sentences.sentence(last)
    return "Hello, how can I help you today?"


def thought_before(answer: str, *, at_length: bool) -> str:
    if not at_length:
        return "That is a small question, so I will keep the answer short."
    musing = "Let me read the question once more, in case it holds a trap or asks for something else."
    return f"Okay, I could begin with: {answer[:80]} {musing} No, it seems plain enough, so I will say just that."


def sample(text: str, settings: Mapping[str, Any], seed: int) -> list[str]:
    """The tokens of `text` as these settings bend it. Penalties cover the last 64, and hold for a greedy reply too."""
    if settings.get("temperature", 0) > 0 and settings.get("top_k") != 1:
        text = f"{Random(seed).choice(_OPENERS)} {text}"
    for_each_use = settings.get("frequency_penalty", 0)
    for_any_use = settings.get("presence_penalty", 0) + 20 * (settings.get("repetition_penalty", 1) - 1)
    if not (for_each_use or for_any_use):
        return tokenize(text)
    tokens: list[str] = []
    for token in tokenize(text):
        uses = Counter(tokens[-64:])[token]
        if not uses or uses * for_each_use + for_any_use < _LEAD:
            tokens.append(token)
    return tokens


def tool_arguments(messages: Sequence[Message], function: Mapping[str, Any]) -> str:
    """Whatever follows the colon in the user's message goes into each parameter that takes text."""
    value = text_of(messages[-1]).rpartition(": ")[2]
    parameters = function.get("parameters", {}).get("properties", {})
    others = {
        name: value_for(schema) for name, schema in parameters.items() if schema.get("type") != "string"
    }
    texts = {name: value for name in parameters if name not in others}
    return json.dumps(others | texts, ensure_ascii=False)


def value_for(schema: Mapping[str, Any]) -> Any:
    if choices := schema.get("enum"):
        return choices[0]
    if schema.get("type") == "object":
        return {name: value_for(part) for name, part in schema.get("properties", {}).items()}
    plainest = {"boolean": False, "integer": 1, "array": []}.get(schema.get("type", ""), "text")
    return schema.get("const", plainest)


def word_salad(seed: object, words: int = 400) -> str:
    random = Random(str(seed))
    syllables = ("ta", "PT", "ma", "ol", "ver", "ing", "A", "sub", "ex", "the", "ro", "ment")
    made_up = ("".join(random.sample(syllables, random.randint(1, 3))) for _ in range(words))
    return " ".join(word + random.choice(("", "", "", ",", ".")) for word in made_up)
