"""The toy model's sight. It decodes the picture in a request, and names the colour that it finds there."""

import base64
import re
import struct
import zlib
from collections import Counter
from typing import NamedTuple

from releasecheck.sim.turn import Turn

# By which of red, green and blue are bright.
_NAMES = {(1, 0, 0): "red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow", (0, 1, 1): "cyan"}
_LOOKS_ALONG_A_SIDE = 16


class Image(NamedTuple):
    width: int
    height: int
    lines: list[bytes]

    @property
    def colour(self) -> str | None:
        """The commonest, but for white."""
        seen: Counter[str | None] = Counter()
        for line in self.lines[:: max(1, self.height // _LOOKS_ALONG_A_SIDE)]:
            for x in range(0, self.width, max(1, self.width // _LOOKS_ALONG_A_SIDE)):
                red, green, blue = (int(value > 127) for value in line[3 * x : 3 * x + 3])
                seen[_NAMES.get((red, green, blue))] += 1
        return next((name for name, _ in seen.most_common() if name), None)


def image_in(turn: Turn | None) -> Image | None:
    """The last one. As in FastFlowLM, one that cannot be decoded is blank, and no error."""
    contents = (message.get("content") for message in (turn.messages if turn else ()))
    parts = [part for content in contents if isinstance(content, list) for part in content]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    if not urls:
        return None
    try:
        return decode(base64.b64decode(urls[-1].rpartition(",")[2]))
    except (ValueError, KeyError, struct.error, zlib.error):
        return Image(0, 0, [])


def decode(png: bytes) -> Image:
    """It knows only plain RGB with no filter."""
    chunks, place = {b"IDAT": b""}, 8
    while place < len(png):
        size, kind = struct.unpack_from(">I4s", png, place)
        chunks[kind] = chunks.get(kind, b"") + png[place + 8 : place + 8 + size]
        place += size + 12
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    pixels, stride = zlib.decompress(chunks[b"IDAT"]), 3 * width + 1
    if len(pixels) != stride * height:
        raise ValueError("no plain RGB")
    return Image(width, height, [pixels[y * stride + 1 : (y + 1) * stride] for y in range(height)])


def describe(turn: Turn, image: Image | None) -> None:
    colour = image and image.colour
    turn.say(f"It is {colour}." if colour else "The image is blank: a calm, white page with nothing on it.")


def look(turn: Turn) -> None:
    """Gives the healthy reply of a model that can see, where that is not the usual one."""
    if turn.error:
        return
    if image := image_in(turn):
        describe(turn, image)
    elif re.search(r"what colou?r", turn.question, re.IGNORECASE):
        told = [name for name in _NAMES.values() if name in turn.question]
        turn.say(f"It is {told[0]}." if told else "I was not told that.")
