"""Reading JSON whose shape nobody promised: a wrong type reads as an absent value."""

import json
from typing import Any

# Not strict: ryzenai-server leaves tabs unescaped inside strings.
DECODER = json.JSONDecoder(strict=False)


def decode(data: bytes | str) -> Any:
    """The JSON value, or None if there is none."""
    text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return well_formed(found) if isinstance(found, str) else ""


def number_at(value: Any, *keys: str) -> float | None:
    found = dig(value, *keys)
    usable = type(found) in (int, float) and abs(found) < 2**53  # NaN and infinity are not.
    return found if usable else None


def count_at(value: Any, *keys: str) -> int | None:
    found = number_at(value, *keys)
    return None if found is None else int(found)


def list_at(value: Any, *keys: str) -> list[Any]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def well_formed(text: str) -> str:
    """Joins surrogate pairs as a browser would; a lone surrogate becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
