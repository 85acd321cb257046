"""Clients that leave in mid-reply, or before the first byte. The server must still be right afterwards."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Sample,
    Server,
    Status,
    Verdict,
    counted,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    skipped,
)

from .counting import talks_of_counting
from .hanging_up import (
    AFTER_CANCELS,
    AFTER_HANG_UPS,
    AFTERWARDS,
    AT_FIRST,
    AT_LAST,
    BEFORE,
    CANCEL,
    CHECKS,
    CONTROL,
    EARLY,
    HALF_CLOSE,
    HANG_UP,
    HANG_UPS,
    NEXT_THOUGHT,
    NOT_LEFT,
    SENT_AGAIN,
    SLOTS,
    WHOLE,
    Client,
    GaveUp,
    can_spare_a_slot,
    left_midway,
    ran_out_of_slots,
)
from .leftovers import leftover_in
from .replies import fault, turned_wrong
from .telling import under_cause

Steps = dict[str, Exchange]


async def probe(board: Board) -> None:
    client = Client(board)
    with suppress(GaveUp):
        if board.stack.dialect.backend.connection_slots:
            await client.on_a_server_with_slots()
        else:
            await client.on_any_server()


def verdict(evidence: Evidence) -> Verdict:
    # Of the tries with one label, the last is the one that was not refused as busy.
    steps = {e.label: e for e in evidence.exchanges if e.request.kind == "chat"}
    slots = evidence.stack.slots_per_load
    closed, leak = 0, None
    for exchange in steps.values():
        if problem := fault(evidence, exchange):
            failure = failed(f"with {counted(closed, 'stream')} closed, {exchange.step}: {problem}", exchange)
            step = f"a request after clients had closed {counted(closed, 'stream')} early"
            failure = under_cause(failure, evidence, exchange, step if closed else "")
            if leak or not (exchange.label.startswith(HANG_UP) and ran_out_of_slots(exchange, closed, slots)):
                return failure
            leak = evidence.lay_on("slot-leak", failure)
        closed += exchange.label.startswith(HANG_UP) and left_midway(exchange)
    for load in evidence.steps("load "):
        if problem := response_problem(load):
            return failed(f"the model did not load again, to give its slots back: {problem}", load)
    # Where the run was lost after the leak, that much is still known.
    if leak and not evidence.find(CHECKS[-1]):
        return replace(leak, defect=None)
    evidence.step(CHECKS[-1])
    spoilt = old_thought(steps) or changed_reply(steps)
    return spoilt or leak or lost_slots(evidence) or summary(evidence, steps, closed)


def labelled(steps: Steps, *prefixes: str) -> list[Exchange]:
    return [exchange for label, exchange in steps.items() if label.startswith(prefixes)]


def old_thought(steps: Steps) -> Verdict | None:
    if NOT_LEFT not in steps:
        return None
    abandoned = labelled(steps, HANG_UP)
    for after in labelled(steps, NEXT_THOUGHT, AFTERWARDS):
        if rest := leftover_in(after, steps[CONTROL], steps[NOT_LEFT], abandoned):
            return failed(f"the rest of an abandoned thought opens the next reply: {quote(rest)}", after)
    return None


def changed_reply(steps: Steps) -> Verdict | None:
    control = steps[CONTROL]
    for after in labelled(steps, AFTERWARDS):
        was, now = control.reply.answer, after.reply.answer
        # The abandoned reply was a count in some layout, or talk about one.
        has_numbers = re.search(r"\d\W+\d", now) and not re.search(r"\d", was)
        has_talk = holds_expected(control) and talks_of_counting(now) and not talks_of_counting(was)
        if has_numbers or has_talk or turned_wrong(control, after):
            change = f"{quote(was)} before the hang-ups and {quote(now)} after"
            return failed(f"the same request said {change}", after)
    return None


def lost_slots(evidence: Evidence) -> Verdict | None:
    counts = evidence.notes.get(SLOTS, {})
    if counts.get(BEFORE) is None:
        return None
    before = counts[BEFORE]
    after_cancels = counts.get(AFTER_CANCELS, before)
    after_hang_ups = counts.get(AFTER_HANG_UPS, after_cancels)
    at_last = counts.get(AT_LAST, after_hang_ups)
    until = "until the server is started again"
    if after_cancels < before:
        return failed(
            f"cancelling cost connection slots: {before} were free, and {after_cancels} are {until}"
        )
    stopped_closing = after_hang_ups < after_cancels or not can_spare_a_slot(counts)
    if stopped_closing and at_last < after_hang_ups:
        left = f"{after_hang_ups} were free, and {at_last} are {until}"
        return failed(f"abandoned unstreamed requests cost connection slots: {left}")
    if at_last < before:
        left = f"{before} were free, and {at_last} are {until}"
        return evidence.lay_on("slot-leak", failed(f"closing a stream cost a connection slot: {left}"))
    if not can_spare_a_slot(counts):
        usual = max(counts[AT_FIRST], evidence.stack.backend.connection_slots or 0)
        words = (
            f"only {before} of {usual} connection slots are free, so the gate closed no stream to spend one"
        )
        return evidence.lay_on("slot-leak", failed(words))
    return None


def summary(evidence: Evidence, steps: Steps, closed: int) -> Verdict:
    control = steps[CONTROL]
    checks = labelled(steps, AFTERWARDS)
    slow = (after for after in checks if after.duration_s > 10 * control.duration_s + 5)
    warnings = [f"{each.step} took {each.duration_s:.0f} s: abandoned work is not cancelled" for each in slow]
    cancels = labelled(steps, CANCEL, HALF_CLOSE)
    done = [f"{len(cancels)} streams cancelled"] if cancels else []
    if closed:
        early = "" if steps[EARLY].reply.pieces else " and one before its first byte"
        done.append(f"{closed} streams closed in mid-reply{early}")
    if not done:
        return skipped("every reply had arrived in full before it could be closed")
    counts = evidence.notes.get(SLOTS)
    if counts and counts[BEFORE] is None:
        warnings.append("the connection slots cannot be counted, so no stream was closed: it might cost one")
    elif closed < HANG_UPS:
        warnings.append(f"only {closed} of {HANG_UPS} replies lasted long enough to be closed")
    if steps[WHOLE].ending == "abandoned":
        done.append("an unstreamed request abandoned too")
    if any(label.startswith(SENT_AGAIN) for label in steps):
        done.append("each is answered when sent again")
    if counts and AT_LAST in counts:
        done.append(f"all {counts[AT_LAST]} connection slots are free again")
    state = "is still right" if holds_expected(control) else "still replies, but was not right before either"
    return passed("; ".join([*done, f"the server {state}"]), warnings=warnings)


def cases() -> Iterator[Case]:
    def run(last: str = "tiger", hang_ups: int = 2, *more: Exchange, **how: Any) -> Evidence:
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

    yield Case(
        "it recovers", run("tiger", HANG_UPS), Status.PASS, "12 streams closed in mid-reply and one before"
    )
    busy = made.chat(CHECKS[0], error="busy", status=503, may_refuse=True)
    yield Case("it is busy for a moment", run("tiger", 2, busy), Status.PASS)
    yield Case("it stays busy", run(error="busy", status=503), Status.FAIL, "HTTP 503")
    yield Case("it hangs", run("", finish=None, ending="timeout"), Status.FAIL, "with 2 streams closed")
    yield Case("leftover text", run("3, 4, 5 tiger"), Status.FAIL, "3, 4, 5")
    yield Case("a wrong reply", run("ta ma PT"), Status.FAIL, "after")
    yield Case("slow to cancel", run(seconds_per_chunk=9), Status.PASS, "not cancelled")
    yield Case("nothing could be closed", run("tiger", 0), Status.SKIP)
    hung = made.chat(f"{SENT_AGAIN} {EARLY}", finish=None, ending="timeout")
    yield Case("it hangs when it is sent again", run("tiger", 2, hung), Status.FAIL, SENT_AGAIN)

    def refused(**how: Any) -> Exchange:
        return made.chat(f"{HANG_UP} 11", "1, 2", after=Sample(alive=True, pid=101), **how)

    yield Case("the slots run out", run("tiger", 10, refused()), Status.FAIL, "issues/680")
    yield Case("a TDR beside that", run("tiger", 10, refused(kernel=[made.TDR])), Status.FAIL, "TDR")

    def with_slots(*counts: int | None) -> Evidence:
        names = (AT_FIRST, BEFORE, AFTER_CANCELS, AFTER_HANG_UPS, AT_LAST)
        server = Server(origin="http://board", kind="fastflowlm")
        return replace(run("tiger", 1), server=server, notes={SLOTS: dict(zip(names, counts, strict=False))})

    yield Case("no slot is lost", with_slots(10, 10, 10, 10, 10), Status.PASS, "all 10 connection slots")
    yield Case("a closed stream costs a slot", with_slots(10, 10, 10, 9, 9), Status.FAIL, "issues/680")
    yield Case("a cancel costs a slot", with_slots(10, 10, 9), Status.FAIL, "cancelling cost")
    yield Case(
        "more is lost than that", with_slots(10, 10, 10, 9, 7), Status.FAIL, "unstreamed requests cost"
    )
    yield Case("few slots are left", with_slots(4, 4, 4), Status.FAIL, "only 4 of 10")
    yield Case("no limit shows", with_slots(None, None), Status.PASS, "cannot be counted")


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
