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

from .prompts import FRANCE, JAPAN
from .replies import turned_wrong

LONGEST_AUTOSUSPEND_S = 120
CONTROL, PAUSE, FOLLOW_UP = "follow-up at once", "idle", "follow-up after idling"


async def probe(board: Board) -> None:
    npu = board.machine.npu
    autosuspend_s = 0.0
    if npu and npu.autosuspend_ms and board.model.on_npu:
        autosuspend_s = min(npu.autosuspend_ms / 1000, LONGEST_AUTOSUSPEND_S)
    # The follow-up comes before the sentinel, which would push the conversation out of a one-slot cache.
    for label in (CONTROL, FOLLOW_UP):
        first = await board.chat(f"turn 1 of {label}", FRANCE.question, max_tokens=16)
        if label == FOLLOW_UP:
            await board.wait(PAUSE, max(board.options.idle_s, 1.5 * autosuspend_s))
        history = [FRANCE.question, first.reply.content or "Paris.", JAPAN.question]
        await board.chat(label, history, max_tokens=16, expected=JAPAN.answer)


def verdict(evidence: Evidence) -> Verdict:
    control, pause, after = map(evidence.step, (CONTROL, PAUSE, FOLLOW_UP))
    if turned_wrong(control, after):
        was, now = quote(control.reply.answer), quote(after.reply.answer)
        return failed(f"a follow-up said {was} at once, and {now} after {pause.duration_s:g} s idle", after)
    message = f"a warm follow-up after {pause.duration_s:g} s idle took {after.duration_s:.1f} s"
    warnings = [] if holds_expected(after) else ["the follow-up was never right, so its text was not checked"]
    power = pause.after.npu_power if evidence.model and evidence.model.on_npu else None
    if power == "suspended":
        message += "; the NPU had suspended"
    elif power:
        warnings.append(f"the NPU stayed {power}, so waking it was not tested")
    return passed(message, warnings=warnings)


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
