"""The streamed text against the tokens' own bytes, and against the same reply sent whole.

A stream is cut into chunks by code of its own, which can drop or double one, or split a character.
"""

import json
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
    server_error,
    skipped,
)
from releasecheck.text.copying import CONTROL, CONTROL_TOKENS, copy_cap, copy_turns
from releasecheck.text.garbage import find_garbage
from releasecheck.text.thoughts import split_thought
from releasecheck.text.transcript import REPLACEMENT, Difference, compare_texts

# Small vocabularies spread each of these characters over several tokens.
PROBE = "so **⌈m/2⌉** is 歯 😀 here"
STREAMED, WHOLE, STREAMED_AGAIN, WHOLE_AGAIN = "streamed", "whole", "streamed again", "whole again"


async def probe(board: Board) -> None:
    logprobs = None if board.lacks("logprobs") else True
    fields: dict[str, Any] = {"messages": copy_turns(CONTROL), "max_tokens": CONTROL_TOKENS}
    control = await board.chat("control", **fields, logprobs=logprobs, may_refuse=bool(logprobs))
    if board.problem(control):
        return
    if server_error(control):  # If logprobs were not the cause, this fails too.
        logprobs = None
        control = await board.chat("control, no logprobs", **fields)
    # A model that rambles or thinks gets ASCII only, or the cap could cut a character.
    if CONTROL in control.reply.answer.lower() and not control.at_cap:
        fields = {"messages": copy_turns(PROBE), "max_tokens": copy_cap(PROBE)}
    for labels in ((STREAMED, WHOLE), (STREAMED_AGAIN, WHOLE_AGAIN)):
        streamed = await board.chat(labels[0], **fields, logprobs=logprobs)
        if board.problem(streamed):
            return
        whole = await board.chat(labels[1], **fields, stream=False)
        if board.problem(whole) or between(whole, streamed).kind != "other":
            return


def verdict(evidence: Evidence) -> Verdict:
    warnings: list[str] = []
    spelled = False
    for streamed in evidence.steps(STREAMED):
        if (difference := against_tokens(streamed)) is None:
            continue
        if difference.kind in ("replaced", "other"):
            return failed(
                f"the stream does not spell its tokens' bytes: {words(difference, 'they have')}", streamed
            )
        spelled = True
        warnings += beside(difference)

    pairs = [
        (whole, evidence.step(label))
        for label, twin in ((STREAMED, WHOLE), (STREAMED_AGAIN, WHOLE_AGAIN))
        if (whole := evidence.find(twin))
    ]
    for whole, streamed in pairs:
        difference = between(whole, streamed)
        if difference.kind == "replaced":
            return failed(f"U+FFFD stands in place of a character: {words(difference)}", streamed, whole)
        if difference.kind == "other":
            warnings.append(f"one stream differed from its whole reply: {words(difference)}")
            continue
        proof = (
            "its tokens' bytes and the whole reply" if spelled else "the whole reply (no token bytes given)"
        )
        only_ascii = ", in ASCII only, as the model did not copy" if said(streamed).isascii() else ""
        return passed(
            f"the stream spells {proof}{only_ascii}", warnings=dict.fromkeys(warnings + beside(difference))
        )

    whole, streamed = evidence.step(WHOLE_AGAIN), evidence.step(STREAMED_AGAIN)
    # Greedy replies can differ on a healthy server, but then neither mode repeats itself.
    if len(pairs) == 2 and any(between(*twins).kind != "other" for twins in zip(*pairs, strict=True)):
        message = f"streamed and whole replies differ, twice: {words(between(whole, streamed))}"
        return failed(message, streamed, whole)
    if spelled:
        return passed("the stream spells its tokens' bytes; the server's greedy replies vary")
    return skipped("the server gives no token bytes and its greedy replies vary, so nothing can be compared")


def said(exchange: Exchange) -> str:
    """The thought and the answer, wherever this mode keeps them."""
    split = split_thought(exchange.reply.reasoning, exchange.reply.content)
    return f"{split.thought.strip()}\n{split.answer}".strip()


def between(whole: Exchange, streamed: Exchange) -> Difference:
    return compare_texts(said(whole), said(streamed), cut=whole.at_cap or streamed.at_cap)


def against_tokens(streamed: Exchange) -> Difference | None:
    """None if the bytes are missing or partial."""
    reply = streamed.reply
    tokens = list(reply.tokens)
    if tokens and any(found.fatal for found in find_garbage(tokens[-1].text)):
        tokens.pop()  # Some servers list the stop token.
    # Servers differ in whether logprobs cover a thought and its tags.
    if (
        not tokens
        or reply.reasoning
        or any(token.raw is None or (token.text and not token.raw) for token in tokens)
    ):
        return None
    rebuilt = b"".join(token.raw or b"" for token in tokens).decode(errors="replace")
    # ollama reports U+FFFD's bytes for part of a character, and others report only its last part.
    if REPLACEMENT in rebuilt or len(reply.tokens) < len(reply.pieces):
        return None
    difference = compare_texts(split_thought("", rebuilt).answer, reply.answer, cut=streamed.at_cap)
    shown = iter(reply.content)
    is_partial = len(reply.tokens) + 1 < (reply.generated_tokens or 0) and all(
        char in shown for char in rebuilt
    )
    return None if difference.kind in ("replaced", "other") and is_partial else difference


def words(difference: Difference, other: str = "the whole reply has") -> str:
    return f"the stream has {quote(difference.got)} where {other} {quote(difference.wanted)}"


def beside(difference: Difference) -> list[str]:
    text = difference.got if REPLACEMENT in difference.got else difference.wanted
    return [f"U+FFFD comes beside a whole character: {quote(text)}"] if difference.kind == "beside" else []


def cases() -> Iterator[Case]:
    good = ["so", " ⌈", "m", "⌉", " here"]
    text = "".join(good)
    short = ["so", " ⌈", "⌉", " here"]

    def stream(chunks: list[str], tokens: list[str] | None = None, label: str = STREAMED) -> Exchange:
        exchange = made.chat(label, chunks)
        if tokens is None:
            return exchange
        entries = [{"token": token, "bytes": list(token.encode())} for token in tokens]
        logprobs = json.dumps({"choices": [{"delta": {}, "logprobs": {"content": entries}}]})
        return made.chat(label, body=f"data: {logprobs}\n\n".encode() + exchange.body)

    def run(chunks: list[str], tokens: list[str] | None = None, *again: str) -> Evidence:
        steps = [stream(chunks, tokens), made.chat(WHOLE, text, stream=False)]
        if again:
            steps += [
                stream([again[0]], label=STREAMED_AGAIN),
                made.chat(WHOLE_AGAIN, again[1], stream=False),
            ]
        return made.evidence(*steps)

    split = ["so", " \ufffd⌈", "m", "\ufffd⌉", " here"]
    halves = ["so", " \ufffd", "\ufffd", "m", "\ufffd", " here"]
    yield Case("the tokens' bytes", run(good, good), Status.PASS, "its tokens' bytes")
    yield Case("a listed stop token", run(good, [*good, "<|im_end|>"]), Status.PASS, "its tokens' bytes")
    yield Case("no logprobs", run(good), Status.PASS, "no token bytes")
    yield Case("partial logprobs", run(good, good[:2]), Status.PASS, "no token bytes")
    yield Case("U+FFFD's bytes in logprobs", run(good, halves), Status.PASS, "no token bytes")
    yield Case("U+FFFD beside the character", run(split, good), Status.PASS, "beside a whole character")
    yield Case("U+FFFD in its place", run(halves), Status.FAIL, "in place of")
    yield Case("a chunk that its token outlives", run(short, good), Status.FAIL, "they have")
    yield Case("a lost chunk", run(short, None, "".join(short), text), Status.FAIL, "differ, twice")
    yield Case("lost chunks, at random", run(short, None, "so here", text), Status.FAIL, "differ, twice")
    yield Case(
        "a cold prompt rounds otherwise", run(short, None, text, text), Status.PASS, "one stream differed"
    )
    yield Case("replies that vary", run(short, None, "Hello.", "Hi."), Status.SKIP, "vary")
    thinking = made.chat(STREAMED, reasoning="The user wants", finish="length")
    inline = made.chat(WHOLE, "<think>\nThe user wants me", stream=False, usage=(9, 16), max_tokens=16)
    yield Case("a thought that the cap cut", made.evidence(thinking, inline), Status.PASS, "ASCII only")


ROW = Row(
    name="chat-transcript",
    catches="a stream that drops, doubles or breaks text that the model generated",
    order=31,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
