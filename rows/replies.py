"""Questions that several rows ask about a reply."""

import re

from releasecheck.api import (
    Board,
    Evidence,
    Exchange,
    error_status,
    holds_expected,
    response_problem,
    server_error,
)

STREAMED, WHOLE = MODES = ("streamed", "whole")
"""As the labels of steps have them."""
IN_WORDS = {STREAMED: "streamed", WHOLE: "unstreamed"}
REPLACEMENT = "\ufffd"
SAYS_NO = re.compile(r"support|requires?|enabled?|not (implemented|available|allowed)", re.IGNORECASE)
"""How an error message refuses a feature, rather than report that it broke."""

_NO_SUCH_ROLE = re.compile(
    r"roles? must alternate|must alternate (between )?user|only .{0,40}roles? (are|is) supported"
    r"|(role|system (message|prompt|instruction))s?\b.{0,40}not (supported|allowed)"
    r"|(unknown|unsupported|unexpected|invalid) (message )?role|not support.{0,20}(system|role)",
    re.IGNORECASE,
)
_SAME_CHARACTERS = 24


def fault(judge: Board | Evidence, exchange: Exchange) -> str | None:
    """What went wrong, including the error that `may_refuse` keeps from the shared checks."""
    return judge.problem(exchange) or response_problem(exchange)


def is_busy(exchange: Exchange) -> bool:
    return error_status(exchange) in (429, 503)


def refuses_a_role(exchange: Exchange) -> bool:
    """A chat template's own words for a role that it has no place for. Servers pass them on under any status."""
    error = server_error(exchange)
    return bool(error and _NO_SUCH_ROLE.search(error.message))


def text_of(exchange: Exchange) -> str:
    """The thought and the answer."""
    return exchange.reply.reasoning + exchange.reply.content


def said_in(exchange: Exchange) -> str:
    """The answer, where a thought had room to end before it. Thoughts all begin alike, and wander as they go on."""
    return (exchange.request.room and exchange.reply.answer) or text_of(exchange)


def start_of(exchange: Exchange) -> str:
    """What must repeat of a greedy reply. Healthy servers round differently with and without their cache."""
    return said_in(exchange).strip()[:_SAME_CHARACTERS]


def turned_wrong(before: Exchange, after: Exchange) -> bool:
    return holds_expected(before) and not holds_expected(after)
