"""Failures worded with their cause first, and the step that it came in below."""

from collections.abc import Sequence

from releasecheck.api import Evidence, Exchange, Verdict, failed, response_problem

MOST_TOLD = 3


def failed_at(exchange: Exchange, problem: str, *others: Exchange) -> Verdict:
    told = failed(f"{exchange.step}: {problem}", exchange, *others)
    return told.headed(problem, [step_of(exchange)])


def failed_in_all(evidence: Evidence, faults: Sequence[tuple[Exchange, str]], cause: str = "") -> Verdict:
    """The first of several faults is the cause, unless one is given, and the next few stand below it."""
    told = [f"{exchange.step}: {problem}" for exchange, problem in faults[:MOST_TOLD]]
    if len(faults) > MOST_TOLD:
        told[-1] += f" (and {len(faults) - MOST_TOLD} more)"
    verdict = failed("; ".join(told), *(exchange for exchange, _ in faults))
    first, problem = faults[0]
    if problem in (evidence.problem(first), response_problem(first)):
        cause = evidence.cause(first) or cause
    if cause:
        return verdict.headed(cause, told)
    return verdict.headed(problem, [step_of(first), *told[1:]])


def step_of(exchange: Exchange) -> str:
    return f'on the request "{exchange.step}"'


def under_cause(
    verdict: Verdict, evidence: Evidence, exchange: Exchange, step: str, then: str = ""
) -> Verdict:
    """If the exchange got an error or fails the shared checks, that goes first. `step` reads on from "on"."""
    cause = evidence.cause(exchange, step, then)
    return verdict.headed(cause) if cause else verdict
