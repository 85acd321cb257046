"""Two requests at once, then a burst. Queueing and a clean "busy" are fine; a crash or a mix-up is not."""

import asyncio
import re
from collections.abc import Iterator
from itertools import product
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
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    server_error,
)

from .counting import is_salad
from .prompts import NOUNS, copy_turns, counting
from .replies import is_busy, text_of
from .telling import under_cause

BURST, AHEAD_TOKENS = 5, 40
LONG, SECOND = "pair, long", "pair, second"
AHEAD = "ahead of the burst, long and unstreamed"
BURST_LABELS = [f"burst {number}" for number in range(1, BURST + 1)]


async def probe(board: Board) -> None:
    # Each request copies words that no other holds, so a reply shows whose it is.
    nouns = board.random.sample(NOUNS, 2 * (BURST + 1))
    phrases = [f"{nouns[n]} and {nouns[n + 1]}" for n in range(0, len(nouns), 2)]

    async def copy(label: str, phrase: str, **how: Any) -> Exchange:
        turns = copy_turns(phrase)
        return await board.chat(label, turns, max_tokens=16, expected=phrase, may_refuse=True, **how)

    async def second(started: asyncio.Event) -> Exchange:
        await started.wait()
        return await copy(SECOND, phrases[-1], patience=2)

    started = asyncio.Event()
    async with asyncio.TaskGroup() as pair:
        long = board.chat(
            LONG, counting(board, 64), max_tokens=64, may_refuse=True, patience=2, first_event=started
        )
        tasks = [pair.create_task(long), pair.create_task(second(started))]
    if any(board.problem(task.result()) for task in tasks):
        return
    async with asyncio.TaskGroup() as burst:
        how: dict[str, Any] = {"stream": False, "may_refuse": True, "patience": BURST}
        burst.create_task(board.chat(AHEAD, counting(board, AHEAD_TOKENS), max_tokens=AHEAD_TOKENS, **how))
        for label, phrase in zip(BURST_LABELS, phrases, strict=False):
            tasks.append(burst.create_task(copy(label, phrase, stream=label != "burst 2", patience=BURST)))
    for exchange in (task.result() for task in tasks):
        wanted = exchange.request.expected
        if wanted and not (holds_expected(exchange) or server_error(exchange) or board.problem(exchange)):
            await copy(f"alone: {exchange.label}", wanted)


def verdict(evidence: Evidence) -> Verdict:
    sent = [evidence.step(label) for label in (LONG, SECOND, *BURST_LABELS)]
    alone = {exchange.label.removeprefix("alone: "): exchange for exchange in evidence.steps("alone")}
    for exchange in (*sent, *evidence.steps(AHEAD), *alone.values()):
        if not is_busy(exchange) and (problem := response_problem(exchange)):
            step = "" if exchange in alone.values() else "one of several requests that were sent at once"
            return under_cause(failed(f"{exchange.label}: {problem}", exchange), evidence, exchange, step)
    served = [exchange for exchange in sent if not is_busy(exchange)]
    if not served:
        return failed("every request was refused as busy, the first one too", *sent)
    for exchange, other in product(served, sent):
        said = text_of(exchange).lower()
        if other is not exchange and any(mark in re.sub(r"\W+", " ", said) for mark in marks_of(other)):
            mixed = failed(f"{exchange.step} got text of {other.step}: {quote(said)}", exchange, other)
            return mixed.headed("of requests that ran at the same time, one got the text of another")
    long = sent[0]
    can_copy = any(map(holds_expected, served))
    # Where nothing is right, the overlap is not to blame.
    if can_copy and is_salad(long.reply.answer):
        return failed(f"{LONG}: word salad came in place of the count: {quote(long.reply.answer)}", long)

    warnings = []
    if spoiled := [e for e in served if e.label in alone and holds_expected(alone[e.label])]:
        words = f"right alone and wrong beside others, such as {quote(spoiled[0].reply.answer)}"
        # Batching may change a greedy reply, so one miss is not enough.
        if len(spoiled) > 1:
            return failed(f"{len(spoiled)} requests were {words}", *spoiled)
        warnings.append(f"one request was {words}")
    message = f"2 requests at once, then {BURST}: {len(served)} answered"
    if can_copy:
        message += " with no mix-up"
    else:
        warnings.append("no reply was a copy, so mix-ups were not checked")
    if len(served) < len(sent):
        message += f", and {len(sent) - len(served)} refused as busy"
    return passed(message, warnings=warnings)


def marks_of(exchange: Exchange) -> list[str]:
    """Words that belong in this reply and in no other, however a count is laid out or abridged."""
    phrase = exchange.request.expected
    return phrase.split(" and ") if phrase else ["1 2 3", "3 4 5"]


def cases() -> Iterator[Case]:
    labels = [SECOND, *BURST_LABELS]
    phrases = {label: f"{NOUNS[2 * n]} and {NOUNS[2 * n + 1]}" for n, label in enumerate(labels)}

    def run(changes: dict[str, dict[str, Any]], *more: Exchange) -> Evidence:
        sent = [made.chat(LONG, ["1, 2, 3, 4, 5"])]
        for label, phrase in phrases.items():
            how = changes.get(label, {"text": [phrase]})
            sent.append(made.chat(label, expected=phrase, may_refuse=True, **how))
        return made.evidence(*sent, *more)

    def alone(label: str) -> Exchange:
        return made.chat(f"alone: {label}", phrases[label], expected=phrases[label])

    yield Case("all are answered", run({}), Status.PASS, "7 answered")
    yield Case("some are busy", run({SECOND: {"error": "busy", "status": 503}}), Status.PASS, "1 refused")
    yield Case("an error", run({SECOND: {"error": "bad_alloc", "status": 500}}), Status.FAIL, "bad_alloc")
    yield Case("a mix-up", run({"burst 1": {"text": phrases["burst 2"]}}), Status.FAIL, "text of burst 2")
    yield Case("the long reply's text", run({SECOND: {"text": "3, 4, 5"}}), Status.FAIL, "text of pair, long")
    yield Case("a cut stream", run({"burst 3": {"finish": None, "ending": "cut"}}), Status.FAIL, "cut")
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
