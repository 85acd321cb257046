"""Server-sent events, read so that nothing is dropped.

A compliant parser discards whatever is not a field, and an unfinished last event. That is where
backends put their errors, so this one returns those bytes too.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_BOM = b"\xef\xbb\xbf"
_PING = b": ping"
_IGNORED_FIELDS = (b":", b"id:", b"retry:")
_PLAIN_EVENT = re.compile(rb"data: ([^\n]*\})\n\n")


class Frame(NamedTuple):
    kind: Literal["data", "error", "stray", "ping-inside"]
    payload: bytes
    end: int


def frames(body: bytes) -> Iterator[Frame]:
    # Nearly every event is one plain line of JSON, and those need none of the care below.
    start = len(_BOM) if body.startswith(_BOM) else 0
    if b"\r" not in body:
        while plain := _PLAIN_EVENT.match(body, start):
            start = plain.end()
            yield Frame("data", plain[1], start - 1)
    yield from _any_frames(body, start)


def _any_frames(body: bytes, start: int) -> Iterator[Frame]:
    kind: Literal["data", "error", "stray"] = "data"
    parts: list[bytes] = []
    parts_end = 0
    error_event = False
    for line, end, mended in _lines(body, start):
        if mended:
            yield Frame("ping-inside", b"", end)
        line_kind: Literal["data", "error", "stray"] | None
        if line.startswith(b"data:"):
            line_kind, line = "error" if error_event else "data", line[5:].removeprefix(b" ")
        elif not line.strip():
            line_kind, error_event = None, False
        elif line.startswith(b"event:"):
            error_event = line[6:].strip() == b"error"
            continue
        elif line.startswith(_IGNORED_FIELDS):
            continue
        elif line.startswith(b"error:"):
            line_kind, line = "error", line[6:].strip()
        else:
            line_kind = "stray"
        if parts and line_kind != kind:
            yield Frame(kind, b"\n".join(parts), parts_end)
            parts = []
        if line_kind:
            kind, parts_end = line_kind, end
            parts.append(line)
    if parts:
        yield Frame(kind, b"\n".join(parts), parts_end)


def _lines(body: bytes, end: int) -> Iterator[tuple[bytes, int, bool]]:
    """Each line, where it ends, and whether it had to be joined around a ping.

    Lemonade writes its keep-alive wherever the backend paused, even inside a character.
    """
    held = b""
    ping_ending = False
    for raw in body[end:].splitlines(keepends=True):
        end += len(raw)
        line = raw.rstrip(b"\r\n")
        if ping_ending and not line:
            ping_ending = False
        elif line.endswith(_PING) and (held or not line.startswith(b":")):
            held += line.removesuffix(_PING)
            ping_ending = True
        else:
            yield held + line, end, bool(held)
            held, ping_ending = b"", False
    if held:
        yield held, end, False
