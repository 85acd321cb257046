"""Speech to text: a WAV file in, and its words out."""

from releasecheck.evidence.exchange import Exchange, Upload
from releasecheck.speech import audio, phrases
from releasecheck.text.garbage import find_garbage
from releasecheck.text.wording import counted, quote
from releasecheck.wire.loose_json import dig, text_at
from releasecheck.workloads.workload import Ask, Workload

__all__ = ["WORKLOAD", "asking", "audio", "phrases", "share_heard", "spoken", "transcript"]

EASY_PHRASE = "window"
MARGIN_S = 0.3
"""The silence at the ends of a clip."""

# The manual has the measurements behind these.
LEAST_SHARE = 0.4
"""A phrase was heard if the transcript holds so much of its key words."""
_STRAY_WORDS = 3
"""So many key words of one phrase do not come together by mishearing."""
_WORDS_FOR_SILENCE = 10
"""A healthy model may add a sentence where it hears nothing, and write another twice."""


class Transcription(Workload):
    name = "transcription"
    title = "speech"
    row = "transcribe"
    paths = ("audio/transcriptions",)
    labels = frozenset({"transcription"})
    model_names = r"whisper|moonshine|parakeet|transcribe|\basr\b"

    def easy(self) -> Ask:
        return asking((MARGIN_S, EASY_PHRASE, MARGIN_S))

    def flaw(self, exchange: Exchange) -> str | None:
        if not isinstance(dig(exchange.json, "text"), str):
            return f"the reply has no `text`: {quote(exchange.body[:200].decode('utf-8', 'replace'))}"
        text = transcript(exchange)
        # A healthy model may write no stops, and its sentences then read as word salad. The known words tell more.
        garbage = [each for each in find_garbage(text) if each.fatal and each.kind != "salad"]
        if garbage:
            return f"the transcript holds {garbage[0].message}"
        # Nothing is known of the words in a file that is not the gate's own.
        said = spoken(exchange)
        return _flaw_in_words(text, said) if said else None

    def mistake(self, exchange: Exchange) -> str | None:
        if share_heard(exchange) >= LEAST_SHARE:
            return None
        said = phrases.text_of(spoken(exchange))
        return f"A plainly spoken sentence is not understood: {quote(said)} became {self.summary(exchange)}"

    def summary(self, exchange: Exchange) -> str:
        return quote(transcript(exchange))

    def for_baseline(self, exchange: Exchange) -> str:
        return transcript(exchange)[:1000]


WORKLOAD = Transcription()


def asking(script: audio.Script) -> Ask:
    """Every file has the same name, as a recorder's do. A server must not take it for the one before."""
    return Ask({"language": "en"}, {"file": Upload("speech.wav", "audio/wav", speech=tuple(script))})


def spoken(exchange: Exchange) -> list[str]:
    """The names of the phrases that were sent, in their order."""
    return [name for file in exchange.request.files.values() for name in audio.phrases_of(file.speech)]


def transcript(exchange: Exchange) -> str:
    return " ".join(text_at(exchange.json, "text").split())


def share_heard(exchange: Exchange, *names: str) -> float:
    """Of these phrases, or else of all that were sent."""
    return phrases.share_heard(names or spoken(exchange), transcript(exchange))


def _flaw_in_words(text: str, said: list[str]) -> str | None:
    """What no model does to clear speech, however weak it is."""
    if not text:
        return "the transcript is empty, though the clip holds clear speech"
    heard = phrases.words_heard(text)
    if any(count >= _STRAY_WORDS for name, count in heard.items() if name not in said):
        return f"the transcript has words of an earlier clip: {quote(text)}"
    if not any(heard[name] for name in said):
        return f"the transcript has none of the words that were spoken: {quote(text)}"
    written, spoken_words = len(phrases.words(text)), len(phrases.words(phrases.text_of(said)))
    if written > 2 * spoken_words + _WORDS_FOR_SILENCE:
        return f"the transcript runs on to {counted(written, 'word')}, and the clip has {spoken_words}"
    return None
