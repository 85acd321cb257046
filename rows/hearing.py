"""What the transcription rows share: sending speech, and telling a weak model from a stack that loses words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from releasecheck.api import Board, Evidence, Exchange, Verdict, failed, made, quote, skipped, workloads

speech, TRANSCRIPTION = workloads.transcription, workloads.transcription.WORKLOAD
audio, phrases = speech.audio, speech.phrases

MODEL = replace(made.NPU_MODEL, id="whisper-FLM").doing("transcription")
ALONE, EASY_AGAIN = "phrase alone", "easy sentence"
MOST_DROP = 0.5
"""A model is weak on the same words each time. It does not lose more than this share of those that it has heard."""
# Words of the clip just before are far less likely to come by chance than those of any clip.
_WORDS_CARRIED_OVER = 2


def fresh_sentences(board: Board, count: int) -> list[str]:
    """None is that of the easy request, which may have been the last to be sent."""
    return board.random.sample([name for name in phrases.SENTENCES if name != speech.EASY_PHRASE], count)


def clip_of(*names: str) -> audio.Script:
    return (speech.MARGIN_S, *names, speech.MARGIN_S)


async def send(board: Board, label: str, script: audio.Script, **how: Any) -> Exchange:
    return await TRANSCRIPTION.ask(board, label, speech.asking(script), **how)


async def send_controls(board: Board, missed_in_company: Sequence[str] = ()) -> None:
    """After a miss, these tell whether the model is only weak: the easy sentence, and the missed phrases alone."""
    if board.problem(await TRANSCRIPTION.ask_easy(board, EASY_AGAIN)):
        return
    for name in missed_in_company:
        if board.problem(await send(board, f"{ALONE}: {name}", clip_of(name))):
            return


def missed(exchange: Exchange) -> list[str]:
    return [
        name for name in speech.spoken(exchange) if speech.share_heard(exchange, name) < speech.LEAST_SHARE
    ]


def lost(evidence: Evidence, exchange: Exchange) -> list[str]:
    """The missed phrases that a weak model does not explain: no word came, or far more came of the phrase alone."""

    def is_lost(name: str) -> bool:
        share, alone = speech.share_heard(exchange, name), evidence.find(f"{ALONE}: {name}")
        return share == 0 or (alone is not None and speech.share_heard(alone) - share > MOST_DROP)

    return list(filter(is_lost, missed(exchange)))


def carried_over(clips: Sequence[Exchange]) -> Verdict | None:
    """The failure, if a transcript shows the clip that was sent before its own."""
    first_of: dict[audio.Script, Exchange] = {}
    for before, clip in pairwise(clips):
        first_of.setdefault(script_of(before), before)
        heard = phrases.words_heard(speech.transcript(clip))
        only_before = set(speech.spoken(before)) - set(speech.spoken(clip))
        if any(heard[name] >= _WORDS_CARRIED_OVER for name in only_before):
            return failed(
                "A transcript has words of the clip before it", before, clip, details=compared(clip)
            )
        first = first_of.get(script_of(clip))
        if first and speech.share_heard(first) - speech.share_heard(clip) > MOST_DROP:
            message = "A clip that was understood is no longer understood after another clip"
            details = [*compared(clip), f"written at first: {TRANSCRIPTION.summary(first)}"]
            return failed(message, first, before, clip, details=details)
    return None


def unclear(evidence: Evidence, clips: Sequence[Exchange], subject: str) -> Verdict:
    """For clips of which only a word or two were understood. It is a SKIP only if the model is weak throughout."""
    easy = evidence.step(EASY_AGAIN)
    if mistake := TRANSCRIPTION.mistake(easy):
        return failed(mistake, easy)
    worst = max(clips, key=lambda clip: len(missed(clip)))
    shares = {name: speech.share_heard(clip, name) for clip in clips for name in missed(clip)}
    # Any model may stumble over one sentence.
    if sum(speech.share_heard(easy) - share > MOST_DROP for share in shares.values()) > 1:
        message = f"One sentence is understood well, and {len(shares)} others that are as plain hardly at all"
        return failed(message, worst, details=compared(worst))
    said = quote(phrases.text_of(missed(worst)[-1:]))
    return skipped(f"the model understands too little of {said} to show {subject}")


def script_of(exchange: Exchange) -> audio.Script:
    return exchange.request.files["file"].speech


def length_of(exchange: Exchange) -> str:
    return f"{audio.seconds_of(script_of(exchange)):.0f} s"


def compared(exchange: Exchange) -> list[str]:
    """Two lines for the details of a failure."""
    said, written = phrases.text_of(speech.spoken(exchange)), speech.transcript(exchange)
    return [f"spoken:  {quote(said, 200)}", f"written: {quote(written, 200)}"]


def transcribed(label: str, script: audio.Script, text: str | None = None, **how: Any) -> Exchange:
    """For self-test cases. Without `text`, every word is right."""
    reply = {"text": phrases.text_of(audio.phrases_of(script)) if text is None else text}
    return made.work(label, TRANSCRIPTION, speech.asking(script), reply, **how)


def easy_again(text: str | None = None) -> Exchange:
    return transcribed(EASY_AGAIN, clip_of(speech.EASY_PHRASE), text)


def evidence_of(*exchanges: Exchange, **options: Any) -> Evidence:
    return made.evidence(*exchanges, model=MODEL, **options)
