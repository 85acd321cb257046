"""The sentinel: one easy question around a stressful row, since many faults show only in the next request."""

from releasecheck.evidence.exchange import Exchange
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.verdict import Verdict, failed, quote

QUESTION = "What is the capital of France? Answer in one word."
ANSWER = "Paris"
MAX_TOKENS = 16
BEFORE = "sentinel before"
AFTER = "sentinel after"


def holds_expected(exchange: Exchange) -> bool:
    """Whether the answer holds the step's expected text, in any case."""
    expected = exchange.request.expected
    return expected is not None and expected.casefold() in exchange.reply.answer.casefold()


def damage(evidence: Evidence) -> Verdict | None:
    """A model that cannot answer at all proves nothing; one that could before the row and not after, does."""
    before = after = None
    for exchange in evidence.steps("sentinel "):
        before, after = (exchange, after) if exchange.label == BEFORE else (before, exchange)
    if before and after and holds_expected(before) and not holds_expected(after):
        was, now = quote(before.reply.answer), quote(after.reply.answer or after.reply.reasoning)
        return failed(
            f"this row left the server damaged: the sentinel said {was} before it, {now} after", after
        )
    return None
