"""A short cut through HTTP's chunked framing, which in httpcore costs more than all else that we do with a token.

It takes only plain chunks that hold data. The last chunk, and anything unusual or wrong, is left for httpcore.
"""

import re

# The line end that closes one chunk, and the size of the next.
_SEAM = re.compile(rb"\r\n([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")
_PART_OF_A_SEAM = re.compile(rb"(\r(\n[0-9a-fA-F]{0,8}\r?)?)?")


class PlainChunks:
    def __init__(self) -> None:
        self.rest = b"\r\n"
        """What has come since the last byte of data."""
        self._owed_bytes = 0

    @property
    def may_go_on(self) -> bool:
        return _PART_OF_A_SEAM.fullmatch(self.rest) is not None

    def data_in(self, read: bytes) -> bytes:
        read = self.rest + read
        end = self._owed_bytes
        parts = [read[:end]]
        while seam := _SEAM.match(read, end):
            end = seam.end() + int(seam[1], 16)
            parts.append(read[seam.end() : end])
        self.rest = read[end:]
        self._owed_bytes = max(0, end - len(read))
        return b"".join(parts)
