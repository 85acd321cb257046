"""Holds a run's exchanges in a temporary file, so that memory stays flat however long the run."""

import os
from array import array
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import BinaryIO

from releasecheck.evidence.exchange import Exchange

_IN_MEMORY_BYTES = 2**20
_CACHED_BYTES = 2**21


class Spool:
    def __init__(self, parse: Callable[[bytes], Exchange]) -> None:
        self._parse = parse
        self._file: BinaryIO | None = None
        self._ends = array("q", [0])
        """Where each exchange ends in the file. One that is held in memory takes no room there."""
        self._held: dict[int, bytes] = {}
        self._held_bytes = 0
        self._recent: OrderedDict[int, tuple[Exchange, int]] = OrderedDict()
        self._recent_bytes = 0

    def put(self, text: bytes, exchange: Exchange) -> int:
        """Gives the place by which to fetch it."""
        place, end = len(self._ends) - 1, self._ends[-1]
        # A short run needs no file, and a full TMPDIR must not cost the evidence.
        if self._held_bytes > _IN_MEMORY_BYTES and self._written(text, end):
            end += len(text)
        else:
            self._held[place] = text
            self._held_bytes += len(text)
        self._ends.append(end)
        self._remember(place, exchange, len(text))
        return place

    def fetch(self, place: int) -> Exchange:
        if place not in self._recent:
            text = self._held.get(place) or self._read(self._ends[place], self._ends[place + 1])
            self._remember(place, self._parse(text), len(text))
        self._recent.move_to_end(place)
        return self._recent[place][0]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _written(self, text: bytes, offset: int) -> bool:
        with suppress(OSError):
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115 (closed by close)
            return os.pwrite(self._file.fileno(), text, offset) == len(text)
        return False

    def _read(self, start: int, end: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), end - start, start)

    def _remember(self, place: int, exchange: Exchange, size: int) -> None:
        while self._recent and self._recent_bytes + size > _CACHED_BYTES:
            _, (_, oldest_size) = self._recent.popitem(last=False)
            self._recent_bytes -= oldest_size
        self._recent[place] = (exchange, size)
        self._recent_bytes += size
