"""The sentinel: one easy question around a stressful row, since many faults show only in the next request."""

from collections.abc import Iterable

from releasecheck import workloads
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.verdict import Verdict, failed
from releasecheck.workloads.chat import ANSWER, MAX_TOKENS, QUESTION, holds_expected

__all__ = ["AFTER", "ANSWER", "BEFORE", "MAX_TOKENS", "QUESTION", "damage", "holds_expected"]

BEFORE = "sentinel before"
AFTER = "sentinel after"


def is_the_question(messages: object) -> bool:
    return messages in (QUESTION, [{"role": "user", "content": QUESTION}])


def damage(exchanges: Iterable[Exchange]) -> Verdict | None:
    """A model that cannot answer at all proves nothing; one that could before the row and not after, does."""
    before = after = None
    for exchange in exchanges:
        if exchange.label == BEFORE:
            before = exchange
        elif exchange.label == AFTER:
            after = exchange
    workload = workloads.of_request(after.request) if after else None
    if workload and before and after and workload.is_right(before) and not workload.is_right(after):
        if after.at_cap and after.reply.answer.rstrip(' *"“').endswith(("France", "France is")):
            return None  # It was wordier this time, and the cap fell just before the answer.
        was, now = workload.summary(before), workload.summary(after)
        cause = "this row left the server damaged"
        change = f"an easy question got {was} before it, {now} after"
        told = failed(f"{cause}: {change}", after)
        return told.headed(f"{cause}: it no longer answers an easy question rightly", [change])
    return None
