"""One short question, answered whole."""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import Board, Case, Evidence, Row, Status, Verdict, holds_expected, made, passed, quote


async def probe(board: Board) -> None:
    question = "What is the capital of France? Answer in one word."
    await board.chat("question", question, max_tokens=32, stream=False, expected="Paris")


def verdict(evidence: Evidence) -> Verdict:
    question = evidence.step("question")
    answer = evidence.answer(question)
    # One wrong answer is the model's doing; the sanity row asks enough to tell.
    wrong = [] if holds_expected(question) else [f"the answer should hold {question.request.expected!r}"]
    return passed(f"answered {quote(answer)} in {question.duration_s:.1f} s", warnings=wrong)


def cases() -> Iterator[Case]:
    def asked(text: str = "", **how: Any) -> Evidence:
        return made.evidence(made.chat("question", text, stream=False, expected="Paris", **how))

    yield Case("it answers", asked("Paris."), Status.PASS, "Paris")
    yield Case("a silly answer", asked("Lyon."), Status.PASS, "should hold 'Paris'")
    yield Case("it only thinks", asked(reasoning="The user asks", finish="length"), Status.SKIP, "thinking")
    yield Case("an empty reply", asked(), Status.FAIL, "neither content nor reasoning")
    yield Case("an error under 200", asked(error="runlist failed"), Status.FAIL, "runlist failed")
    yield Case("a cancelled reply", asked("Par", finish="cancel"), Status.FAIL, "cancel")
    yield Case("garbage", asked("/" * 32, finish="length"), Status.FAIL, "'/'")
    yield Case("a TDR beside the answer", asked("Paris.", kernel=[made.TDR]), Status.FAIL, "TDR count 0 -> 1")
    yield Case("nothing was asked", made.evidence(), Status.UNKNOWN, "missing")


ROW = Row(
    name="chat",
    catches="a backend that cannot answer one short question",
    profile="quick",
    order=10,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
