"""Puts WAV files together from the clips, which scripts/devtools/speech_clips.py makes."""

import gzip
import struct
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from releasecheck.speech.phrases import PHRASES

RATE = 16_000
SAMPLE_BYTES = 2
LONGEST_S = 300

Script = Sequence[str | float]
"""The names of phrases, and seconds of silence."""


@cache
def sound_of(phrase: str) -> bytes:
    """16-bit samples. A clip keeps only the high byte of each, which a speech model hears just as well."""
    high_bytes = gzip.decompress((files(__package__) / "clips" / f"{phrase}.s8.gz").read_bytes())
    samples = bytearray(SAMPLE_BYTES * len(high_bytes))
    samples[1::SAMPLE_BYTES] = high_bytes
    return bytes(samples)


def check_script(script: Script) -> None:
    """A script may come from a file. Raises ValueError for one that cannot be spoken."""
    for part in script:
        if isinstance(part, str) and part not in PHRASES:
            raise ValueError(f"there is no phrase named {part!a}; there are {', '.join(PHRASES)}")
        if not isinstance(part, str) and not 0 <= part <= LONGEST_S:
            raise ValueError(f"a silence lasts from 0 to {LONGEST_S} s, not {part}")
    if seconds_of(script) > LONGEST_S:
        raise ValueError(f"speech lasts at most {LONGEST_S} s")


def phrases_of(script: Script) -> list[str]:
    return [part for part in script if isinstance(part, str)]


def seconds_of(script: Script) -> float:
    return sum(
        len(sound_of(part)) / SAMPLE_BYTES / RATE if isinstance(part, str) else part for part in script
    )


def wav_of(script: Script) -> bytes:
    """16 kHz, 16-bit and mono, which every backend takes without converting it."""
    samples = b"".join(sound_of(part) if isinstance(part, str) else _silence(part) for part in script)
    pcm, mono = 1, 1
    layout = struct.pack("<HHIIHH", pcm, mono, RATE, RATE * SAMPLE_BYTES, SAMPLE_BYTES, 8 * SAMPLE_BYTES)
    return _chunk(b"RIFF", b"WAVE" + _chunk(b"fmt ", layout) + _chunk(b"data", samples))


def _silence(seconds: float) -> bytes:
    return bytes(SAMPLE_BYTES * round(seconds * RATE))


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content
