"""Draws a coloured circle on white, and writes it as a PNG file."""

import base64
import math
import struct
import zlib
from typing import NamedTuple

COLOURS = {"red": (225, 0, 0), "green": (0, 160, 0), "blue": (0, 0, 235), "yellow": (255, 225, 0)}
_WHITE = b"\xff\xff\xff"
# How much of the picture's shorter side the circle takes.
_SHARE = 0.75


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def data_url(colour: str, size: Size) -> str:
    return "data:image/png;base64," + base64.b64encode(png(colour, size)).decode()


def png(colour: str, size: Size) -> bytes:
    """Eight bits each of red, green and blue, with no filter or palette: what any decoder takes."""
    header = struct.pack(">IIBBBBB", *size, 8, 2, 0, 0, 0)
    packer = zlib.compressobj()
    lines = [packer.compress(b"\0" + _line(colour, size, y)) for y in range(size.height)]
    pixels = b"".join(lines) + packer.flush()
    return b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", header) + _chunk(b"IDAT", pixels) + _chunk(b"IEND", b"")


def _line(colour: str, size: Size, y: int) -> bytes:
    """The circle lies at the far end of the longer side, which a backend that reads only the start never sees."""
    half = min(size) / 2
    from_middle = y + 0.5 - (size.height - half)
    reach = math.sqrt(max(0, (_SHARE * half) ** 2 - from_middle**2))
    left, right = round(size.width - half - reach), round(size.width - half + reach)
    return _WHITE * left + bytes(COLOURS[colour]) * (right - left) + _WHITE * (size.width - right)


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
