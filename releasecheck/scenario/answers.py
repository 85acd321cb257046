"""Whether a reply holds what a scenario's `expect` asks for, on any route."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any

from releasecheck.checks.sentinel import holds_expected
from releasecheck.evidence.exchange import Exchange
from releasecheck.wire.loose_json import decode

_TEXT_KEYS = ("content", "text", "response")


def holds(exchange: Exchange) -> bool:
    expected = exchange.request.expected
    if expected is None:
        return False
    if exchange.request.kind == "chat" and holds_expected(exchange):
        return True
    return _folded(expected) in _folded(said_in(exchange))


def _folded(text: str) -> str:
    """An editor may have saved an accent as a character of its own."""
    return unicodedata.normalize("NFC", text).casefold()


def misses(exchange: Exchange) -> bool:
    return exchange.request.expected is not None and not holds(exchange)


def said_in(exchange: Exchange) -> str:
    """A chat's answer and its tool calls. Of any other reply the text that it carries, or else all of it."""
    if exchange.request.kind == "chat":
        calls = (f" {call.name} {_unescaped(call.arguments or '')}" for call in exchange.reply.tool_calls)
        return "".join((exchange.reply.answer, *calls)).strip()
    body = exchange.body.decode("utf-8", "replace")
    documents = [exchange.json or [decode(line.removeprefix("data:")) for line in body.split("\n")]]
    return "".join(_texts_in(documents)).strip() or _unescaped(body)


def _unescaped(text: str) -> str:
    document = decode(text)
    return text if document is None else json.dumps(document, ensure_ascii=False)


def _texts_in(values: list[Any]) -> Iterator[str]:
    waiting = values[::-1]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, dict):
            own = [value[key] for key in _TEXT_KEYS if isinstance(value.get(key), str)]
            yield from own[:1]
            waiting += [] if own else reversed(value.values())
