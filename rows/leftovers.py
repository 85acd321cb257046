"""Finds the rest of an abandoned thought in a later reply. A part of the disconnect row."""

from collections.abc import Sequence

from releasecheck.api import Exchange

from .thoughts import split_of

_OPENING_CHARACTERS, _LEAST_CHARACTERS = 24, 6


def leftover_in(
    after: Exchange, control: Exchange, in_full: Exchange, abandoned: Sequence[Exchange]
) -> str | None:
    """`in_full` is the abandoned request, left to go on. It shows what was to come, if thoughts repeat."""
    thought = split_of(in_full).thought.strip()
    # The later ones may have been given leftovers themselves.
    if not (abandoned and thought.startswith(split_of(abandoned[0]).thought.strip()[: len(thought)])):
        return None
    was, now = split_of(control), split_of(after)
    for usual, text in ((was.thought, now.thought), (was.answer, now.answer)):
        # What stands before the reply's usual opening.
        extra = text[: max(0, text.find(usual.strip()[:_OPENING_CHARACTERS]))].strip()
        if len(extra) >= _LEAST_CHARACTERS and extra[:_OPENING_CHARACTERS] in thought[1:]:
            return extra
    return None
