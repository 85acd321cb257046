"""The streamed text against the tokens' own bytes, and against the same reply sent whole.

A stream is cut into chunks by code of its own, which can drop or double one, or split a character.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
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
    find_garbage,
    made,
    passed,
    quote,
    response_problem,
    server_error,
    skipped,
)

from .copying import CONTROL, CONTROL_TOKENS, Copy, copy_cap, obeys
from .differences import Difference, compare_texts, go_apart
from .prompts import copy_turns
from .replies import REPLACEMENT, STREAMED, WHOLE
from .thoughts import any_text, split_of, split_thought

# Small vocabularies spread each of these characters over several tokens.
PROBE = "so **⌈m/2⌉** is 歯 😀 here"
STREAMED_AGAIN, WHOLE_AGAIN = "streamed again", "whole again"
TRIES = ((STREAMED, WHOLE), (STREAMED_AGAIN, WHOLE_AGAIN))


async def probe(board: Board) -> None:
    logprobs = None if board.lacks("logprobs") else True
    await board.learn_thinking()
    fields: dict[str, Any] = {"messages": copy_turns(CONTROL), **any_text(board, CONTROL_TOKENS)}
    control = await board.chat("control", **fields, logprobs=logprobs, may_refuse=bool(logprobs))
    if board.problem(control):
        return
    if server_error(control):  # If logprobs were not the cause, this fails too.
        logprobs = None
        control = await board.chat("control, no logprobs", **fields)
    # A model that rambles gets ASCII only, or the cap could cut a character. One that has been seen
    # to finish a thought is given room to spare.
    if obeys(control) or (board.thinking and board.thinking.longest):
        fields = {"messages": copy_turns(PROBE), "max_tokens": copy_cap(PROBE)}
    for streamed_label, whole_label in TRIES:
        streamed = await board.chat(streamed_label, **fields, logprobs=logprobs)
        if board.problem(streamed):
            return
        whole = await board.chat(whole_label, **fields, stream=False)
        if board.problem(whole) or between(whole, streamed).kind != "other":
            return


def verdict(evidence: Evidence) -> Verdict:
    control = evidence.find("control")
    if control and server_error(control) and not refuses_logprobs(control):
        return failed(f"control: {response_problem(control)}", control)
    warnings: list[str] = []
    spelled = False
    for streamed in evidence.steps(STREAMED):
        if from_tokens := against_tokens(streamed):
            if from_tokens.is_damage:
                how = words(from_tokens, "they have")
                return failed(f"the stream does not spell its tokens' bytes: {how}", streamed)
            spelled = True
            warnings += beside(from_tokens)

    for streamed_label, whole_label in TRIES:
        streamed, whole = evidence.step(streamed_label), evidence.step(whole_label)
        difference = between(whole, streamed)
        if difference.kind == "replaced":
            return failed(f"U+FFFD stands in place of a character: {words(difference)}", streamed, whole)
        if not difference.is_damage:
            proof = "the unstreamed reply (no token bytes given)"
            if spelled:
                proof = "its tokens' bytes and the unstreamed reply"
            if said(streamed).isascii():
                proof += ", in ASCII only, as the model did not copy"
            return passed(f"the stream spells {proof}", warnings=dict.fromkeys(warnings + beside(difference)))
        warnings.append(f"one stream differed from its unstreamed reply: {words(difference)}")

    replies = [evidence.step(label) for labels in TRIES for label in labels]
    if only_wording_varies(replies):
        return passed("both modes hold the full copy; the words around it vary", warnings=warnings[:1])
    # Greedy replies can differ on a healthy server, but then neither mode repeats itself.
    for first, again in ((STREAMED, streamed), (WHOLE, whole)):
        if between(evidence.step(first), again).kind != "other":
            return failed(
                f"streamed and unstreamed replies differ, twice: {words(difference)}", streamed, whole
            )
    if damage := damaged_copy(replies):
        return failed(f"streamed and unstreamed copies differ, twice: {words(damage)}", streamed, whole)
    if spelled:
        return passed("the stream spells its tokens' bytes; the server's greedy replies vary")
    return skipped("the server gives no token bytes and its greedy replies vary, so nothing can be compared")


def only_wording_varies(replies: list[Exchange]) -> bool:
    """Whether the model, which may say "Sure!" one time and nothing the next, is the cause of the differences.

    A stream that loses or doubles a chunk damages the copy, adds words of the copy, or errs alike each time.
    """
    texts = [exchange.reply.answer for exchange in replies]
    copied = next((text for text in (PROBE, CONTROL) if all(text in each for each in texts)), None)
    if copied is None:
        return False
    around = [text.replace(copied, " ", 1).split() for text in texts]
    if any(word in copied.split() for words in around for word in words):
        return False
    if any(earlier == later for words in around for earlier, later in pairwise(words)):
        return False
    streamed, whole, streamed_again, whole_again = texts
    if (streamed, whole) != (streamed_again, whole_again):
        return True
    return bool(set(around[0]) - set(around[1])) and streamed not in whole


def damaged_copy(replies: list[Exchange]) -> Difference | None:
    """The same test as for whole replies, on the copies alone, for a model that varies the words around them."""
    copies = [copy_in(exchange) for exchange in replies]
    if not all(copies):
        return None
    streamed, whole, streamed_again, whole_again = copies
    first, second = compare_texts(whole, streamed), compare_texts(whole_again, streamed_again)
    is_steady = streamed == streamed_again or whole == whole_again
    return second if first.is_damage and second.is_damage and is_steady else None


def copy_in(exchange: Exchange) -> str:
    """The probe as it came back. It may lack its end, unless the cap took that."""
    answer = exchange.reply.answer
    sent = CONTROL if CONTROL in exchange.request.body else PROBE
    start = answer.find(sent[:5])
    unfinished = answer[start:] if start >= 0 and not exchange.at_cap else ""
    return Copy(sent, answer).body or unfinished


def refuses_logprobs(exchange: Exchange) -> bool:
    """Any other error is a fault, even if the next request gets through."""
    status = error_status(exchange) or 500
    return status < 500 or status == 501 or "logprob" in str(response_problem(exchange)).lower()


def said(exchange: Exchange) -> str:
    """The thought and the answer, wherever this mode keeps them."""
    split = split_of(exchange)
    return f"{split.thought.strip()}\n{split.answer}".strip()


def between(whole: Exchange, streamed: Exchange) -> Difference:
    cut = whole.at_cap or streamed.at_cap
    difference = compare_texts(said(whole), said(streamed), cut=cut)
    one, other = split_of(whole), split_of(streamed)
    # Over hundreds of tokens two greedy thoughts go their own ways, and then only the answers can be compared.
    if (
        whole.request.room
        and difference.kind == "other"
        and go_apart(one.thought.strip(), other.thought.strip())
    ):
        return compare_texts(one.answer, other.answer, cut=cut)
    return difference


def against_tokens(streamed: Exchange) -> Difference | None:
    """None if the bytes are missing or partial."""
    reply = streamed.reply
    tokens = list(reply.tokens)
    if tokens and any(found.fatal for found in find_garbage(tokens[-1].text)):
        tokens.pop()  # Some servers list the stop token.
    # Servers differ in whether logprobs cover a thought and its tags.
    if not tokens or reply.reasoning:
        return None
    if any(token.raw is None or (token.text and not token.raw) for token in tokens):
        return None
    rebuilt = b"".join(token.raw or b"" for token in tokens).decode(errors="replace")
    # ollama reports U+FFFD's bytes for part of a character, and others report only its last part.
    if REPLACEMENT in rebuilt or len(reply.tokens) < len(reply.pieces):
        return None
    difference = compare_texts(split_thought("", rebuilt).answer, reply.answer, cut=streamed.at_cap)
    # Some servers list only part of the tokens. Their text then comes in the stream, in order.
    lists_fewer = len(reply.tokens) + 1 < (reply.generated_tokens or 0)
    shown = iter(reply.content)
    if difference.is_damage and lists_fewer and all(char in shown for char in rebuilt):
        return None
    return difference


def words(difference: Difference, other: str = "the unstreamed reply has") -> str:
    return f"the stream has {quote(difference.got)} where {other} {quote(difference.wanted)}"


def beside(difference: Difference) -> list[str]:
    text = difference.got if REPLACEMENT in difference.got else difference.wanted
    return [f"U+FFFD comes beside an intact character: {quote(text)}"] if difference.kind == "beside" else []


def cases() -> Iterator[Case]:
    good = ["so", " ⌈", "m", "⌉", " here"]
    text = "".join(good)
    short = ["so", " ⌈", "⌉", " here"]

    def stream(chunks: list[str], tokens: list[str] | None = None) -> Exchange:
        exchange = made.chat(STREAMED, chunks)
        if tokens is None:
            return exchange
        entries = [{"token": token, "bytes": list(token.encode())} for token in tokens]
        logprobs = json.dumps({"choices": [{"delta": {}, "logprobs": {"content": entries}}]})
        return made.chat(STREAMED, body=f"data: {logprobs}\n\n".encode() + exchange.body)

    def run(chunks: list[str], tokens: list[str] | None = None, *again: str) -> Evidence:
        steps = [stream(chunks, tokens), made.chat(WHOLE, text, stream=False)]
        if again:
            steps += [made.chat(STREAMED_AGAIN, again[0]), made.chat(WHOLE_AGAIN, again[1], stream=False)]
        return made.evidence(*steps)

    split = ["so", " \ufffd⌈", "m", "\ufffd⌉", " here"]
    halves = ["so", " \ufffd", "\ufffd", "m", "\ufffd", " here"]
    yield Case("the tokens' bytes", run(good, good), Status.PASS, "its tokens' bytes")
    yield Case("a listed stop token", run(good, [*good, "<|im_end|>"]), Status.PASS, "its tokens' bytes")
    yield Case("no logprobs", run(good), Status.PASS, "no token bytes")
    yield Case("partial logprobs", run(good, good[:2]), Status.PASS, "no token bytes")
    yield Case("U+FFFD's bytes in logprobs", run(good, halves), Status.PASS, "no token bytes")
    yield Case("U+FFFD beside the character", run(split, good), Status.PASS, "beside an intact character")
    yield Case("U+FFFD in its place", run(halves), Status.FAIL, "in place of")
    yield Case("a chunk that its token outlives", run(short, good), Status.FAIL, "they have")
    yield Case("a lost chunk", run(short, None, "".join(short), text), Status.FAIL, "differ, twice")
    yield Case("lost chunks, at random", run(short, None, "so here", text), Status.FAIL, "differ, twice")
    yield Case("a cold prompt differs", run(short, None, text, text), Status.PASS, "one stream differed")
    yield Case("replies that vary", run(short, None, "Hello.", "Hi."), Status.SKIP, "vary")

    def worded(*copies: str) -> Evidence:
        labels = (label for labels in TRIES for label in labels)
        texts = map(str.__add__, ("Sure! ", "", "Okay: ", "Right. "), copies)
        return made.evidence(
            *(
                made.chat(label, text, stream="whole" not in label)
                for label, text in zip(labels, texts, strict=True)
            )
        )

    yield Case("other words around the copy", worded(*[PROBE] * 4), Status.PASS, "around it vary")
    yield Case(
        "they hide no loss", worded(*[PROBE.replace("歯", ""), PROBE] * 2), Status.FAIL, "copies differ"
    )
    yield Case("nor a lost end", worded(*[PROBE[:-5], PROBE] * 2), Status.FAIL, "copies differ")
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
