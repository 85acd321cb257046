"""A conversation that goes on after the NPU has gone to sleep."""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Row,
    Sample,
    Status,
    Verdict,
    failed,
    holds_expected,
    made,
    passed,
    quote,
)

from .prompts import EASY

LONGEST_AUTOSUSPEND_S = 120
CONTROL, PAUSE, FOLLOW_UP = "follow-up at once", "idle", "follow-up after idling"


async def probe(board: Board) -> None:
    npu = board.machine.npu
    autosuspend_s = (
        min((npu.autosuspend_ms or 0) / 1000, LONGEST_AUTOSUSPEND_S) if npu and board.model.on_npu else 0
    )
    (opening, _), (question, answer) = EASY[:2]
    # The follow-up comes before the sentinel, which would push the conversation out of a one-slot cache.
    for label in (CONTROL, FOLLOW_UP):
        first = await board.chat(f"turn 1 of {label}", opening, max_tokens=16)
        if label == FOLLOW_UP:
            await board.wait(PAUSE, max(board.options.idle_s, 1.5 * autosuspend_s))
        await board.chat(
            label, [opening, first.reply.content or "Paris.", question], max_tokens=16, expected=answer
        )


def verdict(evidence: Evidence) -> Verdict:
    control, pause, after = map(evidence.step, (CONTROL, PAUSE, FOLLOW_UP))
    if holds_expected(control) and not holds_expected(after):
        was, now = quote(control.reply.answer), quote(after.reply.answer)
        return failed(f"a follow-up said {was} at once, and {now} after {pause.duration_s:g} s idle", after)
    power = pause.after.npu_power if evidence.model and evidence.model.on_npu else None
    return passed(
        f"a warm follow-up after {pause.duration_s:g} s idle took {after.duration_s:.1f} s"
        + ("; the NPU had suspended" if power == "suspended" else ""),
        warnings=[]
        if power in (None, "suspended")
        else [f"the NPU stayed {power}, so waking it was not tested"],
    )


def cases() -> Iterator[Case]:
    def run(text: str = "Tokyo.", power: str = "suspended", **pause: Any) -> Evidence:
        return made.evidence(
            made.chat(CONTROL, "Tokyo.", expected="Tokyo"),
            made.wait(PAUSE, 15, **{"after": Sample(npu_power=power)} | pause),
            made.chat(FOLLOW_UP, text, expected="Tokyo"),
        )

    yield Case("it wakes", run(), Status.PASS, "had suspended")
    yield Case("it never slept", run(power="active"), Status.PASS, "not tested")
    yield Case("it wakes confused", run("ta ma PT"), Status.FAIL, "after 15 s idle")
    yield Case("a fault while idle", run(kernel=[made.TDR]), Status.FAIL, "TDR")
    yield Case("the backend dies while idle", run(after=Sample(alive=False)), Status.FAIL, "died")


ROW = Row(
    name="chat-idle",
    catches="a fault when the NPU suspends, or on the first request after it wakes",
    profile="release",
    order=62,
    stressful=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
