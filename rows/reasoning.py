"""A finished thought is kept apart from the answer in the same way, streamed and whole.

Each mode has a parser of its own, and one of them can leave the template's markup in the content.
"""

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
    skipped,
)
from releasecheck.text.loops import Tokens
from releasecheck.text.thoughts import Split, closed_mid_word, markup_left, split_thought

QUESTION = "What is 2+2? Answer with one number."
MAX_TOKENS = 160
STREAMED, WHOLE = "streamed", "whole"
PLACES = {"field": "in the reasoning field", "inline": "inline in the content", "none": "nowhere apart"}


async def probe(board: Board) -> None:
    streamed = await board.chat(STREAMED, QUESTION, max_tokens=MAX_TOKENS, thinking=True)
    if board.problem(streamed):
        return
    if board.reference:
        board.note("thought", board.reference.pieces(split(streamed).thought[: 20 * MAX_TOKENS]))
    if not still_thinking(streamed):
        await board.chat(WHOLE, QUESTION, max_tokens=MAX_TOKENS, thinking=True, stream=False)
    if board.lacks("thinking-reset") and split(streamed).place != "none":
        await board.chat("thinking off again", QUESTION, max_tokens=4, may_be_empty=True)


def split(exchange: Exchange) -> Split:
    return split_thought(exchange.reply.reasoning, exchange.reply.content)


def still_thinking(exchange: Exchange) -> bool:
    return exchange.at_cap and not split(exchange).finished


def verdict(evidence: Evidence) -> Verdict:
    for label in (STREAMED, WHOLE):
        exchange = evidence.step(label)
        if markup := markup_left(exchange.reply.reasoning, exchange.reply.content, cut=exchange.at_cap):
            return failed(f"{label}: {markup}", exchange)
        if still_thinking(exchange):
            return skipped(
                f"the model was still thinking after {MAX_TOKENS} tokens, so there is no split to check"
            )
    streamed, whole = evidence.step(STREAMED), evidence.step(WHOLE)
    one, other = split(streamed), split(whole)
    if difference := differently_split(one, other):
        return failed(difference, streamed, whole)
    if not one.finished:
        return skipped("the model thought and gave no answer, in both modes")
    if not (one.thought.strip() or other.thought.strip()):
        return passed("the model did not think, and neither mode left template markup in the content")

    pieces = [piece.text for piece in streamed.reply.pieces if piece.thinking]
    fragment = closed_mid_word(Tokens.best(one.thought, evidence.notes.get("thought"), pieces), one.answer)
    warnings = [f"the thought was closed in the middle of a word, at {quote(fragment)}"] if fragment else []
    return passed(
        f"both modes keep the thought {PLACES[one.place]}, and no markup is left", warnings=warnings
    )


def differently_split(streamed: Split, whole: Split) -> str | None:
    if streamed.place != whole.place and (streamed.thought.strip() or whole.thought.strip()):
        return f"the thought is {PLACES[streamed.place]} when streamed, but {PLACES[whole.place]} when whole"
    thoughts = ["".join(each.thought.split()) for each in (streamed, whole)]
    answers = ["".join(each.answer.split()) for each in (streamed, whole)]
    if answers[0] == answers[1] or not any(thoughts):
        return None
    # The words may differ on a healthy server. Wrong is the same words, cut elsewhere or lost at the cut.
    moved = thoughts[0] + answers[0] == thoughts[1] + answers[1]
    clipped = thoughts[0] == thoughts[1] and max(answers, key=len).endswith(min(answers, key=len))
    if moved or clipped or streamed.finished != whole.finished:
        return f"the answer is {quote(streamed.answer)} streamed, but {quote(whole.answer)} whole"
    return None


def cases() -> Iterator[Case]:
    def run(streamed: tuple[str, str], whole: tuple[str, str] | None = None, **how: Any) -> Evidence:
        whole = whole or streamed
        return made.evidence(
            made.chat(STREAMED, streamed[1], reasoning=streamed[0], **how),
            made.chat(WHOLE, whole[1], reasoning=whole[0], stream=False, **how),
        )

    apart, inline = ("That is easy.", "It is 4."), ("", "<think>\nThat is easy.\n</think>\n\nIt is 4.")
    yield Case("a reasoning field", run(apart), Status.PASS, "in the reasoning field")
    yield Case("inline in both modes", run(inline), Status.PASS, "inline")
    yield Case("other words, the same split", run(apart, ("Simple.", "4")), Status.PASS)
    yield Case("no thought", run(("", "4")), Status.PASS, "did not think")
    yield Case("closed in a word", run(("That is proba", "4")), Status.PASS, "middle of a word, at 'proba'")
    yield Case("inline in one mode", run(apart, inline), Status.FAIL, "inline in the content when whole")
    yield Case("the tags are just dropped", run(("", " ".join(apart)), apart), Status.FAIL, "nowhere apart")
    yield Case("a closing tag is left", run((apart[0], "</think>4")), Status.FAIL, "'</think>'")
    yield Case("a channel is left", run(("", "<|channel|>final<|message|>4")), Status.FAIL, "<|channel|>")
    yield Case(
        "the answer stays in the thought", run((" ".join(apart), ""), apart), Status.FAIL, "'' streamed"
    )
    yield Case("its first word is lost", run((apart[0], "is 4."), apart), Status.FAIL, "'is 4.' streamed")
    yield Case(
        "the cap cuts the thought", run(("Let me", ""), finish="length"), Status.SKIP, "still thinking"
    )


ROW = Row(
    name="chat-reasoning",
    catches="a thought that leaks into the answer in one mode, or template markup left in the content",
    order=35,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
