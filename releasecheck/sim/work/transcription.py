"""A simulated speech model. It knows each word of the gate's phrases by a few of its samples, and nothing else."""

import io
import wave
from array import array
from collections.abc import Iterator
from functools import cache

from releasecheck.sim.work.job import Job, Worker
from releasecheck.speech.audio import RATE, SAMPLE_BYTES, sound_of
from releasecheck.speech.phrases import PHRASES

SECOND = RATE * SAMPLE_BYTES
"""In bytes."""
FOR_SILENCE = " Thank you."
"""What Whisper writes when it hears nothing."""
_MARK_SAMPLES = 48
# A clip starts and ends in near silence, which would not tell one word from another.
_EDGE_SAMPLES = RATE // 10


def samples(job: Job) -> bytes:
    sent = job.fields.get("file")
    if not isinstance(sent, bytes):
        raise ValueError("a file is required")
    try:
        with wave.open(io.BytesIO(sent)) as file:
            if (file.getframerate(), file.getsampwidth(), file.getnchannels()) != (RATE, SAMPLE_BYTES, 1):
                raise ValueError("the audio must be 16 kHz, 16-bit and mono")
            return bytes(file.readframes(file.getnframes()))
    except (wave.Error, EOFError):
        raise ValueError("the file is no WAV file") from None


def hear(sound: bytes) -> str:
    found = sorted((place, word) for word, mark in _marks() for place in _places(mark, sound))
    return "".join(f" {word}" for _, word in found) or FOR_SILENCE


@cache
def _marks() -> list[tuple[str, bytes]]:
    """Each word gets an equal stretch of its phrase, and is known by the loudest samples of that."""
    marks = []
    for name, text in PHRASES.items():
        words, sound = text.split(), array("h", sound_of(name))[_EDGE_SAMPLES:-_EDGE_SAMPLES]
        size = len(sound) // len(words)
        for number, word in enumerate(words):
            stretch = sound[number * size : (number + 1) * size]
            loudest = stretch.index(max(stretch[:-_MARK_SAMPLES]))
            marks.append((word, stretch[loudest : loudest + _MARK_SAMPLES].tobytes()))
    return marks


def _places(mark: bytes, sound: bytes) -> Iterator[int]:
    place = sound.find(mark)
    while place >= 0:
        yield place
        place = sound.find(mark, place + 1)


WORKER = Worker(
    workload="transcription",
    model="sim-whisper-FLM",
    label="transcription",
    answer=lambda job: {"model": job.fields.get("model"), "text": hear(samples(job))},
)
