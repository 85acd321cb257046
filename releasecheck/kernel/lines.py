"""Bytes as they were saved or captured -> blocks of clean, whole lines."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from releasecheck.kernel.signatures import NEEDLES

MAX_LINE_BYTES = 8192
"""A longer line is read in pieces. The kernel's own are at most 1 kB."""
_MESSAGE_BYTES = 1024
_PREFIX_BYTES = 128

_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]{0,32}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)|\(B)")
# No UTF-8 text holds these bytes. They are what a serial line makes of noise, and all that sets the
# ASCII in UTF-16 or UTF-32 apart from plain ASCII. So no encoding has to be guessed from the first bytes.
_NOISE = b"\0\xfe\xff"
_NO_BREAK_SPACE = "\xa0".encode()
_CR_TO_LF = bytes.maketrans(b"\r", b"\n")
_FOLDED_JSON_START = re.compile(rb'\s*(?:\{\s*"dmesg"|\{\s*\n\s*"|\[\s*\{\s*")')
_JSON_FRAME = b' \t\n[]{},:"dmesg' + BOM_UTF8
_FLAT_JSON_OBJECT = re.compile(rb'\{\s*(?=")(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+\}')
_MAX_JSON_OBJECT_BYTES = 65536


class LineBuffer:
    """Takes a stream in chunks that may end anywhere, and gives it back in whole lines that end in LF."""

    def __init__(self) -> None:
        self._pending = b""
        self._folded_json: bool | None = None
        """None until enough has come to tell."""

    def feed(self, chunk: bytes) -> bytes:
        data = self._pending + chunk
        if not data.isascii() or b"\0" in data or b"\r" in data:
            data = data.translate(_CR_TO_LF, _NOISE).replace(BOM_UTF8, b"").replace(_NO_BREAK_SPACE, b" ")
        if self._folded_json is None:
            if not data.strip(_JSON_FRAME) and len(data) < MAX_LINE_BYTES:
                self._pending = data
                return b""
            self._folded_json = _FOLDED_JSON_START.match(data) is not None
        if self._folded_json:
            return _clean(self._unfold_json(data))
        end = data.rfind(b"\n") + 1
        *pieces, self._pending = split_long_line(data[end:])
        return _clean(data[:end] + b"".join(piece + b"\n" for piece in pieces))

    def peek(self) -> bytes:
        """The last line, whose end has not come yet."""
        return b"" if self._folded_json else _clean(self._pending)

    def flush(self) -> bytes:
        """Give up waiting for the last line's end."""
        rest, self._pending = _clean(self._pending), b""
        return b"" if not rest or self._is_frame(rest) else rest + b"\n"

    def _is_frame(self, text: bytes) -> bool:
        return self._folded_json is not False and not text.strip(_JSON_FRAME)

    def _unfold_json(self, data: bytes) -> bytes:
        """`dmesg --json` and `journalctl -o json-pretty` spread a record over lines: put each on one."""
        lines, end = [], 0
        for found in _FLAT_JSON_OBJECT.finditer(data):
            if not self._is_frame(between := data[end : found.start()]):
                lines.append(between + b"\n")
            lines.append(found[0].replace(b"\n", b"") + b"\n")
            end = found.end()
        self._pending = data[end:]
        if len(self._pending) > _MAX_JSON_OBJECT_BYTES:  # It only began like JSON.
            self._folded_json = False
            lines.append(self.feed(b""))
        return b"".join(lines)


def split_long_line(line: bytes) -> Iterator[bytes]:
    """Cut a line into pieces within the limit, well ahead of anything that may be a fault."""
    start = 0
    while len(line) - start > MAX_LINE_BYTES:
        end = start + MAX_LINE_BYTES
        found = (line.find(needle.encode(), end - _MESSAGE_BYTES, end) for needle in NEEDLES)
        cut = min((at for at in found if at >= 0), default=end) - _PREFIX_BYTES
        yield line[start:cut]
        start = cut
    yield line[start:]


def _clean(block: bytes) -> bytes:
    return _ESCAPE.sub(b"", block) if b"\x1b" in block else block
