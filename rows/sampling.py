"""Requests as clients really send them: with a temperature, and with no max_tokens."""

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
    holds_expected,
    made,
    passed,
    quote,
)

from . import hidden_cap
from .prompts import FRANCE
from .replies import said_in
from .thoughts import any_text

OPEN_QUESTION = "Make up one odd sentence about any animal, in plain ASCII text."
GREEDY, DRAW, AGAIN = "greedy", "at temperature", "once more greedy"
SHORT_TOKENS, USUAL_TEMPERATURE = 16, 0.8
# If the model gives its greedy reply with a chance of p at these temperatures, all five draws are that reply with
# a chance of p^5: under 1 in 1,000 for p up to 0.25.
LONG_TOKENS, HIGH_TEMPERATURES = 64, (1.0, 1.2, 1.4, 1.6, 1.8)
FACT, GREEDY_FACT = "a fact at temperature 1, try", "the fact at temperature 0"
# A model that gets it right in only half of its draws misses them all in under 1 of 1,000 runs.
FACT_TOKENS, FACT_DRAWS = 16, 10


async def probe(board: Board) -> None:
    await board.learn_thinking()
    # A thought is sampled as an answer is. Only where its start shows no effect is the answer waited for.
    if await draw(board, SHORT_TOKENS, (USUAL_TEMPERATURE,), any_text(board, SHORT_TOKENS)):
        await draw(board, LONG_TOKENS, HIGH_TEMPERATURES, {"max_tokens": LONG_TOKENS})
    await ask_a_fact(board)
    await hidden_cap.probe(board)


def sampling_filters(board: Board) -> dict[str, Any]:
    """The fields that let a temperature have its effect."""
    filters = dict(board.stack.backend.sampling_fields)
    if not board.stack.dialect.takes_top_k:
        filters["top_k"] = None
    return filters


async def ask_a_fact(board: Board) -> None:
    """As the OpenAI clients do unless told otherwise: unstreamed, at temperature 1. A bad sampler can stay fluent."""
    how: dict[str, Any] = {"max_tokens": FACT_TOKENS, "stream": False, "expected": FRANCE.answer}
    for number in range(1, FACT_DRAWS + 1):
        settings = how | sampling_filters(board)
        seed = board.random.randrange(1, 2**31)
        drawn = await board.chat(f"{FACT} {number}", FRANCE.question, temperature=1, seed=seed, **settings)
        if board.problem(drawn) or holds_expected(drawn):
            return
    await board.chat(GREEDY_FACT, FRANCE.question, **how)


async def draw(board: Board, tokens: int, temperatures: tuple[float, ...], cap: dict[str, Any]) -> bool:
    """Samples until a reply is not the greedy one. True if none was."""

    async def ask(label: str, **settings: Any) -> Exchange:
        # A cache rounds differently, which would pass for the temperature's doing.
        label = f"{label}, {tokens} tokens"
        return await board.chat(label, OPEN_QUESTION, uncached=True, **cap, **settings)

    greedy = await ask(GREEDY)
    if board.problem(greedy):
        return False
    settings = sampling_filters(board)
    for temperature in temperatures:
        seed = board.random.randrange(1, 2**31)
        drawn = await ask(f"{DRAW} {temperature}", temperature=temperature, seed=seed, **settings)
        if board.problem(drawn):
            return False
        if said_in(drawn) != said_in(greedy):
            await ask(AGAIN)
            return False
    return True


def verdict(evidence: Evidence) -> Verdict:
    if broken := next(filter(evidence.problem, evidence.exchanges), None):
        aside = "; at temperature 0 the reply was fine" if broken.label.startswith((DRAW, FACT)) else ""
        return failed(f"{broken.step}: {evidence.problem(broken)}{aside}", broken)
    if (greedy := evidence.find(GREEDY_FACT)) and holds_expected(greedy):
        wrong = list(evidence.steps(FACT))
        said = f"{len(wrong)} answers at temperature 1 were wrong, such as {quote(wrong[0].reply.answer)}"
        cause = "Sampled replies are nonsense, while greedy ones are right."
        return failed(cause, *wrong, details=[said, f"at temperature 0: {quote(greedy.reply.answer)}"])
    parts = (judge_temperature(evidence), hidden_cap.judge(evidence))
    if failure := next((part for part in parts if part.status is Status.FAIL), None):
        return failure
    warnings = [warning for part in parts for warning in part.warnings]
    return passed("; ".join(part.message for part in parts), warnings=warnings)


def judge_temperature(evidence: Evidence) -> Verdict:
    greedy = evidence.find(f"{GREEDY}, {LONG_TOKENS} tokens") or evidence.step(
        f"{GREEDY}, {SHORT_TOKENS} tokens"
    )
    size = greedy.label.removeprefix(GREEDY)
    draws = [exchange for exchange in evidence.steps(DRAW) if exchange.label.endswith(size)]
    other = next((exchange for exchange in draws if said_in(exchange) != said_in(greedy)), None)
    if other is None:
        evidence.step(f"{DRAW} {HIGH_TEMPERATURES[-1]}, {LONG_TOKENS} tokens")
        tried = f"{len(draws)} replies at temperatures up to {HIGH_TEMPERATURES[-1]}"
        said = quote(said_in(greedy), 40)
        return failed(f"the temperature has no effect: {tried} were all the greedy one, {said}", *draws)
    where = other.label.removesuffix(size)
    if said_in(evidence.step(AGAIN + size)) != said_in(greedy):
        doubt = "replies vary at temperature 0 too, so it is not shown that the temperature has an effect"
        return passed(f"the reply {where} is sound", warnings=[doubt])
    return passed(f"the reply {where} is sound, and is not the greedy one")


def cases() -> Iterator[Case]:
    usual, other = "A cat sat on a hat.", "The owl ate a kite."

    def run(short: str = other, *long: str, again: str = usual) -> Evidence:
        said = {f"{GREEDY}, {SHORT_TOKENS}": usual, f"{DRAW} {USUAL_TEMPERATURE}, {SHORT_TOKENS}": short}
        if long:
            said[f"{GREEDY}, {LONG_TOKENS}"] = usual
            said |= {
                f"{DRAW} {t}, {LONG_TOKENS}": text for t, text in zip(HIGH_TEMPERATURES, long, strict=False)
            }
        said[f"{AGAIN}, {LONG_TOKENS if long else SHORT_TOKENS}"] = again
        steps = (made.chat(f"{label} tokens", text) for label, text in said.items())
        return made.evidence(*steps, hidden_cap.whole_count())

    yield Case("sampling works", run(), Status.PASS, "is not the greedy one")
    yield Case("NaN in the sampler", run("!" * 16), Status.FAIL, "at temperature 0 the reply was fine")
    yield Case("always greedy", run(usual, *5 * [usual]), Status.FAIL, "has no effect")
    yield Case("a model that is very sure", run(usual, *4 * [usual], other), Status.PASS, "1.8 is sound")
    yield Case("the draws were not all made", run(usual, usual), Status.UNKNOWN)
    yield Case("greedy replies vary", run(again="A dog."), Status.PASS, "not shown")
    for greedy, status in (("Paris.", Status.FAIL), ("Lyon.", Status.PASS)):
        facts = made.chat(f"{FACT} 1", "Nice."), made.chat(GREEDY_FACT, greedy, expected="Paris")
        yield Case(f"wrong draws, and {greedy!r} greedy", made.evidence(*run().exchanges, *facts), status)
    yield from hidden_cap.cases(*list(run().exchanges)[:-1])


ROW = Row(
    name="chat-sampling",
    catches="garbage at a temperature above 0, a temperature without effect, and a hidden cap on a reply's length",
    order=73,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
