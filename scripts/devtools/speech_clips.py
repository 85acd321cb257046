"""Speaks the phrases of the transcription rows into their clips: python -m scripts.devtools.speech_clips

It needs CMU Flite (Debian's `flite`). releasecheck/speech/clips/README.md has the licence.
"""

import gzip
import shutil
import sys
import wave
from array import array
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from releasecheck.speech.audio import RATE
from releasecheck.speech.phrases import RUN_ON, SENTENCES

from .steps import CHECKOUT, run

CLIPS = CHECKOUT / "releasecheck" / "speech" / "clips"
# Of Flite's voices, whisper-tiny understands this one best.
VOICE = "awb"
PEAK = 100


def speak(text: str) -> tuple[bytes, list[int]]:
    """Signed 8-bit samples, and the sample at which each sound other than a pause ends."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        timings = run("flite", "-voice", VOICE, "-psdur", "-t", text, "-o", path)
        with wave.open(str(path)) as file:
            if file.getframerate() != RATE:
                sys.exit(f"this flite has no voice {VOICE!r} at {RATE} Hz")
            samples = array("h", file.readframes(file.getnframes()))
    scale = PEAK / max(map(abs, samples))
    sounds = (timing.split(":") for timing in timings.split())
    ends = [round(float(end) * RATE) for sound, end in sounds if sound != "pau"]
    return array("b", (round(sample * scale) for sample in samples)).tobytes(), ends


def clips() -> Iterator[tuple[str, bytes]]:
    for name, text in SENTENCES.items():
        yield name, speak(text)[0]
    # The long sentence is spoken once and then cut, so that its parts join again without a pause.
    samples, ends = speak(" ".join(RUN_ON.values()))
    *first_parts, last_part = RUN_ON
    start = sounds = 0
    for name in first_parts:
        sounds += len(speak(RUN_ON[name])[1])
        yield name, samples[start : ends[sounds - 1]]
        start = ends[sounds - 1]
    yield last_part, samples[start:]


def main() -> None:
    if not shutil.which("flite"):
        sys.exit("flite is not on PATH; Debian's package of that name has it")
    for old in CLIPS.glob("*.s8.gz"):
        old.unlink()
    for name, samples in clips():
        (CLIPS / f"{name}.s8.gz").write_bytes(gzip.compress(samples, mtime=0))


if __name__ == "__main__":
    main()
