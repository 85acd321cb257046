"""The same request ten times. One hang in the field struck one run in three."""

from collections.abc import Iterator, Sequence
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
)

from .counting import GOOD_START, decay, follow_count, holds_count, is_abridged, is_salad, talks_of_counting
from .prompts import copied_count, counting
from .telling import under_cause
from .thoughts import thinks

RUNS, TOKENS = 10, 64
MOST_HANGS = 3
UNCACHED = "run 1"


async def probe(board: Board) -> None:
    messages: Sequence[str] = counting(board, TOKENS)
    first = await board.chat(UNCACHED, messages, max_tokens=TOKENS)
    last_run, hangs = RUNS, int(first.ending == "timeout")
    if not board.problem(first) and gave_up(first):
        messages, last_run = copied_count(TOKENS // 2), RUNS + 1
    for number in range(2, last_run + 1):
        exchange = await board.chat(f"run {number}", messages, max_tokens=TOKENS)
        hangs += exchange.ending == "timeout"
        if hangs == MOST_HANGS:
            return


def gave_up(run: Exchange) -> bool:
    """Such a reply is too short to show a fault, and its wording is free."""
    answer = run.reply.answer
    return is_abridged(answer) or (talks_of_counting(answer) and not holds_count(answer))


def verdict(evidence: Evidence) -> Verdict:
    runs = list(evidence.steps("run"))
    if len(runs) > 1 and runs[0].request.body != runs[1].request.body and gave_up(runs[0]):
        del runs[0]  # The others were asked to copy a count.
    good = [run for run in runs if holds_count(run.reply.answer) and not decay(run.reply.answer)]
    faults = [(run, words) for run in runs if (words := evidence.problem(run) or miscount(run, good))]
    if faults:
        first, words = faults[0]
        rate = f"{len(faults)} of {len(runs)} runs of one request failed ({len(faults) / len(runs):.0%})"
        failure = failed(f"{rate}; {first.step}: {words}", *(run for run, _ in faults))
        step = f"{first.step} of the same request"
        return under_cause(failure, evidence, first, step, f"{len(faults)} of {len(runs)} runs failed.")
    evidence.step(f"run {RUNS}")
    sent = f"the same {TOKENS}-token request {RUNS} times"
    if len(good) == RUNS:
        return passed(f"{sent}, with no fault")
    unchecked = f"the text of {RUNS - len(good)} replies was not checked, as they hold no plain count"
    return passed(f"{sent}, with no hang or error; {unchecked}")


def miscount(run: Exchange, good: list[Exchange]) -> str | None:
    """The request is greedy, so one good run shows what the model can do, however many others are bad."""
    answer = run.reply.answer
    if not good:
        return f"it said word salad: {quote(answer)}" if is_salad(answer) else None
    if decayed := decay(answer):
        # Only the first run has no cache to use, and may round its way to another count than the rest.
        differs_by_cache = run.label == UNCACHED or [other.label for other in good] == [UNCACHED]
        if differs_by_cache and holds_count(answer[follow_count(answer).end :]):
            return None
        return f"{decayed}, where others went on"
    # A thought that is a little longer than the others' leaves no room for the count.
    had_no_room = run.at_cap and thinks(run) and len(answer.split()) < GOOD_START
    if holds_count(answer) or talks_of_counting(answer) or (had_no_room and any(map(thinks, good))):
        return None
    return f"it said {quote(answer)}, where others counted"


def cases() -> Iterator[Case]:
    start = "1, 2, 3, 4, 5"

    def run(odd_runs: int, text: str = start, **how: Any) -> Evidence:
        usual = [made.chat(f"run {number}", [start]) for number in range(1, RUNS - odd_runs + 1)]
        odd = [made.chat(f"run {number}", [text], **how) for number in range(len(usual) + 1, RUNS + 1)]
        return made.evidence(*usual, *odd)

    yield Case("ten good runs", run(0), Status.PASS)
    yield Case("some count on from 13", run(3, "13, 14, 15, 16, 17"), Status.PASS)
    yield Case("a model that will not count", run(RUNS, "That is too long."), Status.PASS, "not checked")
    yield Case(
        "one in three", run(3, kernel=[made.TDR]), Status.FAIL, "3 of 10 runs of one request failed (30%)"
    )
    yield Case("salad in most", run(7, "ta ma PT"), Status.FAIL, "others counted")
    yield Case("a good start now and then decays", run(3, f"{start}, 6, ta ma PT"), Status.FAIL, "after 6")


ROW = Row(
    name="chat-repeats",
    catches="a hang or a bad reply that strikes only now and then",
    profile="release",
    order=60,
    stressful=True,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
