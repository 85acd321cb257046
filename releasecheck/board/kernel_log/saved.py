"""Scan a log that somebody saved, however they saved it."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from releasecheck.board.kernel_log.source import CHUNK_BYTES
from releasecheck.errors import UsageError
from releasecheck.kernel import Rules, Scanner
from releasecheck.kernel.lines import LineBuffer
from releasecheck.kernel.records import looks_like_kernel_log
from releasecheck.kernel.tally import Tally

GIVE_UP_BYTES = 32 << 20
"""Input with no kernel line this far in is refused."""

_DECOMPRESSORS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"BZh": bz2.open,
}
# These hold a log's words without being one, so a scan would give a count that means nothing.
_CONTAINERS = (
    (0, b"LPKSHHRH", "a binary journal file; pipe `journalctl -k --file FILE` into `releasecheck log -`"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd; pipe `zstdcat FILE` into `releasecheck log -`"),
    (0, b"PK\x03\x04", "a zip archive; unpack it and name the log"),
    (257, b"ustar", "a tar archive; unpack it and name the log"),
    (0, b"\x7fELF", "a binary program, not a kernel log"),
    (0, b"%PDF", "a binary PDF file, not a kernel log"),
)
_HEAD_BYTES = 512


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
    head = stream.read(_HEAD_BYTES)
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            with decompress(_Rewound(head, stream)) as plain:
                yield from iter(lambda: plain.read(CHUNK_BYTES), b"")
            return
    yield head
    yield from iter(lambda: stream.read(CHUNK_BYTES), b"")


def _scan(chunks: Iterator[bytes], name: str, rules: Rules) -> Tally:
    tally, lines = Tally(Scanner(rules, during_run=False)), LineBuffer()
    head, size, recognised = b"", 0, False

    def add(block: bytes) -> bool:
        tally.add(block)
        return (
            recognised or looks_like_kernel_log(block) or any(record.from_kernel for record in tally.records)
        )

    for chunk in chunks:
        if not head:
            head = chunk[:_HEAD_BYTES]
            for offset, magic, what in _CONTAINERS:
                if head.startswith(magic, offset):
                    raise UsageError(f"{name} is {what}")
        size += len(chunk)
        recognised = add(lines.feed(chunk))
        if not recognised and size > GIVE_UP_BYTES:
            break
    if not add(lines.flush()):
        raise UsageError(f"{name} is not a kernel log: {_why_not(head, size)}")
    return tally


def _why_not(head: bytes, size: int) -> str:
    if size == len(head) and not head.strip():
        return "it is empty (dmesg prints nothing when it is denied)"
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_utf16 and any(byte < 7 for byte in head):
        return "it is binary"
    where = f" in its first {GIVE_UP_BYTES >> 20} MB" if size > GIVE_UP_BYTES else ""
    return f"no line{where} looks like the output of dmesg, journalctl -k or syslog"
