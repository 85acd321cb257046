"""Scan a log that somebody saved, however they saved it."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from releasecheck.board.kernel_log.source import CHUNK_BYTES
from releasecheck.errors import UsageError
from releasecheck.kernel import Rules, Scanner
from releasecheck.kernel.lines import LineBuffer
from releasecheck.kernel.recognise import HEAD_BYTES, binary_format, looks_like_kernel_log
from releasecheck.kernel.tally import Tally

GIVE_UP_BYTES = 32 << 20
"""Input with no kernel line this far in is refused."""

_DECOMPRESSORS: dict[str | None, Callable[[Any], io.BufferedIOBase]] = {
    "compressed with gzip": gzip.open,
    "compressed with xz": lzma.open,
    "compressed with bzip2": bz2.open,
}
_REMEDY = "pipe the log's text into `releasecheck log -`, as from zstdcat, tar or `journalctl -k --file`"


def scan_saved(file: str, rules: Rules) -> Tally:
    """Scan a file, or standard input for `-`. Raises UsageError if it is no readable kernel log."""
    name = "standard input" if file == "-" else file
    try:
        if file != "-":
            with Path(file).open("rb") as stream:
                return _scan(_chunks(stream), name, rules)
        if sys.stdin is None:
            raise UsageError("standard input is closed")
        return _scan(_chunks(sys.stdin.buffer), name, rules)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise UsageError(f"cannot read {name}: {reason}") from error


class _Rewound:
    """A stream whose first bytes were read already. A pipe cannot seek back to them."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int) -> bytes:
        return self._head.read(size) or bytes(self._rest.read(size))


def _chunks(stream: Any) -> Iterator[bytes]:
    """The first is the head of the content, even if that is empty."""
    head = stream.read(HEAD_BYTES)
    if decompress := _DECOMPRESSORS.get(binary_format(head)):
        stream = decompress(_Rewound(head, stream))
        head = stream.read(HEAD_BYTES)
    yield head
    yield from iter(lambda: stream.read(CHUNK_BYTES), b"")


def _scan(chunks: Iterator[bytes], name: str, rules: Rules) -> Tally:
    head = next(chunks)
    if what := binary_format(head):
        raise UsageError(f"{name} is {what}; {_REMEDY}")
    tally, lines = Tally(Scanner(rules, during_run=False)), LineBuffer()
    size, recognised = 0, False
    for chunk in chain([head], chunks, [b""]):
        block = lines.feed(chunk) if chunk else lines.flush()
        tally.add(block)
        size += len(chunk)
        if not recognised:
            # A paste may be trimmed down to a fault's bare words.
            has_fault = any(fault.record.from_kernel for fault in tally.faults)
            recognised = has_fault or looks_like_kernel_log(block)
        if not recognised and size > GIVE_UP_BYTES:
            break
    if not recognised:
        raise UsageError(f"{name} is not a kernel log: {_why_not(head, size)}")
    return tally


def _why_not(head: bytes, size: int) -> str:
    if size == len(head) and not head.strip():
        return "it is empty (dmesg prints nothing when it is denied)"
    if any(0 < byte < 7 for byte in head) or not any(head):
        return "it is binary"
    where = f" in its first {GIVE_UP_BYTES >> 20} MB" if size > GIVE_UP_BYTES else ""
    return f"no line{where} looks like the output of dmesg, journalctl -k or syslog"
