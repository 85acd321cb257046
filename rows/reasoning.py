"""A finished thought is kept apart from the answer in the same way, streamed and whole.

Each mode has a parser of its own, and one of them can leave the template's markup in the content.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Tokens,
    Verdict,
    failed,
    made,
    passed,
    quote,
    skipped,
)

from .replies import STREAMED, WHOLE
from .telling import failed_at
from .thoughts import Split, closed_mid_word, markup_left, split_of, thinks

QUESTION = "What is 2+2? Answer with one number."
# The first is enough to see whether the model thinks at all.
MAX_TOKENS = 40
LONGEST_NOTE = 40_000
WITH_ROOM = "streamed, with room"
PLACES = {"field": "in the reasoning field", "inline": "inline in the content", "none": "nowhere apart"}


async def probe(board: Board) -> None:
    how: dict[str, Any] = {"max_tokens": MAX_TOKENS, "thinking": True, "room": False}
    streamed = await board.chat(STREAMED, QUESTION, **how)
    # A thought with no opening tag shows only when it ends.
    if streamed.at_cap and not board.problem(streamed):
        how["room"] = True
        streamed = await board.chat(WITH_ROOM, QUESTION, **how)
    if board.problem(streamed):
        return
    if board.reference:
        board.note("thought", board.reference.pieces(split_of(streamed).thought[:LONGEST_NOTE]))
    if not still_thinking(streamed):
        await board.chat(WHOLE, QUESTION, stream=False, **how)


def still_thinking(exchange: Exchange) -> bool:
    return exchange.at_cap and not split_of(exchange).finished


def verdict(evidence: Evidence) -> Verdict:
    streamed_label = WITH_ROOM if evidence.find(WITH_ROOM) else STREAMED
    for label in (streamed_label, WHOLE):
        exchange = evidence.step(label)
        if markup := markup_left(exchange.reply.reasoning, exchange.reply.content, cut=exchange.at_cap):
            return failed_at(exchange, markup)
        if still_thinking(exchange):
            cap = exchange.request.fields.get("max_tokens", MAX_TOKENS)
            return skipped(f"the model was still thinking after {cap} tokens, so there is no split to check")
    streamed, whole = evidence.step(streamed_label), evidence.step(WHOLE)
    one, other = split_of(streamed), split_of(whole)
    if difference := differently_split(one, other):
        return failed(difference, streamed, whole)
    if not one.finished:
        return skipped("the model thought and gave no answer, in both modes")
    if not (thinks(streamed) or thinks(whole)):
        return passed("the model did not think, and neither mode left template markup in the content")

    pieces = [piece.text for piece in streamed.reply.pieces if piece.thinking]
    fragment = closed_mid_word(Tokens(one.thought, evidence.notes.get("thought"), pieces), one.answer)
    warnings = [f"the thought was closed in the middle of a word, at {quote(fragment)}"] if fragment else []
    message = f"both modes keep the thought {PLACES[one.place]}, and no markup is left"
    return passed(message, warnings=warnings)


def differently_split(streamed: Split, whole: Split) -> str | None:
    if streamed.place != whole.place and (streamed.thought.strip() or whole.thought.strip()):
        return f"the thought is {PLACES[streamed.place]} when streamed, but {PLACES[whole.place]} when unstreamed"
    thoughts = ["".join(each.thought.split()) for each in (streamed, whole)]
    answers = ["".join(each.answer.split()) for each in (streamed, whole)]
    if answers[0] == answers[1] or not any(thoughts):
        return None
    # The words may differ on a healthy server. Wrong is the same words, cut elsewhere or lost at the cut.
    moved = thoughts[0] + answers[0] == thoughts[1] + answers[1]
    shorter, longer = sorted((streamed.answer, whole.answer), key=len)
    # A cut loses the start of a sentence. "Sure! 4" or "It is 4" against "4" is another wording.
    lost = longer.removesuffix(shorter).strip()
    is_reworded = lost.endswith(("!", ".", ":", ",", "=")) or (" " in lost and " " not in shorter)
    clipped = thoughts[0] == thoughts[1] and longer.endswith(shorter) and not (shorter and is_reworded)
    if moved or clipped or streamed.finished != whole.finished:
        return f"the answer is {quote(streamed.answer)} streamed, but {quote(whole.answer)} unstreamed"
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
    yield Case("one answer has a preface", run((apart[0], f"Sure! {apart[1]}"), apart), Status.PASS)
    yield Case("no thought", run(("", "4")), Status.PASS, "did not think")
    yield Case("closed in a word", run(("That is proba", "4")), Status.PASS, "middle of a word, at 'proba'")
    yield Case("inline in one mode", run(apart, inline), Status.FAIL, "inline in the content when unstreamed")
    stock = replace(run(apart, inline), model=replace(made.NPU_MODEL, id="qwen3.5:4b"))
    yield Case("the same as FastFlowLM ships", stock, Status.FAIL, "issues/739")
    yield Case("the tags are just dropped", run(("", " ".join(apart)), apart), Status.FAIL, "nowhere apart")
    yield Case("a closing tag is left", run((apart[0], "</think>4")), Status.FAIL, "'</think>'")
    yield Case("a channel is left", run(("", "<|channel|>final<|message|>4")), Status.FAIL, "<|channel|>")
    unsplit = (" ".join(apart), "")
    yield Case("the answer stays in the thought", run(unsplit, apart), Status.FAIL, "'' streamed")
    yield Case("its first word is lost", run((apart[0], "is 4."), apart), Status.FAIL, "'is 4.' streamed")
    yield Case("a cut thought", run(("Let me", ""), finish="length"), Status.SKIP, "still thinking")


ROW = Row(
    name="chat-reasoning",
    catches="a thought that leaks into the answer in one mode, or template markup left in the content",
    order=35,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
