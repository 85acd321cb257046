"""How large a record may be. Each limit is far above what a run writes, and is found out before it costs much."""

from collections.abc import Hashable

from releasecheck.evidence import entries

MIB = 2**20
LINE_BYTES = 16 * MIB
"""A reply is dropped at 4 MiB, which takes under 6 MiB in a line."""
LINE_VALUES = 500_000
PACKED_BYTES = 128 * MIB
UNPACKED_BYTES = 1024 * MIB
UNPACKED_LINES = 1_000_000
_KEPT_BYTES = 192 * MIB
# About what Python needs for one number, text or list, however short it is in JSON.
_BYTES_PER_VALUE = 100


class TooLarge(Exception):
    """Its text completes "the record ..." and "the note ..."."""


def check_line(line: bytes) -> int:
    """Gives about how much memory the line takes once it is parsed."""
    if len(line) > LINE_BYTES:
        raise TooLarge(f"has a line of more than {LINE_BYTES // MIB} MiB")
    values = sum(map(line.count, (b",", b"[", b"{")))
    if values > LINE_VALUES:
        raise TooLarge(f"has a line of more than {LINE_VALUES:,} values")
    return len(line) + _BYTES_PER_VALUE * values


class Memory:
    """Counts what a record keeps in memory: all but its exchanges, and the entries that later ones replace."""

    def __init__(self) -> None:
        self._total = 0
        self._replaceable: dict[Hashable, int] = {}

    def add(self, entry: entries.Entry, size: int) -> None:
        match entry:
            case entries.RequestSent(request=request):
                self._replace(request.number, size)
            case entries.RequestEnded(exchange=exchange):
                self._replace(exchange.request.number, 0)
                size = _BYTES_PER_VALUE
            case entries.RunPlanned():
                self._replace("plan", size)
            case entries.RunResumed():
                self._replaceable.pop("plan", None)  # Each leg keeps its own.
        self._total += size
        if self._total > _KEPT_BYTES:
            raise TooLarge(
                f"needs more than {_KEPT_BYTES // MIB} MiB of memory for what is no request or reply"
            )

    def _replace(self, slot: Hashable, size: int) -> None:
        self._total -= self._replaceable.pop(slot, 0)
        if size:
            self._replaceable[slot] = size
