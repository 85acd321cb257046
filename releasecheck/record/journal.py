"""A run's entries as lines: one JSON object to a line, each with a checksum that runs on from the last."""

import re
import zlib
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter

from releasecheck.evidence import entries
from releasecheck.evidence.entries import Entry
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.key_mask import AnyEntry, KeyMask
from releasecheck.evidence.record import Record
from releasecheck.record import limits
from releasecheck.record.file import RecordFile
from releasecheck.record.spool import Spool

_SUM = re.compile(rb',"crc":"([0-9a-f]{8})"}')
_SUM_BYTES = len(b',"crc":"00000000"}')
# After these the board may hang, so they must be on the disk.
_SYNCED = (entries.RunStarted, entries.RequestSent, entries.RowJudged, entries.RunEnded)


@cache
def entry_adapter() -> TypeAdapter[Entry]:
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    tagged: Any = Annotated[Entry, Field(discriminator="event")]
    return TypeAdapter(tagged, config=config)


class Journal:
    def __init__(self, key: str | None = None, file: RecordFile | None = None) -> None:
        self.mask = KeyMask(key)
        self.file = file
        """New entries go there too."""
        self._spool = Spool(_exchange_in)
        self._crc = 0
        self._record: Record | None = None

    @property
    def record(self) -> Record:
        assert self._record, "a journal begins with RunStarted"
        return self._record

    def add(self, entry: AnyEntry) -> AnyEntry:
        """Returns the entry as it was stored, with the API key masked. Go on with that one."""
        entry = self.mask.in_entry(entry)
        text = entry_adapter().dump_json(entry)
        if isinstance(entry, entries.Noted):
            # The size of all else is ours to bound. A row's note must not make a record that cannot be read.
            limits.check_line(text)
        self._crc = zlib.crc32(text, self._crc)
        self._index(entry, text)
        if self.file:
            try:
                self.file.append(
                    b'%s,"crc":"%08x"}\n' % (text[:-1], self._crc), sync=isinstance(entry, _SYNCED)
                )
            except OSError as problem:
                # That costs the record, and not the evidence, which the spool has.
                self.record.damage = f"the record is incomplete: {problem.strerror}"
                self.file = None
        return entry

    def add_saved(self, line: bytes) -> Entry:
        """Takes a line of a record. Raises ValueError if it is not the line that was written there."""
        saved_sum = _SUM.fullmatch(line[-_SUM_BYTES:])
        if not saved_sum:
            raise ValueError("it has no checksum")
        text = line[:-_SUM_BYTES] + b"}"
        crc = zlib.crc32(text, self._crc)
        if crc != int(saved_sum[1], 16):
            raise ValueError("its checksum is wrong")
        entry = entry_adapter().validate_json(text)
        if isinstance(entry, entries.RunStarted) != (self._record is None):
            raise ValueError("it is out of place")
        self._crc = crc
        self._index(entry, text)
        return entry

    def close(self) -> None:
        self._spool.close()

    def _index(self, entry: Entry, text: bytes) -> None:
        if isinstance(entry, entries.RunStarted):
            self._record = Record(entry, self._spool.fetch)
        elif isinstance(entry, entries.RequestEnded):
            self.record.add(entry, self._spool.put(text, entry.exchange))
        else:
            self.record.add(entry)


def _exchange_in(text: bytes) -> Exchange:
    entry = entry_adapter().validate_json(text)
    assert isinstance(entry, entries.RequestEnded)
    return entry.exchange
