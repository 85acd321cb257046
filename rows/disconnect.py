"""Clients that leave in mid-reply, or before the first byte. The server must still be right afterwards."""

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
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    skipped,
)

from .prompts import COUNTING, NOUNS, copy_turns, filler

# One leak needed ten to show.
HANG_UPS, SPARE_TRIES = 12, 4
BUSY, BUSY_PAUSE_S = (429, 503), 0.5
CONTROL, HANG_UP, EARLY, AFTERWARDS = "control", "hang-up", "before the first byte", "afterwards"
WHOLE = "before a whole reply"
CHECKS = tuple(f"{AFTERWARDS} {number}" for number in (1, 2, 3))


async def probe(board: Board) -> None:
    async def send(label: str, messages: Any, **how: Any) -> Exchange:
        """A server that takes one request at a time may be busy with the one that we left."""
        waited_s, pause_s = 0.0, BUSY_PAUSE_S
        while True:
            exchange = await board.chat(label, messages, may_refuse=True, patience=2, **how)
            if error_status(exchange) not in BUSY or waited_s >= board.options.timeout_s:
                return exchange
            await board.wait("busy", pause_s)
            waited_s, pause_s = waited_s + pause_s, min(2 * pause_s, 8)

    def is_bad(exchange: Exchange) -> bool:
        return bool(board.problem(exchange) or response_problem(exchange))

    phrase = " and ".join(board.random.sample(NOUNS, 2))
    check: dict[str, Any] = {"messages": copy_turns(phrase), "max_tokens": 16, "expected": phrase}
    if is_bad(await send(CONTROL, **check)):
        return
    closed = 0
    for number in range(1, HANG_UPS + SPARE_TRIES + 1):
        exchange = await send(f"{HANG_UP} {number}", COUNTING, max_tokens=48, hang_up_after=2 + number % 3)
        if is_bad(exchange):
            return
        if (closed := closed + left_midway(exchange)) == HANG_UPS:
            break
    if is_bad(await send(CHECKS[0], **check)):
        return
    words = min(500, (board.model.context_tokens or 4096) // 2)
    long_prompt = f"{''.join(filler(board.random, words))}\n\n{COUNTING[-1]}"
    await send(EARLY, long_prompt, max_tokens=16, hang_up_after=0)
    if is_bad(await send(CHECKS[1], **check)):
        return
    # With no stream to write to, a server notices this hang-up by another path, or not at all.
    await send(WHOLE, COUNTING, max_tokens=48, stream=False, hang_up_after=0)
    await send(CHECKS[2], **check)


def left_midway(exchange: Exchange) -> bool:
    return exchange.ending == "abandoned" and exchange.reply.finish_reason is None


def verdict(evidence: Evidence) -> Verdict:
    # Of the tries with one label, the last is the one that was not refused as busy.
    steps = {e.label: e for e in evidence.exchanges if e.request.kind == "chat"}
    closed = 0
    for exchange in steps.values():
        if problem := evidence.problem(exchange) or response_problem(exchange):
            return failed(f"with {closed} streams closed, {exchange.label}: {problem}", exchange)
        closed += exchange.label.startswith(HANG_UP) and left_midway(exchange)
    evidence.step(CHECKS[-1])
    control, warnings = steps[CONTROL], []
    for after in (steps[label] for label in CHECKS):
        was, now = control.reply.answer, after.reply.answer
        leftover = re.search(r"\d+, \d", now) and not re.search(r"\d", was)
        if leftover or (holds_expected(control) and not holds_expected(after)):
            return failed(
                f"the same request said {quote(was)} before the hang-ups and {quote(now)} after", after
            )
        if after.duration_s > 10 * control.duration_s + 5:
            warnings.append(f"{after.label} took {after.duration_s:.0f} s: abandoned work is not cancelled")
    if not closed:
        return skipped("every reply had arrived whole before it could be closed")
    warnings += [f"only {closed} of {HANG_UPS} replies lasted long enough to be closed"] * (closed < HANG_UPS)
    early = "" if steps[EARLY].reply.pieces else " and one before its first byte"
    whole = "; an unstreamed request abandoned too" if steps[WHOLE].ending == "abandoned" else ""
    return passed(
        f"{closed} streams closed in mid-reply{early}{whole}; the server is still right", warnings=warnings
    )


def cases() -> Iterator[Case]:
    def run(last: str = "tiger", hang_ups: int = HANG_UPS, *more: Exchange, **how: Any) -> Evidence:
        left: dict[str, Any] = {"finish": None, "ending": "abandoned", "may_refuse": True}
        return made.evidence(
            made.chat(CONTROL, "tiger", expected="tiger"),
            *(made.chat(f"{HANG_UP} {number}", "1, 2", **left) for number in range(hang_ups)),
            *more,
            made.chat(CHECKS[0], "tiger", expected="tiger"),
            made.chat(EARLY, **left),
            made.chat(CHECKS[1], "tiger", expected="tiger"),
            made.chat(WHOLE, stream=False, body=b"", status=None, **left),
            made.chat(CHECKS[2], last, expected="tiger", may_refuse=True, **how),
        )

    yield Case("it recovers", run(), Status.PASS, "12 streams closed in mid-reply and one before")
    busy = made.chat(CHECKS[0], error="busy", status=503, may_refuse=True)
    yield Case("it is busy for a moment", run("tiger", HANG_UPS, busy), Status.PASS)
    yield Case("it stays busy", run(error="busy", status=503), Status.FAIL, "HTTP 503")
    yield Case("it hangs", run("", finish=None, ending="timeout"), Status.FAIL, "with 12 streams closed")
    yield Case("leftover text", run("3, 4, 5 tiger"), Status.FAIL, "3, 4, 5")
    yield Case("a wrong reply", run("ta ma PT"), Status.FAIL, "after")
    yield Case("slow to cancel", run(seconds_per_chunk=9), Status.PASS, "not cancelled")
    yield Case("nothing could be closed", run("tiger", 0), Status.SKIP)


ROW = Row(
    name="chat-disconnect",
    catches="a server that leaks slots, hangs, or spills old text after clients hang up",
    order=90,
    stressful=True,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
