"""Whether the model's turn ends. A part of the messages row, which also learns here how much room a reply needs."""

import re

from releasecheck.api import Board, Evidence, Exchange, Verdict, failed, passed, quote

from .prompts import EASY

SHORT, ROOMY = "one word", "with room, one word"
ANSWER_TOKENS, ROOMY_TOKENS = 20, 1536
WITNESSES = 2
# What is left of a turn's header once its special tokens are taken out: on a line of its own, or glued on.
_NEXT_TURN = re.compile(r"(?:\n[# ]*|(?<=[.!?]) ?|(?<=\w))(assistant|user|human|model) ?[\n:]", re.IGNORECASE)


async def probe(board: Board) -> int | None:
    """The cap that this model needs for a short answer. None if its turn does not end, or a request failed."""
    ran_on = 0
    for label, tokens, questions in (
        (SHORT, ANSWER_TOKENS, EASY),
        (ROOMY, ROOMY_TOKENS, EASY[:WITNESSES]),
    ):
        for number, (question, answer) in enumerate(questions, 1):
            sent = await board.chat(
                f"{label} {number}",
                f"{question} Answer in one word.",
                max_tokens=tokens,
                expected=answer,
                patience=max(1, tokens / 512),
            )
            ran_on += bool(next_speaker(sent))
            if board.problem(sent) or ran_on == WITNESSES:
                return None
            if has_ended(sent):
                await ask_unstreamed(board)
                return tokens
    return None


async def ask_unstreamed(board: Board) -> None:
    """A backend may have a decoding loop for each mode."""
    for number, (question, answer) in enumerate(EASY[:WITNESSES], 1):
        label, asked = f"{SHORT}, unstreamed {number}", f"{question} Answer in one word."
        sent = await board.chat(label, asked, max_tokens=ANSWER_TOKENS, stream=False, expected=answer)
        if not next_speaker(sent):
            return


def next_speaker(exchange: Exchange) -> str | None:
    """The role in which a reply goes on after its answer."""
    after_the_answer = exchange.reply.answer.find(str(exchange.request.expected))
    match = _NEXT_TURN.search(exchange.reply.answer, after_the_answer) if after_the_answer >= 0 else None
    return match[1] if match else None


def has_ended(exchange: Exchange) -> bool:
    return not exchange.at_cap and not next_speaker(exchange)


def judge(evidence: Evidence) -> Verdict:
    evidence.step(f"{SHORT} 1")
    replies = [*evidence.steps(SHORT), *evidence.steps(ROOMY)]
    ran_on = list(filter(next_speaker, replies))
    if len(ran_on) >= WITNESSES:
        said = f"it goes on as {next_speaker(ran_on[0])!r}, in {quote(ran_on[0].reply.answer)}"
        return failed(f"the model's turn does not end: {said}", *ran_on)
    if any(map(has_ended, replies)):
        return passed("the model's turn ends")
    last = evidence.step(f"{ROOMY} {WITNESSES}")
    what = "thought" if last.reply.only_thought else "turn"
    said = f"asked for one word, it ran to the cap of {ROOMY_TOKENS} tokens twice"
    return failed(f"the model's {what} does not end: {said}", *evidence.steps(ROOMY))
