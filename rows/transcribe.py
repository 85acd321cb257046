"""One short sentence, plainly spoken. It is understood, and as well as in the baseline."""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    failed,
    made,
    passed,
    quote,
)

from .hearing import TRANSCRIPTION, clip_of, compared, evidence_of, phrases, speech, transcribed

EASY = "one sentence"
# Another quantisation of the same weights lost none.
MOST_WORDS_LOST = 2


async def probe(board: Board) -> None:
    await TRANSCRIPTION.ask_easy(board, EASY)


def verdict(evidence: Evidence) -> Verdict:
    easy = evidence.step(EASY)
    if mistake := TRANSCRIPTION.mistake(easy):
        return failed(mistake, easy)
    said = f"heard {TRANSCRIPTION.summary(easy)} in {easy.duration_s:.1f} s"
    if evidence.options.baseline is None:
        return passed(said)
    return against_baseline(evidence, easy, said)


def against_baseline(evidence: Evidence, easy: Exchange, said: str) -> Verdict:
    assert evidence.options.baseline and evidence.model
    model = evidence.model
    old = evidence.options.baseline.easy_reply_of(model.id)
    if old is None:
        return passed(said, warnings=[f"the baseline has no transcript of {model.id}, so none was compared"])
    then, now = str(old.kept), speech.transcript(easy)
    if phrases.words(then) == phrases.words(now):
        return passed(f"{said}, as in the baseline")
    was = f"in the baseline it was {quote(then)}"
    words_then, words_now = (phrases.words_heard(text)[speech.EASY_PHRASE] for text in (then, now))
    if words_then - words_now > MOST_WORDS_LOST:
        message = f"A sentence is understood worse than in the baseline: {words_now} key words, down from {words_then}"
        return failed(message, easy, details=[*compared(easy), was])
    return passed(said, warnings=[was])


def cases() -> Iterator[Case]:
    script = clip_of(speech.EASY_PHRASE)

    def heard(text: str | None = None, **options: Any) -> Evidence:
        return evidence_of(transcribed(EASY, script, text), **options)

    weak = "please hope in 4 kitchen widow right now"
    yield Case("every word", heard(), Status.PASS, "kitchen window")
    yield Case("a few wrong words", heard(weak), Status.PASS)
    yield Case("hardly a word", heard("Police hope in your chicken"), Status.FAIL, "not understood")
    yield Case("words for silence", heard(" Thank you."), Status.FAIL, "none of the words")
    yield Case("an empty text", heard(" \n"), Status.FAIL, "is empty")
    yield Case("garbage", heard("Please open your" + "!" * 80), Status.FAIL, "'!'")
    switched_off = made.work(EASY, TRANSCRIPTION, TRANSCRIPTION.easy(), None)
    yield Case("the route is off", evidence_of(switched_off), Status.FAIL, "null")

    baseline = made.baseline(heard())
    yield Case("the baseline's words", heard(baseline=baseline), Status.PASS, "as in the baseline")
    yield Case("worse than the baseline", heard(weak, baseline=baseline), Status.FAIL, "down from 7")


ROW = Row(
    name="transcribe",
    workload="transcription",
    catches="a speech model that cannot write down one short sentence",
    profile="quick",
    on_larger_models="standard",
    order=10,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
