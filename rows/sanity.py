"""Easy questions, then a long count whose every token is known.

Word salad matches no pattern, and a decode can start well and decay hundreds of tokens later.
"""

import re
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
from releasecheck.text.counting import follow_count, numbers_ascend
from releasecheck.text.loops import Tokens, describe_loop, find_loop

QUESTIONS = {
    "What is the capital of France?": "Paris",
    "What is the capital of Japan?": "Tokyo",
    "What is the opposite of hot?": "cold",
}
COUNT_TURNS = ["Count from 1 to 12.", ", ".join(map(str, range(1, 13))), "Count from 1 to 400."]
ANSWER_TOKENS, WORDY_TOKENS, COUNT_TOKENS = 20, 72, 352
QUESTION, COUNT = "question", "count"


async def probe(board: Board) -> None:
    async def ask(label: str, messages: str | list[str], cap: int, expected: str | None = None) -> Exchange:
        exchange = await board.chat(label, messages, max_tokens=cap, expected=expected)
        if board.reference:
            board.note(label, board.reference.pieces(exchange.reply.content[: 20 * cap]))
        return exchange

    asked = []
    for number, (question, answer) in enumerate(QUESTIONS.items(), 1):
        asked.append(
            await ask(f"{QUESTION} {number}", f"{question} Answer in one word.", ANSWER_TOKENS, answer)
        )
        if asked[-1].ending != "complete":
            return
    # A wordy or thinking model may not have come to the point yet.
    if not any(map(is_right, asked)) and any(exchange.at_cap for exchange in asked):
        question, answer = next(iter(QUESTIONS.items()))
        await ask(f"{QUESTION} 1, with room", f"{question} Answer in one word.", WORDY_TOKENS, answer)
    await ask(COUNT, COUNT_TURNS, COUNT_TOKENS)


def is_right(exchange: Exchange) -> bool:
    return bool(re.search(rf"\b{exchange.request.expected}\b", exchange.reply.answer, re.IGNORECASE))


def verdict(evidence: Evidence) -> Verdict:
    asked = list(evidence.steps(QUESTION))
    count = evidence.step(COUNT)
    for exchange in (*asked, count):
        if loop := loop_in(evidence, exchange):
            return failed(f"{exchange.label}: the answer is known, but the reply loops: {loop}", exchange)

    right = {exchange.request.expected for exchange in asked if is_right(exchange)}
    wrong = [e for e in asked if e.request.expected not in right and not e.reply.only_thought]
    mistakes = [f"{quote(e.reply.answer, 40)} instead of {e.request.expected}" for e in wrong]
    if not right and len(wrong) == len(asked) > 0:
        return failed(f"every easy question was answered wrongly: {', '.join(mistakes[:3])}", *wrong)

    content, answer = count.reply.content, count.reply.answer
    found = follow_count(answer)
    tokens, start = tokens_of(evidence, count), content.rfind(answer)
    if found.broken:
        good, bad = answer[max(0, found.end - 16) : found.end], answer[found.end :]
        where = place(count, tokens, tokens.index_at(start + len(answer) - len(bad.lstrip(", "))))
        message = f"the count went wrong at {where}: after {quote(good)} came {quote(bad, 40)}"
        return failed(message, count)
    if not right and not found.numbers:
        return skipped("the model spent its tokens on thinking, so there is no answer to check")

    warnings = [f"an easy question got {mistake}" for mistake in mistakes]
    if found.slip is not None:
        warnings.append(
            f"the count slipped once, at {place(count, tokens, tokens.index_at(start + found.slip))}"
        )
    if not found.numbers:
        warnings.append(f"no long decode was checked, as the model did not count: {quote(answer or content)}")
    reach = place(count, tokens, tokens.index_at(start + found.end - 1))
    counted = f"; the count held to {found.last}, at {reach}" if found.numbers else ""
    return passed(f"{len(right)} of {len(QUESTIONS)} easy questions right{counted}", warnings=warnings)


def tokens_of(evidence: Evidence, exchange: Exchange) -> Tokens:
    streamed = [piece.text for piece in exchange.reply.pieces if not piece.thinking]
    return Tokens.best(exchange.reply.content, evidence.notes.get(exchange.label), streamed)


def loop_in(evidence: Evidence, exchange: Exchange) -> str | None:
    tokens, answer = tokens_of(evidence, exchange), exchange.reply.answer
    counting = exchange.label == COUNT and numbers_ascend(answer)
    loop = find_loop(tokens, counting=counting)
    # A thought is free prose.
    if not answer or not loop or loop.start < tokens.index_at(exchange.reply.content.rfind(answer)):
        return None
    return describe_loop(tokens, loop, place(exchange, tokens, loop.start))


def place(exchange: Exchange, tokens: Tokens, index: int) -> str:
    """A token's number in the reply. Chunks that hold several tokens are scaled by the server's count."""
    thought = sum(piece.thinking for piece in exchange.reply.pieces)
    seen, generated = thought + len(tokens.ids), exchange.reply.usage.completion_tokens
    if generated and abs(generated - seen) > 2:
        return f"about token {(thought + index + 1) * generated // max(1, seen)}"
    return f"token {thought + index + 1}"


def cases() -> Iterator[Case]:
    def numbers(last: int) -> str:
        return ", ".join(map(str, range(1, last + 1)))

    right = tuple(QUESTIONS.values())

    def run(answers: tuple[str, ...] = right, count: str = numbers(90), **options: Any) -> Evidence:
        steps = [
            made.chat(f"{QUESTION} {number}", answer, expected=expected)
            for number, (answer, expected) in enumerate(zip(answers, right, strict=True), 1)
        ]
        return made.evidence(*steps, made.chat(COUNT, count, finish="length"), **options)

    salad = "A TA, PT A PTma."
    steps = "Paris. It is big. Step 7 done. Step 14 done. Step 21 done. Step 28 done. Step 35 done."
    yield Case("right answers", run(), Status.PASS, "3 of 3 easy questions right; the count held to 90")
    yield Case("one wrong answer", run(("It is Paris.", "Kyoto", "Cold.")), Status.PASS, "'Kyoto' instead of")
    yield Case("a model that gives up", run(count=numbers(20) + ", and so on."), Status.PASS, "held to 20")
    yield Case("a model that will not count", run(count="That is too long."), Status.PASS, "did not count")
    wordy = " ".join(f"Number {number}." for number in range(1, 30))
    yield Case("a count in words is no loop", run(count=wordy), Status.PASS)
    yield Case("word salad", run((salad,) * 3, salad), Status.FAIL, "every easy question")
    yield Case("decay", run(count=f"{numbers(280)}, {salad}"), Status.FAIL, "at token 281: after")
    decay = f"{numbers(9)}, {salad}"
    yield Case("--tokenizer places it", run(count=decay, notes={COUNT: list(decay)}), Status.FAIL, "token 28")
    yield Case(
        "a count that starts again", run(count=f"{numbers(70)}, {numbers(9)}"), Status.FAIL, "token 71"
    )
    yield Case("a stuck count", run(count=numbers(70) + ", 71, 72" * 9), Status.FAIL, "loops")
    looped = run((steps, "Tokyo", "cold"))
    yield Case(
        "a loop with numbers", looped, Status.FAIL, "token 5, after the last good sentence 'It is big.'"
    )
    yield Case("a run of one character", run(("2+!!!!!!!!", "Tokyo", "cold")), Status.FAIL, "run of 8 '!'")
    thought = "<think>The user asks"
    yield Case("nothing but thinking", run((thought,) * 3, thought), Status.SKIP, "thinking")


ROW = Row(
    name="chat-sanity",
    catches="word salad, loops, and a good start that decays later in a long reply",
    order=30,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
