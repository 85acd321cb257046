"""Small helpers for the messages that people read."""

from collections.abc import Sequence


def quote(text: str, limit: int = 60) -> str:
    """The start of a server's text in quotes, with whatever a terminal would obey escaped."""
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, items[:most]))
    if len(items) > most:
        return f"{shown} and {len(items) - most} more"
    return shown
