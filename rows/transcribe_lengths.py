"""The first 3, 5 and 8 s of one sentence that has no pause. The transcript grows with the clip."""

from collections.abc import Iterator
from statistics import fmean

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    counted,
    failed,
    passed,
    quote,
)

from .hearing import (
    ALONE,
    clip_of,
    compared,
    easy_again,
    evidence_of,
    length_of,
    lost,
    missed,
    phrases,
    send,
    send_controls,
    speech,
    transcribed,
    unclear,
)

PARTS = tuple(phrases.RUN_ON)
CLIPS = {counted(count, "phrase"): clip_of(*PARTS[:count]) for count in range(1, len(PARTS) + 1)}
# A weak model may swallow a first or a last word. It does not leave off more in every clip.
MOST_WORDS_LEFT_OFF = 1
WORDS_IN_16_TOKENS = range(12, 19)


async def probe(board: Board) -> None:
    in_doubt: set[str] = set()
    for label, script in CLIPS.items():
        clip = await send(board, label, script)
        if board.problem(clip):
            return
        in_doubt.update(missed(clip))
    if in_doubt:
        await send_controls(board, sorted(in_doubt))


def verdict(evidence: Evidence) -> Verdict:
    clips = [evidence.step(label) for label in CLIPS]
    for clip in clips:
        if gone := lost(evidence, clip):
            return loss(evidence, clips, clip, gone)
    if any(map(missed, clips)):
        return unclear(evidence, clips, "whether a transcript is cut short")
    at_the_start, at_the_end = zip(*map(words_left_off, clips), strict=True)
    if min(at_the_start) > MOST_WORDS_LEFT_OFF:
        return failed("Every transcript starts after its speech does", *clips, details=compared(clips[0]))
    if min(at_the_end) > MOST_WORDS_LEFT_OFF:
        return failed("Every transcript stops before its speech does", *clips, details=compared(clips[0]))
    *shorter, longest = map(length_of, clips)
    share = fmean(map(speech.share_heard, clips))
    return passed(f"heard {share:.0%} of the key words in {', '.join(shorter)} and {longest} of speech")


def loss(evidence: Evidence, clips: list[Exchange], clip: Exchange, gone: list[str]) -> Verdict:
    text = clip.json["text"]
    alike = [length_of(each) for each in clips if each.json["text"] == text]
    if len(alike) == 1:
        message = f"The transcript of {length_of(clip)} of speech leaves out {quote(phrases.text_of(gone))}"
        return failed(message, clip, details=compared(clip))
    message = (
        f"Transcripts are cut short: clips of {' and '.join(alike)} give the same {len(text)} characters"
    )
    failure = failed(message, clip, details=compared(clip))
    if len(phrases.words(text)) in WORDS_IN_16_TOKENS:
        return evidence.lay_on("cut-transcript", failure)
    return failure


def words_left_off(clip: Exchange) -> tuple[int, int]:
    """How many words are spoken before the transcript's first, and after its last. A misheard one gives 0."""
    said = phrases.words(phrases.text_of(speech.spoken(clip)))
    written = phrases.words(speech.transcript(clip))

    def place(word: str, words: list[str]) -> int:
        return words.index(word) if word in words else 0

    return place(written[0], said), place(written[-1], said[::-1])


def cases() -> Iterator[Case]:
    whole = [phrases.text_of(PARTS[:count]) for count in (1, 2, 3)]

    def heard(texts: list[str], ocean_alone: str | None = None) -> Evidence:
        alone = transcribed(f"{ALONE}: ocean", clip_of("ocean"), ocean_alone)
        return evidence_of(*map(transcribed, CLIPS, CLIPS.values(), texts), easy_again(), alone)

    poor = "between does grin fountains and the blew motion"
    muddled = [*whole[:2], f"{whole[1]} {poor}"]
    yield Case("all of each", heard(whole), Status.PASS, "100%")
    yield Case("cut at 50", heard([text[:50] for text in whole]), Status.FAIL, "the same 50 characters")
    first_words = [" ".join(text.split()[:15]) for text in whole]
    yield Case("cut as FastFlowLM does", heard(first_words), Status.FAIL, "issues/698")
    yield Case("muddled only when long", heard(muddled), Status.FAIL, "leaves out 'between")
    yield Case("a weak model", heard(muddled, ocean_alone=poor), Status.SKIP, "too little")
    early = [text.rsplit(" ", 2)[0] for text in whole]
    yield Case("the last second is lost", heard(early), Status.FAIL, "stops before")


ROW = Row(
    name="transcribe-lengths",
    workload="transcription",
    catches="a transcript that is cut short after a few seconds of speech",
    order=30,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
