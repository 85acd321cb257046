"""Server-sent events, read so that nothing is dropped.

A compliant parser discards whatever is not a field, and an unfinished last event. That is where
backends put their errors, so this one returns those bytes too.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

_Kind = Literal["data", "error", "aside", "unknown-field", "stray", "ping-inside"]
"""An `aside` is no part of the reply: a comment, or an event such as `ping` that is meant for another listener."""

_BOM = b"\xef\xbb\xbf"
_PLAIN_EVENT = re.compile(rb"data: ([^\n]*\})\n\n")
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_BLANK_LINES = re.compile(rb"[\r\n]+")
# The standard's fields, and the `error` of old llama.cpp servers.
_FIELD = re.compile(rb"(data|event|id|retry|error(?=:))(?:: ?|\Z)(.*)")
_UNKNOWN_FIELD = re.compile(rb"[a-z][a-z_-]*:[^{}]*")

_ERROR_NAME = re.compile(rb"error", re.IGNORECASE)
_KEEP_ALIVE_NAME = re.compile(rb"ping|keep.?alive|heartbeat", re.IGNORECASE)
_PART_OF_A_REPLY = re.compile(rb'"choices"|"usage"|\[DONE\]')

_PING = b": ping"
# Some lines end as Lemonade's ping does, and are whole: `event: ping`, or `data: ping`.
_HOLDS_NO_JSON = re.compile(rb":|(?:event|id|retry):|data: ?[^{\[: ]")
_PING_BEFORE_THE_COLON = re.compile(rb"data(?:: ping\n\n)+: [{\[]")


class Frame(NamedTuple):
    kind: _Kind
    payload: bytes
    end: int


class _Line(NamedTuple):
    text: bytes
    end: int
    mended: bool
    """It had to be joined around a ping."""


def frames(body: bytes) -> Iterator[Frame]:
    position = len(_BOM) if body.startswith(_BOM) else 0
    has_plain_line_ends = b"\r" not in body
    while position < len(body):
        # Nearly every event is one plain line of JSON, and those need none of the care below.
        if has_plain_line_ends and (plain := _PLAIN_EVENT.match(body, position)):
            position = plain.end()
            yield Frame("data", plain[1], position - 1)
            continue
        if blank := _BLANK_LINES.match(body, position):
            position = blank.end()
            continue
        lines = []
        while (line := _line_at(body, position)).text.strip():
            lines.append(line)
            position = line.end
        position = line.end
        yield from _frames_of_event(lines)


def ends_in_a_ping(body: bytes) -> bool:
    last_kind = None
    for frame in frames(body):
        last_kind = frame.kind
    return last_kind in ("aside", "ping-inside")


def _line_at(body: bytes, position: int) -> _Line:
    """Lemonade writes its keep-alive wherever the backend paused, even inside a character."""
    parts: list[bytes] = []
    while line := _LINE.match(body, position):
        position = line.end()
        if not line[1].endswith(_PING) or (not parts and _cannot_be_split(body, line.start())):
            parts.append(line[1])
            break
        parts.append(line[1].removesuffix(_PING))
        if body.startswith(b"\n", position):
            position += 1  # This blank line is the ping's own.
    return _Line(b"".join(parts), position, mended=len(parts) > 1)


def _cannot_be_split(body: bytes, line_start: int) -> bool:
    return bool(_HOLDS_NO_JSON.match(body, line_start)) and not _PING_BEFORE_THE_COLON.match(body, line_start)


def _frames_of_event(lines: list[_Line]) -> Iterator[Frame]:
    """Its fields may come in any order, so the name is known only at the end."""
    name, pieces = b"", []
    for line in lines:
        if line.mended:
            yield Frame("ping-inside", b"", line.end)
        field = _FIELD.fullmatch(line.text)
        if field is None:
            if not line.text.startswith(b":"):
                kind: _Kind = "unknown-field" if _UNKNOWN_FIELD.fullmatch(line.text) else "stray"
                pieces.append(Frame(kind, line.text, line.end))
        elif field[1] == b"event":
            name = field[2].strip()
        elif field[1] == b"data":
            pieces.append(Frame("data", field[2], line.end))
        elif field[1] == b"error":
            pieces.append(Frame("error", field[2], line.end))
    if lines and not pieces:
        yield Frame("error" if _ERROR_NAME.search(name) else "aside", b"", lines[-1].end)
    for kind, group in groupby(pieces, key=lambda piece: piece.kind):
        alike = list(group)
        payload = b"\n".join(piece.payload for piece in alike)
        yield Frame(_kind_of_data(name, payload) if kind == "data" else kind, payload, alike[-1].end)


def _kind_of_data(event_name: bytes, data: bytes) -> _Kind:
    if _ERROR_NAME.search(event_name):
        return "error"
    if event_name in (b"", b"message") or b'"error"' in data:
        return "data"
    if _KEEP_ALIVE_NAME.fullmatch(event_name):
        return "aside"
    # Some servers name their chunks, and OpenAI's clients read those like any other.
    return "data" if _PART_OF_A_REPLY.search(data) else "aside"
