"""Whether one request's temperature holds for later ones. A part of the state row.

A server may keep it for a request that names none, or even take a temperature of 0 for none.
"""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import Board, Case, Evidence, Exchange, Status, Verdict, failed, made, passed, quote

from .replies import said_in
from .sampling import OPEN_QUESTION, sampling_filters
from .thoughts import any_text

TOKENS, HIGH_TEMPERATURE = 12, 1.5
AT_FIRST, AT_LAST = "greedy at first", "greedy after a high temperature"
AFTER_ZERO, AFTER_HIGH = "no temperature after 0", "no temperature after a high one"
# A healthy server gives the greedy reply with some chance p, whatever came before. Whatever p is, it fails the
# first test with a chance of (p(1-p))^6, and the second with p^2 (1-p)^24: under 1 in 1,000 each.
ROUNDS, FIRST_ASKS, LAST_ASKS = 6, 3, 24


async def probe(board: Board) -> None:
    filters = sampling_filters(board)

    async def is_greedy(label: str, temperature: float | None) -> bool | None:
        """None if the request failed."""
        how = any_text(board, TOKENS) | filters
        sent = await board.chat(label, OPEN_QUESTION, uncached=True, temperature=temperature, **how)
        replies.append(said_in(sent))
        return None if board.problem(sent) else replies[-1] == replies[0]

    async def send(label: str, temperature: float) -> None:
        # Where this one token is half a character, FastFlowLM hangs in a stream.
        how: dict[str, Any] = {"max_tokens": 1, "stream": False, "may_be_empty": True, "may_refuse": True}
        await board.chat(label, OPEN_QUESTION, temperature=temperature, **how, **filters)

    replies: list[str] = []
    for number in range(1, FIRST_ASKS + 1):
        if not await is_greedy(f"{AT_FIRST} {number}", 0):
            return
    for number in range(1, ROUNDS + 1):
        was_greedy = await is_greedy(f"{AFTER_ZERO} {number}", None)
        await send(f"a high temperature {number}", HIGH_TEMPERATURE)
        if not was_greedy or await is_greedy(f"{AFTER_HIGH} {number}", None) is not False:
            break
        await send(f"temperature 0 again {number}", 0)
    for number in range(1, LAST_ASKS + 1):
        if await is_greedy(f"{AT_LAST} {number}", 0) is not False:
            return


def judge(evidence: Evidence) -> Verdict | None:
    """None where greedy replies vary, and for a record that has no such steps."""
    if not evidence.find(f"{AT_LAST} 1"):
        return None
    greedy = said_in(evidence.step(f"{AT_FIRST} 1"))
    for label, count, victim in (
        (AFTER_HIGH, ROUNDS, "that name none"),
        (AT_LAST, LAST_ASKS, "that ask for temperature 0"),
    ):
        others = [exchange for exchange in evidence.steps(label) if said_in(exchange) != greedy]
        if len(others) == count:
            details = [
                f"after temperature 0, such a request always said {quote(greedy)}",
                f"after {HIGH_TEMPERATURE}, it never did in {count} tries: {quote(said_in(others[0]))}",
            ]
            cause = f"One request's temperature stays in force for later requests {victim}."
            return evidence.lay_on("sticky-settings", failed(cause, *others, details=details))
    return passed("a temperature does not linger")


def cases(*earlier: Exchange, notes: dict[str, str]) -> Iterator[Case]:
    def run(label: str, others: int, last: str) -> Evidence:
        steps = {f"{AT_FIRST} 1": "A cat."} | {f"{label} {n + 1}": "An owl." for n in range(others)}
        steps[f"{AT_LAST} {LAST_ASKS if label == AT_LAST else 1}"] = last
        return made.evidence(*earlier, *(made.chat(*step) for step in steps.items()), notes=notes)

    yield Case("a temperature lingers", run(AFTER_HIGH, ROUNDS, "A cat."), Status.FAIL, "name none")
    yield Case(
        "a server that samples by default", run(AFTER_HIGH, 2, "A cat."), Status.PASS, "does not linger"
    )
    yield Case("it outlasts a 0", run(AT_LAST, LAST_ASKS, "A dog."), Status.FAIL, "ask for temperature 0")
    yield Case(
        "the greedy reply comes back", run(AT_LAST, LAST_ASKS, "A cat."), Status.PASS, "does not linger"
    )
