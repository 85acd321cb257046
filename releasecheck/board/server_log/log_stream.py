"""Lemonade's log stream as a source.

Each reading is a short connection of its own. The snapshot that opens it holds all that was logged until then,
whereas lines pushed over an open connection may lag behind the request that caused them.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import aclosing
from typing import NamedTuple

from releasecheck.board.server_log.watch import News, Unreadable
from releasecheck.wire.loose_json import count_at, decode, list_at, text_at

_TIMEOUT_S = 5
_MOST_TIMEOUTS = 2


class _Entry(NamedTuple):
    seq: int
    line: str


class LogStream:
    def __init__(self, urls: Sequence[str], key: str | None) -> None:
        """It settles on the first URL that answers."""
        self._urls, self._key = urls, key
        self._url = urls[0]
        self._last: _Entry | None = None
        self._timeouts = 0

    async def skip_to_end(self) -> None:
        problems = []
        for url in self._urls:
            self._url = url
            try:
                await self.read()
                return
            except Unreadable as problem:
                problems.append(str(problem))
        raise Unreadable("; ".join(problems))

    async def read(self) -> News:
        last, lost = self._last, None
        # The last line is asked for again. If it is not there, the log has not simply grown.
        entries = await self._snapshot(max(last.seq - 1, 0) if last else None)
        if last in entries:
            entries = entries[entries.index(last) + 1 :]
        elif last and entries and entries[0].seq > last.seq:
            if missed := entries[0].seq - last.seq - 1:
                lost = f"{missed:,} lines were dropped before they could be read"
        elif last:
            entries = await self._snapshot(None)
            self._last, lost = None, "the server was started again, and its last lines before that are lost"
        if entries:
            self._last = entries[-1]
        return News([entry.line for entry in entries], lost)

    def close(self) -> None:
        """No connection outlasts its reading."""

    async def _snapshot(self, after_seq: int | None) -> list[_Entry]:
        silent = Unreadable(f"{self._url}: no answer in {_TIMEOUT_S} s")
        if self._timeouts >= _MOST_TIMEOUTS:
            raise silent  # Asking again would cost each later request the same wait.
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                entries = await self._subscribe(after_seq)
        except TimeoutError:
            self._timeouts += 1
            raise silent from None
        except Unreadable as problem:
            raise Unreadable(f"{self._url}: {problem}") from None
        self._timeouts = 0
        return entries

    async def _subscribe(self, after_seq: int | None) -> list[_Entry]:
        try:
            # Only a run on a server with such a log pays for this import.
            from releasecheck.board.server_log.websocket import messages
        except ImportError as problem:
            raise Unreadable(f"the package {problem.name} is not installed") from None

        question = json.dumps({"type": "logs.subscribe", "after_seq": after_seq})
        async with aclosing(messages(self._url, self._key, question)) as answers:
            message = decode(await anext(answers))
            # A new line can overtake the snapshot. The next reading gets it.
            while text_at(message, "type") == "logs.entry":
                message = decode(await anext(answers))
        if text_at(message, "type") != "logs.snapshot":
            raise Unreadable("its answer is no snapshot of a log")
        return [
            _Entry(count_at(each, "seq") or 0, text_at(each, "line")) for each in list_at(message, "entries")
        ]
