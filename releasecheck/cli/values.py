"""Checks on option values that a type alone does not make."""

import os
import re

from releasecheck.errors import UsageError

KEY_VARIABLE = "LEMONADE_API_KEY"
_LONGEST_S = 30 * 86400
_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?) ?(min|[smhd])"


def seconds(flag: str, value: float, *, zero_ok: bool = True) -> float:
    if not (0 <= value <= _LONGEST_S and (value or zero_ok)):  # Written so that NaN fails too.
        least = "0" if zero_ok else "more than 0"
        raise UsageError(f"{flag} takes {least} to {_LONGEST_S} seconds, not {value:g}")
    return value


def soak(text: str) -> tuple[int, float]:
    """(requests, seconds): a count, or a time such as 90s, 30m or 1h30m."""
    text = text.strip().lower()
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text):
        return int(text), 0.0
    if not re.fullmatch(rf"(?:{_SPAN} ?)+", text):
        raise UsageError(f"--soak takes a number of requests or a time such as 30m or 1h, not {text!r}")
    total = sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_SPAN, text))
    return 0, seconds("--soak", total, zero_ok=False)


def text(flag: str, value: str | None) -> str | None:
    """An empty value is usually a shell variable that was not set, and must not mean "the default"."""
    if value is not None and not value.strip():
        raise UsageError(f"{flag} is empty")
    if value is not None and re.search(r"[\ud800-\udfff]", value):
        raise UsageError(f"{flag} is not valid UTF-8")
    return value


def api_key() -> str | None:
    # A key read from a file often brings its line ending along.
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} holds a character that an HTTP header cannot carry")
    return key or None
