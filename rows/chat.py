"""One short question, answered without streaming."""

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
    holds_expected,
    made,
    passed,
    quote,
    skipped,
)

from .prompts import EASY

# A wordy model needs room to come to the point.
TOKENS, WORDY_TOKENS = 32, 72
QUESTION = "question"


async def probe(board: Board) -> None:
    async def ask(label: str, question: str, answer: str, **how: Any) -> Exchange:
        return await board.chat(
            label, f"{question} Answer in one word.", stream=False, expected=answer, **how
        )

    # With an exact cap, a reply that ends by itself also shows that the model does not think.
    last = await ask(QUESTION, *EASY[0], max_tokens=TOKENS, room=False)
    # No run passes without one right answer, so a model that missed gets a fair chance.
    for number, (question, answer) in enumerate(reversed(EASY), 2):
        may_be_a_thought = last.label == QUESTION and last.at_cap
        if (holds_expected(last) and not may_be_a_thought) or board.problem(last):
            return
        last = await ask(f"{QUESTION} {number}", question, answer, max_tokens=WORDY_TOKENS)


def is_all_thought(exchange: Exchange, asked: list[Exchange]) -> bool:
    """The first reply came before it was known that the model thinks, and a cut thought may have no mark."""
    thinks = any(each.request.thinking for each in asked)
    return exchange.reply.only_thought or (thinks and exchange.label == QUESTION and exchange.at_cap)


def verdict(evidence: Evidence) -> Verdict:
    asked = [evidence.step(QUESTION), *evidence.steps(f"{QUESTION} ")]
    answered = [exchange for exchange in asked if not is_all_thought(exchange, asked)]
    if not answered:
        return skipped(f"{QUESTION}: the model spent its tokens on thinking, so there is no answer to check")
    shown = next(filter(holds_expected, answered), answered[0])
    # One wrong answer is the model's doing; the sanity row asks enough to tell.
    wrong = [exchange for exchange in answered if not holds_expected(exchange)]
    warnings = [
        f"the answer {quote(each.reply.answer, 40)} should hold {each.request.expected!r}"
        for each in wrong[:1]
    ]
    return passed(f"answered {quote(shown.reply.answer)} in {shown.duration_s:.1f} s", warnings=warnings)


def cases() -> Iterator[Case]:
    def asked(text: str = "", **how: Any) -> Evidence:
        return made.evidence(made.chat("question", text, stream=False, expected="Paris", **how))

    yield Case("it answers", asked("Paris."), Status.PASS, "Paris")
    yield Case("a silly answer", asked("Lyon."), Status.PASS, "should hold 'Paris'")
    yield Case("it only thinks", asked(reasoning="The user asks", finish="length"), Status.SKIP, "thinking")
    thought = made.chat(QUESTION, reasoning="The user asks", finish="length", expected="Paris")
    with_room = made.evidence(
        thought, made.chat(f"{QUESTION} 2", "Cold.", reasoning="Easy.", expected="cold")
    )
    yield Case("it answers when given room", with_room, Status.PASS, "Cold.")
    musing = "The user wants Paris, but"
    cut: dict[str, Any] = {"usage": (9, TOKENS), "max_tokens": TOKENS}
    yield Case(
        "a cut thought in both fields", asked(musing, reasoning=musing, **cut), Status.SKIP, "thinking"
    )
    unmarked = made.chat(QUESTION, musing, stream=False, expected="Paris", **cut)
    again = made.chat(f"{QUESTION} 2", musing, stream=False, expected="Paris", **cut)
    shown_up = made.evidence(unmarked, made.of_a_thinking_model(again))
    yield Case("a cut thought with no mark", shown_up, Status.SKIP, "thinking")
    yield Case("a wordy answer that the cap cut", made.evidence(unmarked, again), Status.PASS, "Paris")
    circle = made.chat(
        f"{QUESTION} 2",
        reasoning="But wait, let me see it anew. " * 99,
        finish="length",
        stream=False,
        usage=(9, 3000),
    )
    yield Case(
        "a thought that loops", made.evidence(thought, made.of_a_thinking_model(circle)), Status.FAIL, "loops"
    )
    misplaced = asked(reasoning="Paris.", max_tokens=TOKENS)
    yield Case("the answer comes as a thought", misplaced, Status.FAIL, "a thought and no answer")
    yield Case(
        "`stop` at the cap", asked(reasoning="The user", usage=(9, 32), max_tokens=TOKENS), Status.SKIP
    )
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
    on_larger_models="standard",
    order=10,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
