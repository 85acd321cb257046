"""Bodies cut down to what a person can read. Each cut says how much it left out."""

import json
import re
from typing import Any

from releasecheck.text.wording import counted
from releasecheck.wire.loose_json import decode

_FIRST_NUMBERS, _MOST_NUMBERS = 4, 12
_DEEPEST = 12
# A shorter cut would save less than its own notice takes.
_LEAST_CUT = 60
_SNIFFED_BYTES = 4096
# A picture or a sound in a data: URL, or a vector that was asked for in base64.
_BASE64 = re.compile(r"(?P<start>data:[\w/+.;=-]{0,80},)?(?P<data>[A-Za-z0-9+/]{200,}={0,2})")


def both_ends(text: str, limit: int) -> str:
    """A prompt's question stands at its end, and that is where a reply goes wrong most often."""
    if len(text) <= limit + _LEAST_CUT:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} more characters]\n{text[-half:]}"


def readable_json(value: Any) -> str:
    return json.dumps(_abridged(value, _DEEPEST), ensure_ascii=False)


def readable_body(body: bytes, content_type: str) -> str:
    if b"\0" in body[:_SNIFFED_BYTES] and content_type.startswith(("audio/", "image/", "application/octet")):
        return f"[{counted(len(body), 'byte')} of {content_type}, starting with {body[:12]!r}]"
    text = body.decode("utf-8", "backslashreplace")
    document = decode(text)
    # The bytes stay as they came unless there is something to cut, as their very form may be the fault.
    if isinstance(document, dict | list) and _abridged(document, _DEEPEST) != document:
        return readable_json(document)
    return text


def _abridged(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return _without_base64(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        return "[... nested deeper]"
    if isinstance(value, dict):
        return {key: _abridged(item, depth - 1) for key, item in value.items()}
    if len(value) > _MOST_NUMBERS and all(item is None or isinstance(item, int | float) for item in value):
        return [*value[:_FIRST_NUMBERS], f"[... {len(value) - _FIRST_NUMBERS:,} more values]"]
    return [_abridged(item, depth - 1) for item in value]


def _without_base64(text: str) -> str:
    found = _BASE64.fullmatch(text)
    if found is None:
        return text
    return f"{found['start'] or ''}{found['data'][:16]}[... {len(found['data']) - 16:,} more characters]"
