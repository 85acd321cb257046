"""The run's entries on disk: one JSON object to a line, each with a checksum that runs on from the last.

Verdicts read exchanges back from a temporary copy, so memory stays flat however long the run, and a
record file that fills its disk costs the record and not the evidence.
"""

import os
import re
import stat
import zlib
from collections import OrderedDict
from functools import cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, BinaryIO

from pydantic import ConfigDict, Field, TypeAdapter

from releasecheck.errors import UsageError
from releasecheck.evidence import entries
from releasecheck.evidence.entries import Entry
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record

_IN_MEMORY_BYTES = 2**20
_CACHED_BYTES = 2**20
_SUM = re.compile(rb',"crc":"([0-9a-f]{8})"}\Z')
_SYNCED = (entries.RunStarted, entries.RequestSent, entries.RowJudged, entries.RunEnded)


@cache
def entry_adapter() -> TypeAdapter[Entry]:
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    tagged: Any = Annotated[Entry, Field(discriminator="event")]
    return TypeAdapter(tagged, config=config)


class Journal:
    def __init__(self) -> None:
        self._spool = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed by close)
        self._recent: OrderedDict[int, Exchange] = OrderedDict()
        self._recent_bytes = 0
        self._crc = 0
        self._file: BinaryIO | None = None
        self._record: Record | None = None
        self.owes_newline = False
        """The saved record was cut between its last entry and that line's end."""

    @property
    def record(self) -> Record:
        assert self._record, "a journal begins with RunStarted"
        return self._record

    def keep_in(self, path: Path, *, after_bytes: int = 0) -> None:
        """From now on, entries go to this file too, after what it keeps of an earlier run."""
        try:
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb", buffering=0)
            if stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
                self._file.truncate(after_bytes)
                self._file.seek(after_bytes)
                self._file.write(b"\n" * self.owes_newline)
                _sync_folder(path.parent)
        except OSError as problem:
            raise UsageError(f"--record: cannot write {path}: {problem.strerror}") from None

    def add(self, entry: Entry) -> None:
        text = entry_adapter().dump_json(entry)
        self._crc = zlib.crc32(text, self._crc)
        self._store(entry, text)
        if self._file:
            self._write(
                self._file, b'%s,"crc":"%08x"}\n' % (text[:-1], self._crc), isinstance(entry, _SYNCED)
            )

    def add_saved(self, line: bytes) -> None:
        """Takes a line of a record. Raises ValueError if it is not the line that was written there."""
        if not (match := _SUM.search(line)):
            raise ValueError("it has no checksum")
        text = line[: match.start()] + b"}"
        crc = zlib.crc32(text, self._crc)
        if crc != int(match[1], 16):
            raise ValueError("its checksum is wrong")
        entry = entry_adapter().validate_json(text)
        if isinstance(entry, entries.RunStarted) != (self._record is None):
            raise ValueError("it is out of place")
        self._crc = crc
        self._store(entry, text)

    def close(self) -> None:
        self._spool.close()
        if self._file:
            self._file.close()

    def _store(self, entry: Entry, text: bytes) -> None:
        place = 0
        if isinstance(entry, entries.RunStarted):
            self._record = Record(entry, self._fetch)
        elif isinstance(entry, entries.RequestEnded):
            place = self._spool.seek(0, os.SEEK_END)
            self._spool.write(text)
            self._spool.write(b"\n")
            self._remember(place, entry.exchange)
        self.record.add(entry, place)

    def _write(self, file: BinaryIO, line: bytes, sync: bool) -> None:
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[file.write(rest) :]
            if sync and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())
        except OSError as problem:
            self.record.damage = f"the record is incomplete: {problem.strerror}"
            self._file = None
            file.close()

    def _fetch(self, place: int) -> Exchange:
        if place not in self._recent:
            self._spool.seek(place)
            entry = entry_adapter().validate_json(self._spool.readline())
            assert isinstance(entry, entries.RequestEnded)
            self._remember(place, entry.exchange)
        self._recent.move_to_end(place)
        return self._recent[place]

    def _remember(self, place: int, exchange: Exchange) -> None:
        while self._recent and self._recent_bytes + _weight(exchange) > _CACHED_BYTES:
            self._recent_bytes -= _weight(self._recent.popitem(last=False)[1])
        self._recent[place] = exchange
        self._recent_bytes += _weight(exchange)


def _weight(exchange: Exchange) -> int:
    records = len(exchange.gap.records) + len(exchange.kernel.records)
    return len(exchange.body) + len(exchange.request.body) + 200 * records + 2000


def _sync_folder(folder: Path) -> None:
    """Without this, a power cut can lose a new file's name."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        pass  # Some file systems cannot, and a folder may be writable but not readable.
