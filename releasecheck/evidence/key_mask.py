"""Keeps the API key out of the record, and so out of every output, even where a server echoes it.

The mask is as long as what it hides, so arrival offsets stay true. It hides whole escapes, so JSON stays valid.
"""

import html
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin

from releasecheck.evidence.entries import Entry
from releasecheck.evidence.exchange import Exchange
from releasecheck.wire.loose_json import decode

AnyEntry = TypeVar("AnyEntry", bound=Entry)
Span = tuple[int, int]

# These fields tie entries together or steer the run. We or the user chose them, and no server did.
_OUR_FIELDS = {
    "name",
    "row",
    "label",
    "cause",
    "model",
    "id",
    "url",
    "origin",
    "options",
    "files",
    "workload",
}
# A weak key also stands in healthy replies by chance, so it is masked only in errors and logs.
_ERROR_FIELDS = {"text", "lines", "location", "ending_detail", "broke", "trouble"}
_SHORTEST_DISTINCT = 6
_NUMBER = re.compile(r"[-\d.]+")
PROTOCOL_WORDS = """lemonade llamacpp llama.cpp fastflowlm ollama library reasoning_content assistant system
    messages choices finish_reason length all_models_loaded model_name downloaded recipe device version success
    object stream_options max_tokens prompt_tokens completion_tokens tool_calls function arguments unknown"""

_ESCAPE = re.compile(
    r"\\u(?P<json>[0-9a-fA-F]{4})|\\x(?P<byte>[0-9a-fA-F]{2})|%(?P<url>[0-9a-fA-F]{2})"
    r"|(?P<html>&#?\w{2,16};)|\\(?P<quoted>[/\"'])|(?P<backslashes>(?:\\\\)++)"
    r"|: ping\n\n(?P<after_ping>.)",  # Lemonade writes its keep-alive wherever the backend paused.
    re.DOTALL,
)
_DEEPEST_ESCAPING = 5
_OPEN_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{0,3})?\Z")
_LONGEST_ESCAPE = 12
# So many characters of a cut key are no coincidence, even if they read as a word.
_TELLING_PART = 12
_WORDS_OR_NUMBER = re.compile(r"[A-Za-z ]+|[-\d.]+")

_STRING_VALUE = r'"(%s)"\s*+:\s*+"((?:[^"\\]++|\\.)*+)'
_ERROR_TEXT = re.compile(_STRING_VALUE % "message|error|detail")
_CHUNK_TEXT = re.compile(_STRING_VALUE % "content|reasoning_content|reasoning|arguments|token|text")


class KeyMask:
    def __init__(self, key: str | None) -> None:
        # At the key's ends, these could not be told from the JSON around it.
        self._key = (key or "").strip('"\\')
        self._is_weak = (
            len(self._key) < _SHORTEST_DISTINCT
            or _NUMBER.fullmatch(self._key) is not None
            or self._key in PROTOCOL_WORDS
        )
        # A key can itself hold what reads as an escape, and is then changed along with the text around it.
        self._forms = {_without_plus(layer) for layer in _layers(self._key)}
        # Undoing escapes can swallow the key's own backslashes, so any number of them will do.
        patterns = (r"\\*+".join(map(re.escape, form.split("\\"))) for form in self._forms)
        self._anywhere = self._in_errors = "|".join(patterns)
        if self._is_weak:
            # It must stand alone: the 0000 of a PCI address is no key.
            word = rf"(?:{self._anywhere})(?!\w|[.:]\w)"
            self._anywhere = rf"(?:(?<=Bearer )|(?<=API_KEY=)){word}"
            self._in_errors = rf"(?:(?<!\w)(?<!\d[.:])|(?<=\\[nt])){word}"

    @classmethod
    def of_pattern(cls, pattern: str) -> Self:
        """Masks what a pattern matches in the same way: under escapes, and across the chunks of a stream."""
        mask = cls(None)
        mask._key = mask._anywhere = mask._in_errors = pattern
        mask._is_weak, mask._forms = False, set()
        return mask

    def in_entry(self, entry: AnyEntry) -> AnyEntry:
        """The entry with every text in it masked. What holds no key is returned as it is, not copied."""
        return cast(AnyEntry, self._in_value(entry, is_error=False)) if self._key else entry

    def in_text(self, text: str, *, is_error: bool = True) -> str:
        return _starred(text, self._find(text, is_error)) if self._key else text

    def _in_value(self, value: Any, is_error: bool) -> Any:
        masked: Any
        if type(value) is str:
            masked = self.in_text(value, is_error=is_error)
        elif isinstance(value, bytes):
            masked = self.in_body(value, is_error)
        elif isinstance(value, dict):
            masked = {name: self._in_value(item, is_error) for name, item in value.items()}
        elif type(value) in (list, tuple):
            masked = type(value)(self._in_value(item, is_error) for item in value)
        elif is_dataclass(value):
            return self._in_fields(value)
        else:
            return value
        return value if masked == value else masked

    def _in_fields(self, value: Any) -> Any:
        changes = {}
        for name in _foreign_fields(value.__class__):
            is_error = name in _ERROR_FIELDS or (name == "body" and _is_error_page(value))
            old = getattr(value, name)
            new = self._in_value(old, is_error)
            if new is not old:
                changes[name] = new
        return replace(value, **changes) if changes else value

    def in_body(self, body: bytes, is_error: bool = False) -> bytes:
        if not self._key:
            return body
        text = body.decode("latin-1")  # One character for each byte.
        spans = self._find(text, is_error)
        if self._is_weak:
            for error in _ERROR_TEXT.finditer(text):
                spans += self._find_across(text, [error.span(2)], is_error=True)
        else:
            # A model says a key in several tokens, and each comes in a chunk of its own.
            parts_by_field = defaultdict(list)
            for part in _CHUNK_TEXT.finditer(text):
                parts_by_field[part[1]].append(part.span(2))
            for parts in parts_by_field.values():
                spans += self._find_across(text, parts, is_error=False)
        return _starred(text, spans).encode("latin-1")

    def _find_across(self, text: str, parts: list[Span], is_error: bool) -> list[Span]:
        """Where in `text` the key stands, if these parts of it are read as one."""
        spans = self._find("".join(text[start:end] for start, end in parts), is_error)
        if not spans:
            return []
        places = array("i", (place for start, end in parts for place in range(start, end)))
        return [(place, place + 1) for start, end in spans for place in places[start:end]]

    def _find(self, text: str, is_error: bool) -> list[Span]:
        """Looks under each layer of escapes, from the deepest, and carries what it finds back to the surface."""
        spans: list[Span] = []
        for layer in reversed(_layers(text)):
            if spans:
                places = _places_before_unescaping(layer)
                spans = [(places[start], places[end]) for start, end in spans]
            plain = _without_plus(layer)
            spans += (
                key.span() for key in re.finditer(self._in_errors if is_error else self._anywhere, plain)
            )
            if not self._is_weak:
                spans += self._find_cut(plain)
        return [(_start_of_escape(text, start), end) for start, end in set(spans)]

    def _find_cut(self, text: str) -> Iterator[Span]:
        """Long texts are cut before they get here, so a part of the key may be left at either end."""
        for key in self._forms:
            if head := _head_at_the_end(key, text):
                yield head
            beginning = text[: len(key) + _LONGEST_ESCAPE]
            if tail := _head_at_the_end(key[::-1], beginning[::-1]):
                yield len(beginning) - tail[1], len(beginning) - tail[0]


@cache
def _foreign_fields(kind: Any) -> list[str]:
    return [
        field.name for field in fields(kind) if field.name not in _OUR_FIELDS and not is_literal(field.type)
    ]


def is_literal(annotation: Any) -> bool:
    return get_origin(annotation) is Literal or any(map(is_literal, get_args(annotation)))


def _is_error_page(value: Any) -> bool:
    return isinstance(value, Exchange) and (value.status or 0) >= 300 and decode(value.body) is None


def _head_at_the_end(key: str, text: str) -> Span | None:
    """What is left of a cut key. Half an escape or an ellipsis may follow it."""
    shortest = min(_TELLING_PART, len(key) // 2 + 1)
    start = text.find(key[:shortest], max(0, len(text) - len(key) - _LONGEST_ESCAPE))
    if start < 0:
        return None
    head = text[start : start + len(key)]
    while not key.startswith(head):
        head = head[:-1]
    end = start + len(head)
    by_chance = len(head) < _TELLING_PART and _WORDS_OR_NUMBER.fullmatch(head)
    return None if by_chance or len(text) - end > _LONGEST_ESCAPE else (start, end)


def _layers(text: str) -> list[str]:
    """The text, and what it becomes each time its escapes are undone: JSON may hold HTML that holds a URL."""
    layers = [text]
    for _ in range(_DEEPEST_ESCAPING):
        plain = _ESCAPE.sub(_unescaped, layers[-1])
        if plain == layers[-1]:
            break
        layers.append(plain)
    return layers


def _unescaped(escape: re.Match[str]) -> str:
    kind = str(escape.lastgroup)
    if kind == "backslashes":
        return escape[kind][::2]
    if kind in ("json", "byte", "url"):
        return chr(int(escape[kind], 16))
    return html.unescape(escape[kind])


def _places_before_unescaping(text: str) -> "array[int]":
    """For each character of the next layer, and for its end, the place in this one."""
    places, copied = array("i"), 0
    for escape in _ESCAPE.finditer(text):
        start, end = escape.span()
        length = len(_unescaped(escape))
        places.extend(range(copied, start))
        places.extend(range(start, end, (end - start) // length)[:length])
        copied = end
    places.extend(range(copied, len(text) + 1))
    return places


def _without_plus(text: str) -> str:
    """In a URL's query, a plus and a space stand for each other."""
    return text.replace("+", " ")


def _start_of_escape(text: str, place: int) -> int:
    """A key can match from inside an escape, whose beginning must not be left behind."""
    escape = _OPEN_ESCAPE.search(text, max(0, place - _LONGEST_ESCAPE), place)
    return escape.start() if escape else place


def _starred(text: str, spans: Iterable[Span]) -> str:
    parts, copied = [], 0
    for start, end in sorted(spans):
        if end > copied:
            parts += [text[copied:start], "*" * (end - max(start, copied))]
            copied = end
    return "".join(parts) + text[copied:]
