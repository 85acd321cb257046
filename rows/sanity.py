"""Easy questions, then a long count whose every token is known.

Word salad matches no pattern, and a decode can start well and decay hundreds of tokens later.
"""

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
    Tokens,
    Verdict,
    failed,
    made,
    passed,
    quote,
    skipped,
)

from .counting import follow_count, is_salad, numbers_ascend
from .hidden_cap import filled_the_context
from .prompts import COUNTING, EASY, FRANCE, Easy, copied_count
from .telling import failed_at
from .thoughts import thinks

ANSWER_TOKENS, WORDY_TOKENS, COUNT_TOKENS = 20, 72, 352
QUESTION, COUNT, COPIED_COUNT = "question", "count", "copied count"


async def probe(board: Board) -> None:
    async def send(label: str, messages: Sequence[str], cap: int, expected: str | None = None) -> Exchange:
        exchange = await board.chat(label, messages, max_tokens=cap, expected=expected)
        if board.reference:
            board.note(
                label, board.reference.pieces(exchange.reply.content[: 20 * (cap + exchange.request.room)])
            )
        return exchange

    async def ask(label: str, easy: Easy, cap: int) -> Exchange:
        return await send(label, f"{easy.question} Answer in one word.", cap, easy.answer)

    asked = []
    for number, easy in enumerate(EASY, 1):
        asked.append(await ask(f"{QUESTION} {number}", easy, ANSWER_TOKENS))
        if asked[-1].ending != "complete":
            return
    # A wordy model may not have come to the point yet.
    if not any(map(is_right, asked)) and any(exchange.at_cap for exchange in asked):
        await ask(f"{QUESTION} 1, with room", FRANCE, WORDY_TOKENS)
    count = await send(COUNT, COUNTING, COUNT_TOKENS)
    # A model that abridged or declined has not decoded for long. A number takes two tokens or more.
    followed = follow_count(count.reply.answer)
    is_long = count.at_cap or followed.numbers >= COUNT_TOKENS // 2
    if not (board.problem(count) or is_long or followed.broken):
        await send(COPIED_COUNT, copied_count(COUNT_TOKENS // 2), COUNT_TOKENS)


def is_right(exchange: Exchange) -> bool:
    return bool(re.search(rf"\b{exchange.request.expected}\b", exchange.reply.answer, re.IGNORECASE))


def answers_another(exchange: Exchange) -> bool:
    """A board whose output is stuck, or one request behind, is fluent and sometimes right."""
    return any(re.search(rf"\b{easy.answer}\b", exchange.reply.answer, re.IGNORECASE) for easy in EASY)


def is_cut_early(evidence: Evidence, exchange: Exchange) -> bool:
    """Some servers leave a thought, or the tokens that show no text, out of their count."""
    cap, counted = exchange.request.fields.get("max_tokens"), exchange.reply.usage.completion_tokens
    if exchange.reply.finish_reason != "length" or not (cap and counted):
        return False
    is_early = max(counted, len(exchange.reply.pieces)) < 0.9 * min(cap, COUNT_TOKENS)
    return is_early and not filled_the_context(evidence, exchange)


def verdict(evidence: Evidence) -> Verdict:
    asked = list(evidence.steps(QUESTION))
    counts = [evidence.step(COUNT), *evidence.steps(COPIED_COUNT)]
    for exchange in (*asked, *counts):
        if loop := loop_in(evidence, exchange):
            return failed_at(exchange, f"the answer is known, but the reply loops: {loop}")

    right = {exchange.request.expected for exchange in asked if is_right(exchange)}
    wrong = [e for e in asked if e.request.expected not in right and not e.reply.only_thought]
    mistakes = [f"{quote(e.reply.answer, 40)} instead of {e.request.expected}" for e in wrong]
    # A thought may have left no room for an answer. That excuses no other reply.
    plainly_wrong = {exchange.request.expected for exchange in wrong if not thinks(exchange)}
    if not right and (len(wrong) == len(asked) > 0 or len(plainly_wrong) > 1):
        cause = "every easy question was answered wrongly"
        return failed(f"{cause}: {', '.join(mistakes[:3])}", *wrong).headed(cause, mistakes[:3])

    if len(stale := list(filter(answers_another, wrong))) > 1:
        details = [
            f"{each.step}: {quote(each.reply.answer, 40)} for {each.request.expected}" for each in stale
        ]
        return failed("Questions get the answer to an earlier question.", *stale, details=details)

    judged = [(count, judge_count(evidence, count)) for count in counts]
    for _, counting in judged:
        if counting.status is Status.FAIL:
            return counting
    count, counting = max(judged, key=lambda pair: follow_count(pair[0].reply.answer).numbers)
    if not right and not follow_count(count.reply.answer).numbers:
        return skipped("the model spent its tokens on thinking, so there is no answer to check")
    warnings = [*(f"an easy question got {mistake}" for mistake in mistakes), *counting.warnings]
    return passed(f"{len(right)} of {len(EASY)} easy questions right{counting.message}", warnings=warnings)


def judge_count(evidence: Evidence, exchange: Exchange) -> Verdict:
    """A PASS's message is the end of the row's."""
    content, answer = exchange.reply.content, exchange.reply.answer
    tokens = tokens_of(evidence, exchange)

    def place_of(offset: int) -> str:
        return place(exchange, tokens, tokens.index_at(content.rfind(answer) + offset))

    count = follow_count(answer)
    if count.broken:
        good, bad = answer[max(0, count.end - 16) : count.end], answer[count.end :]
        where = place_of(len(answer) - len(bad.lstrip(", ")))
        return failed(f"the count went wrong at {where}: after {quote(good)} came {quote(bad, 40)}", exchange)
    if is_salad(answer):
        return failed(f"word salad came in place of the count: {quote(answer)}", exchange)
    if is_cut_early(evidence, exchange):
        cap = exchange.request.fields["max_tokens"]
        sizes = f"{exchange.reply.generated_tokens} tokens, though max_tokens was {cap}"
        return failed(f"The server has a hidden cap: it cut a reply after {sizes}.", exchange)
    if not count.numbers:
        unchecked = f"no long decode was checked, as the model did not count: {quote(answer or content)}"
        return passed("", warnings=[unchecked])
    warnings = [] if count.slip is None else [f"the count slipped once, at {place_of(count.slip)}"]
    return passed(f"; the count held to {count.last}, at {place_of(count.end - 1)}", warnings=warnings)


def tokens_of(evidence: Evidence, exchange: Exchange) -> Tokens:
    streamed = [piece.text for piece in exchange.reply.pieces if not piece.thinking]
    return Tokens(exchange.reply.content, evidence.notes.get(exchange.label), streamed)


def loop_in(evidence: Evidence, exchange: Exchange) -> str | None:
    tokens, answer = tokens_of(evidence, exchange), exchange.reply.answer
    counting = exchange.label in (COUNT, COPIED_COUNT) and numbers_ascend(answer)
    loop = tokens.find_loop(counting=counting)
    # A thought is free prose.
    if not answer or not loop or loop.start < tokens.index_at(exchange.reply.content.rfind(answer)):
        return None
    return loop.describe(place(exchange, tokens, loop.start))


def place(exchange: Exchange, tokens: Tokens, index: int) -> str:
    """A token's number in the reply. Chunks that hold several tokens are scaled by the server's count."""
    thought = sum(piece.thinking for piece in exchange.reply.pieces)
    seen, generated = thought + len(tokens.texts), exchange.reply.usage.completion_tokens
    if generated and abs(generated - seen) > 2:
        return f"about token {(thought + index + 1) * generated // max(1, seen)}"
    return f"token {thought + index + 1}"


def cases() -> Iterator[Case]:
    def numbers(last: int) -> str:
        return ", ".join(map(str, range(1, last + 1)))

    right = tuple(easy.answer for easy in EASY)

    def run(answers: Sequence[str] = right, count: str = numbers(20), **options: Any) -> Evidence:
        steps = [
            made.chat(f"{QUESTION} {number}", answer, expected=expected, finish="length")
            for number, (answer, expected) in enumerate(zip(answers, right, strict=True), 1)
        ]
        return made.evidence(*steps, made.chat(COUNT, count, finish="length"), **options)

    salad = "A TA, PT A PTma."
    steps = "Paris. It is big. Step 7 done. Step 14 done. Step 21 done. Step 28 done. Step 35 done."
    yield Case("right answers", run(), Status.PASS, "3 of 3 easy questions right; the count held to 20")
    yield Case("one wrong answer", run(("It is Paris.", "Kyoto", "Cold.")), Status.PASS, "'Kyoto' instead of")
    yield Case("one reply to all", run(("Paris.",) * 3), Status.FAIL, "an earlier question")
    yield Case("one request behind", run(("Paris.", "Paris.", "Tokyo.")), Status.FAIL, "an earlier question")
    for tokens, status in ((256, Status.FAIL), (351, Status.PASS)):
        cut = made.chat(COUNT, [numbers(80)], finish="length", usage=(60, tokens), max_tokens=COUNT_TOKENS)
        yield Case(f"a count cut at {tokens} tokens", made.evidence(*list(run().exchanges)[:-1], cut), status)
    yield Case("a model that gives up", run(count=numbers(20) + ", and so on."), Status.PASS, "held to 20")
    yield Case("a model that will not count", run(count="That is too long."), Status.PASS, "did not count")
    headed = f"### 1-10\n{numbers(10)}\n\n### 11-20\n11, 12, 13"
    yield Case("a count under headings", run(count=headed), Status.PASS, "held to 13")
    wordy = " ".join(f"Number {number}." for number in range(1, 9))
    yield Case("a count in words is no loop", run(count=wordy), Status.PASS)
    yield Case("word salad", run((salad,) * 3, salad), Status.FAIL, "every easy question")
    yield Case("decay", run(count=f"{numbers(40)}, {salad}"), Status.FAIL, "at token 41: after")
    decay = f"{numbers(9)}, {salad}"
    yield Case("--tokenizer places it", run(count=decay, notes={COUNT: list(decay)}), Status.FAIL, "token 28")
    yield Case("a count starts again", run(count=f"{numbers(20)}, {numbers(9)}"), Status.FAIL, "token 21")
    yield Case("a stuck count", run(count=numbers(20) + ", 21, 22" * 9), Status.FAIL, "loops")
    rolled_back = "token 5, after the last good sentence 'It is big.'"
    yield Case("a loop with numbers", run((steps, "Tokyo", "cold")), Status.FAIL, rolled_back)
    yield Case("a run of one character", run(("2+!!!!!!!!", "Tokyo", "cold")), Status.FAIL, "run of 8 '!'")
    thought = "<think>The user asks"
    yield Case("nothing but thinking", run((thought,) * 3, thought), Status.SKIP, "thinking")


ROW = Row(
    name="chat-sanity",
    catches="word salad, loops, and a good start that decays later in a long reply",
    order=30,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
