"""Two requests at once, then a burst. Queueing and a clean "busy" are fine; a crash or a mix-up is not."""

import asyncio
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
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    server_error,
)

from .prompts import COUNTING, NOUNS, copy_turns

BURST = 5
BUSY = (429, 503)
LONG, SECOND = "pair, long", "pair, second"


async def probe(board: Board) -> None:
    # Each request copies words that no other holds, so a reply shows whose it is.
    nouns = board.random.sample(NOUNS, 2 * (BURST + 1))
    phrases = [f"{nouns[n]} and {nouns[n + 1]}" for n in range(0, len(nouns), 2)]

    async def copy(label: str, phrase: str, **how: Any) -> Exchange:
        return await board.chat(
            label, copy_turns(phrase), max_tokens=16, expected=phrase, may_refuse=True, **how
        )

    async def second(started: asyncio.Event) -> Exchange:
        await started.wait()
        return await copy(SECOND, phrases[-1], patience=2)

    started = asyncio.Event()
    async with asyncio.TaskGroup() as pair:
        long = board.chat(LONG, COUNTING, max_tokens=64, may_refuse=True, patience=2, first_event=started)
        tasks = [pair.create_task(long), pair.create_task(second(started))]
    if any(board.problem(task.result()) for task in tasks):
        return
    async with asyncio.TaskGroup() as burst:
        for number, phrase in enumerate(phrases[:BURST], 1):
            tasks.append(
                burst.create_task(copy(f"burst {number}", phrase, stream=number != 2, patience=BURST))
            )
    for exchange in (task.result() for task in tasks):
        if (phrase := exchange.request.expected or "") and is_wrong(exchange) and not board.problem(exchange):
            await copy(f"alone: {exchange.label}", phrase)


def is_wrong(exchange: Exchange) -> bool:
    return not server_error(exchange) and not holds_expected(exchange)


def verdict(evidence: Evidence) -> Verdict:
    sent = [
        evidence.step(LONG),
        evidence.step(SECOND),
        *(evidence.step(f"burst {n + 1}") for n in range(BURST)),
    ]
    busy = [exchange for exchange in sent if error_status(exchange) in BUSY]
    served = [exchange for exchange in sent if exchange not in busy]
    for exchange in served:
        if problem := response_problem(exchange):
            return failed(f"{exchange.label}: {problem}", exchange)
        said = (exchange.reply.reasoning + exchange.reply.content).lower()
        for other in sent:
            words = (other.request.expected or "").split(" and ")
            counted = other.label == LONG and "3, 4, 5" in said
            if other is not exchange and (counted or any(word and word in said for word in words)):
                return failed(f"{exchange.label} got text of {other.label}: {quote(said)}", exchange, other)
    if not served:
        return failed("every request was refused as busy, the first one too", *busy)
    # Batching may change a greedy reply, so one miss is not enough.
    spoiled = [e for e in served if (alone := evidence.find(f"alone: {e.label}")) and holds_expected(alone)]
    words_of = (
        f"right alone and wrong beside others, such as {quote(spoiled[0].reply.answer)}" if spoiled else ""
    )
    if len(spoiled) > 1:
        return failed(f"{len(spoiled)} requests were {words_of}", *spoiled)
    refusals = f", and {len(busy)} refused as busy" if busy else ""
    return passed(
        f"2 requests at once, then {BURST}: {len(served)} answered with no mix-up{refusals}",
        warnings=[f"one request was {words_of}"] if spoiled else [],
    )


def cases() -> Iterator[Case]:
    labels = [SECOND, *(f"burst {n + 1}" for n in range(BURST))]
    phrases = {label: f"{NOUNS[2 * n]} and {NOUNS[2 * n + 1]}" for n, label in enumerate(labels)}

    def run(changes: dict[str, dict[str, Any]], *more: Exchange) -> Evidence:
        hows: dict[str, dict[str, Any]] = {
            label: {"text": phrase} for label, phrase in phrases.items()
        } | changes
        copies = (
            made.chat(label, expected=phrase, may_refuse=True, **hows[label])
            for label, phrase in phrases.items()
        )
        return made.evidence(made.chat(LONG, "1, 2, 3, 4, 5"), *copies, *more)

    def alone(label: str) -> Exchange:
        return made.chat(f"alone: {label}", phrases[label], expected=phrases[label])

    yield Case("all are answered", run({}), Status.PASS, "7 answered")
    yield Case("some are busy", run({SECOND: {"error": "busy", "status": 503}}), Status.PASS, "1 refused")
    yield Case(
        "another error", run({SECOND: {"error": "bad_alloc", "status": 500}}), Status.FAIL, "bad_alloc"
    )
    yield Case("a mix-up", run({"burst 1": {"text": phrases["burst 2"]}}), Status.FAIL, "text of burst 2")
    yield Case("the long reply's text", run({SECOND: {"text": "3, 4, 5"}}), Status.FAIL, "text of pair, long")
    yield Case(
        "a cut stream", run({"burst 3": {"text": "a", "finish": None, "ending": "cut"}}), Status.FAIL, "cut"
    )
    salad = {label: {"text": "ta ma PT"} for label in labels[1:3]}
    yield Case("wrong only beside others", run(salad, *map(alone, salad)), Status.FAIL, "right alone")
    yield Case("a model that cannot copy", run(salad), Status.PASS)


ROW = Row(
    name="chat-overlap",
    catches="a crash, mixed-up replies or lasting damage when requests overlap",
    order=85,
    stressful=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
