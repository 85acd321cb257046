"""Clip A, clip B, and A again. Each transcript follows its own audio.

The two files have one name and one size, so that a server which tells them apart by either is caught too.
"""

from collections.abc import Iterator

from releasecheck.api import Board, Case, Evidence, Row, Status, Verdict, passed

from .hearing import (
    TRANSCRIPTION,
    audio,
    carried_over,
    clip_of,
    easy_again,
    evidence_of,
    fresh_sentences,
    missed,
    phrases,
    send,
    send_controls,
    speech,
    transcribed,
    unclear,
)

STEPS = ("clip A", "clip B", "clip A again")
CLIP_S = 4


async def probe(board: Board) -> None:
    first, second = fresh_sentences(board, 2)
    has_missed = False
    for label, name in zip(STEPS, (first, second, first), strict=True):
        rest_s = CLIP_S - audio.seconds_of([speech.MARGIN_S, name])
        clip = await send(board, label, (speech.MARGIN_S, name, rest_s))
        if board.problem(clip):
            return
        has_missed |= bool(missed(clip))
    if has_missed:
        await send_controls(board)


def verdict(evidence: Evidence) -> Verdict:
    first, _, again = clips = [evidence.step(label) for label in STEPS]
    if failure := carried_over(clips):
        return failure
    if any(map(missed, clips)):
        return unclear(evidence, clips, "which audio a transcript follows")
    warnings = []
    if phrases.words(speech.transcript(first)) != phrases.words(speech.transcript(again)):
        warnings.append(
            f"clip A gave {TRANSCRIPTION.summary(first)}, and then {TRANSCRIPTION.summary(again)}"
        )
    return passed("clips A, B and A again each gave their own words", warnings=warnings)


def cases() -> Iterator[Case]:
    def heard(**texts: str) -> Evidence:
        scripts = map(clip_of, ("dog", "books", "dog"))
        clips = map(transcribed, STEPS, scripts, map(texts.get, ("first", "second", "again")))
        return evidence_of(*clips, easy_again(texts.get("easy")))

    dog, poor = phrases.PHRASES["dog"], "The back dock all ways slips under the cable"
    yield Case("each its own words", heard(), Status.PASS, "their own words")
    yield Case("the clip before", heard(second=dog), Status.FAIL, "an earlier clip")
    yield Case("the end of the clip before", heard(again=f"{dog} long books"), Status.FAIL, "clip before it")
    yield Case("muddled after another clip", heard(again=poor), Status.FAIL, "no longer understood")
    yield Case("one word differs", heard(again=dog.replace("black", "back")), Status.PASS, "and then")
    yield Case("a weak model", heard(first=poor, again=poor), Status.SKIP, "too little")
    muddled = {"first": poor, "second": "Any young peephole and joy", "again": poor}
    yield Case("all but the easy one is muddled", heard(**muddled), Status.FAIL, "hardly at all")
    yield Case("the easy one too", heard(**muddled, easy="Police open"), Status.FAIL, "not understood")


ROW = Row(
    name="transcribe-state",
    workload="transcription",
    catches="a clip that is decoded against the audio of the one before",
    order=20,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
