"""The same request ten times. One hang in the field struck one run in three."""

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
)

from .decay import decay
from .prompts import COUNTING

RUNS, TOKENS = 10, 64
COUNT_START = "1, 2, 3, 4, 5"


async def probe(board: Board) -> None:
    hangs = 0
    for number in range(1, RUNS + 1):
        exchange = await board.chat(f"run {number}", COUNTING, max_tokens=TOKENS)
        if (hangs := hangs + (exchange.ending == "timeout")) == 3:
            return


def verdict(evidence: Evidence) -> Verdict:
    runs = list(evidence.steps("run"))
    counting = [run for run in runs if COUNT_START in run.reply.answer and not decay(run)]
    can_count = len(counting) > len(runs) / 2

    def miscount(run: Exchange) -> str | None:
        if not can_count:
            return None
        # Only the first run has no cache to use, and may round its way to another count.
        decayed = None if run is runs[0] else decay(run)
        return no_count(run) or (decayed and f"{decayed}, where the others went on")

    faults = [(run, words) for run in runs if (words := evidence.problem(run) or miscount(run))]
    if faults:
        first, words = faults[0]
        rate = f"{len(faults)} of {len(runs)} runs of one request failed ({len(faults) / len(runs):.0%})"
        return failed(f"{rate}; {first.label}: {words}", *(run for run, _ in faults))
    evidence.step(f"run {RUNS}")
    return passed(f"the same {TOKENS}-token request {RUNS} times, with no fault")


def no_count(run: Exchange) -> str | None:
    answer = run.reply.answer
    if COUNT_START in answer or sum(word.strip(",.").isdecimal() for word in answer.split()) > 4:
        return None
    return f"it said {quote(answer)}, where the others counted"


def cases() -> Iterator[Case]:
    def run(**third: Any) -> Evidence:
        counted: dict[str, Any] = {"text": COUNT_START}
        hows: list[dict[str, Any]] = [third if number % 3 == 0 else {} for number in range(1, RUNS + 1)]
        return made.evidence(*(made.chat(f"run {n}", **counted | how) for n, how in enumerate(hows, 1)))

    yield Case("ten good runs", run(), Status.PASS)
    yield Case("some count on from 13", run(text="13, 14, 15, 16, 17"), Status.PASS)
    yield Case(
        "one in three", run(kernel=[made.TDR]), Status.FAIL, "3 of 10 runs of one request failed (30%)"
    )
    yield Case("salad now and then", run(text="ta ma PT"), Status.FAIL, "the others counted")
    yield Case(
        "a good start now and then decays", run(text=f"{COUNT_START}, 6, ta ma PT"), Status.FAIL, "after 6"
    )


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
