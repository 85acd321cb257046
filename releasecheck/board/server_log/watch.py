"""Cuts the server's log into one bounded part for each request."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from releasecheck.evidence.server_log import Meaning, ServerLog

_LONGEST_LINE = 400
_MOST_TELLING_LINES = 12
_MOST_ALARMS = 5
_LINES_BEFORE = 10
"""So many are kept before a fault's line, and at the end."""
_ALARMING = re.compile(r"error|fail|assert|abort|fatal|panic|exception|segmentation|timed? ?out|killed", re.I)
"""Such a line decides nothing. It is kept for whoever reads the bug report."""


class Unreadable(Exception):
    """Its text says why."""


class News(NamedTuple):
    lines: Sequence[str]
    lost: str | None = None
    """Why lines before these are gone."""


class Source(Protocol):
    """Its readings raise Unreadable."""

    async def skip_to_end(self) -> None: ...

    async def read(self) -> News:
        """The lines since the last reading that worked."""

    def close(self) -> None: ...


class ServerLogWatch:
    def __init__(self, source: Source, meaning_of: Callable[[str], Meaning | None]) -> None:
        self._source, self._meaning_of = source, meaning_of
        self._begun = False
        self._never_read: str | None = None
        # Requests may run side by side.
        self._turn = asyncio.Lock()

    async def begin(self) -> None:
        """Lines from before the first call do not count. Without that mark no later line could be dated."""
        async with self._turn:
            if self._begun:
                return
            self._begun = True
            try:
                await self._source.skip_to_end()
            except Unreadable as problem:
                self._never_read = str(problem)

    async def take(self) -> ServerLog:
        if self._never_read:
            return ServerLog(unread=self._never_read)
        async with self._turn:
            try:
                news = await self._source.read()
            except Unreadable as problem:
                return ServerLog(unread=str(problem))
        lines = [line[:_LONGEST_LINE] for line in news.lines]
        kept = tuple(lines[place] for place in self._places_to_keep(lines))
        return ServerLog(lines=kept, left_out=len(lines) - len(kept), unread=news.lost)

    def close(self) -> None:
        self._source.close()

    def _places_to_keep(self, lines: Sequence[str]) -> list[int]:
        # Each kind has its own allowance, so that a flood of one cannot push out another.
        places_by_kind: dict[str, list[int]] = {}
        first_fault, alarms = None, []
        for place, line in enumerate(lines):
            if meaning := self._meaning_of(line):
                places_by_kind.setdefault(meaning.kind, []).append(place)
                if meaning.is_fault and first_fault is None:
                    first_fault = place
            elif _ALARMING.search(line):
                alarms.append(place)
        kept = {place for places in places_by_kind.values() for place in places[:_MOST_TELLING_LINES]}
        kept.update(alarms[:_MOST_ALARMS])
        for end in (first_fault or min(alarms, default=0), len(lines)):
            kept.update(range(max(0, end - _LINES_BEFORE), end))
        return sorted(kept)
