"""A clip that goes on past 30 s, where Whisper starts a second window, between two sendings of a short one."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    error_status,
    failed,
    made,
    passed,
    quote,
    response_problem,
    skipped,
)

from .hearing import (
    TRANSCRIPTION,
    audio,
    carried_over,
    clip_of,
    evidence_of,
    fresh_sentences,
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

STEPS = CONTROL, LONG, AFTER = ("short clip", "long clip", "short clip again")
WINDOW_S = 30
LATE_SENTENCES = 2
PAUSE_AT_THE_MARK_S = 1.0
# Where two windows meet, a healthy server may skip a sentence or write it twice.
MOST_PHRASES_AMISS = 2
_TOO_LARGE = 413
_A_LIMIT = re.compile(r"duration|too (long|large|big)|longer than|(file|audio) (size|length)|seconds", re.I)


def long_clip(sentences: Sequence[str]) -> audio.Script:
    """No sentence comes twice, and none lies across the mark, where a server may simply cut."""
    early, late = sentences[:-LATE_SENTENCES], sentences[-LATE_SENTENCES:]
    opening: audio.Script = (speech.MARGIN_S, *phrases.RUN_ON)
    silence_s = WINDOW_S - PAUSE_AT_THE_MARK_S / 2 - audio.seconds_of((*opening, *early))
    script = list(opening)
    for name in early:
        script += [round(silence_s / len(early), 2), name]
    for name in late:
        script += [PAUSE_AT_THE_MARK_S, name]
    return (*script, speech.MARGIN_S)


async def probe(board: Board) -> None:
    [short] = fresh_sentences(board, 1)
    others = [name for name in phrases.SENTENCES if name != short]
    board.random.shuffle(others)
    if board.problem(await send(board, CONTROL, clip_of(short))):
        return
    long = await send(board, LONG, long_clip(others), may_refuse=True, timeout_s=2 * board.options.timeout_s)
    if board.problem(long) or board.problem(await send(board, AFTER, clip_of(short))):
        return
    if missed(long) and not response_problem(long):
        await send_controls(board, missed(long)[-MOST_PHRASES_AMISS - 1 :])


def verdict(evidence: Evidence) -> Verdict:
    _, long, _ = clips = [evidence.step(label) for label in STEPS]
    if failure := carried_over(clips):
        return failure
    if problem := response_problem(long):
        if is_past_a_limit(long):
            return skipped(f"the server takes no clip of {length_of(long)}: {problem}")
        return failed(f"A clip of {length_of(long)} fails, and a short one works", long, details=[problem])

    late, gone = speech.spoken(long)[-LATE_SENTENCES:], lost(evidence, long)
    if cause := what_is_wrong(long, late, gone):
        text = speech.transcript(long)
        details = [
            f"spoken after {WINDOW_S} s: {quote(phrases.text_of(late), 100)}",
            f"the transcript has {len(text):,} characters, and ends {quote(text[-100:], 100)}",
        ]
        return failed(cause, long, details=details)
    if set(late) <= set(missed(long)) or len(missed(long)) > len(speech.spoken(long)) / 2:
        return unclear(evidence, [long], f"what becomes of a clip past {WINDOW_S} s")
    share, late_share = speech.share_heard(long), speech.share_heard(long, *late)
    return passed(
        f"heard {share:.0%} of the key words in {length_of(long)}, and {late_share:.0%} of those after {WINDOW_S} s",
        warnings=[f"the long clip's transcript leaves out {quote(phrases.PHRASES[name])}" for name in gone],
    )


def is_past_a_limit(long: Exchange) -> bool:
    """A clear refusal, and no failure of the server's own."""
    status = error_status(long) or 0
    names_a_limit = _A_LIMIT.search(response_problem(long) or "")
    return status == _TOO_LARGE or bool(400 <= status < 500 and names_a_limit)


def what_is_wrong(long: Exchange, late: list[str], gone: list[str]) -> str | None:
    said, text = speech.spoken(long), speech.transcript(long)
    twice = [name for name in said if phrases.share_heard([name], text, times=2) > 1 / 2]
    has_no_end = set(late) <= set(missed(long)) and not set(late).isdisjoint(gone)
    if has_no_end and twice:
        return f"After {WINDOW_S} s, the transcript repeats earlier words in place of those that were spoken"
    if len(gone) > MOST_PHRASES_AMISS:
        return f"The transcript of a clip of {length_of(long)} leaves out {len(gone)} of {len(said)} phrases"
    if has_no_end:
        return f"The transcript of a clip of {length_of(long)} lacks what was spoken after {WINDOW_S} s"
    if len(twice) > MOST_PHRASES_AMISS:
        return f"The transcript of a clip of {length_of(long)} has {len(twice)} of {len(said)} phrases twice"
    places = [phrases.place_of(name, text) for name in said if name not in missed(long)]
    if places != sorted(places):
        return f"The transcript of a clip of {length_of(long)} has its phrases in the wrong order"
    return None


def cases() -> Iterator[Case]:
    short, *others = phrases.SENTENCES
    script = long_clip(others)
    said = audio.phrases_of(script)
    early, late = said[:-LATE_SENTENCES], said[-LATE_SENTENCES:]

    def around(long: Exchange) -> Evidence:
        return evidence_of(transcribed(CONTROL, clip_of(short)), long, transcribed(AFTER, clip_of(short)))

    def heard(names: list[str]) -> Evidence:
        return around(transcribed(LONG, script, phrases.text_of(names)))

    def refused(message: str, status: int) -> Evidence:
        how: dict[str, Any] = {"status": status, "may_refuse": True}
        return around(made.work(LONG, TRANSCRIPTION, speech.asking(script), {"error": message}, **how))

    yield Case("all of it", heard(said), Status.PASS, "100% of those after 30 s")
    yield Case("a sentence is skipped", heard(early + late[1:]), Status.PASS, "leaves out")
    yield Case("the first window again", heard(early + early[:3]), Status.FAIL, "repeats earlier words")
    yield Case("only the first window", heard(early), Status.FAIL, "lacks what was spoken after")
    yield Case("only the last window", heard(late), Status.FAIL, "8 of 10 phrases")
    yield Case("a clear limit", refused("Maximum clip duration exceeded", 400), Status.SKIP, "takes no clip")
    yield Case("an error", refused("failed to process audio", 500), Status.FAIL, "a short one works")


ROW = Row(
    name="transcribe-long",
    workload="transcription",
    catches="speech past 30 s that is dropped, or decoded against the clip's first 30 s",
    order=40,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
