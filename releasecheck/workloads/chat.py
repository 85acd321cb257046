"""Chat. Its replies have a parser in wire/, and their shared checks are in checks/replies.py."""

import re
from typing import Any

from releasecheck.evidence.exchange import Exchange
from releasecheck.text.wording import quote
from releasecheck.workloads.workload import Asker, Workload

QUESTION = "What is the capital of France? Answer in one word."
ANSWER = "Paris"
MAX_TOKENS = 16

_LAYOUT = re.compile(r'[\s*`|,"“”]+')


class Chat(Workload):
    name = title = row = "chat"
    labels = frozenset({"chat"})

    async def ask_easy(self, board: Asker, label: str, **how: Any) -> Exchange:
        return await board.chat(label, QUESTION, max_tokens=MAX_TOKENS, expected=ANSWER, **how)

    def is_easy(self, exchange: Exchange) -> bool:
        return exchange.request.expected == ANSWER

    def is_answered(self, exchange: Exchange) -> bool:
        return bool(exchange.reply.answer or exchange.reply.tool_calls)

    def is_right(self, exchange: Exchange) -> bool:
        return holds_expected(exchange)

    def summary(self, exchange: Exchange) -> str:
        return quote(exchange.reply.answer or exchange.reply.reasoning)


WORKLOAD = Chat()


def holds_expected(exchange: Exchange) -> bool:
    """Whether the answer holds the step's expected text, in any case and any layout."""
    expected, answer = exchange.request.expected, exchange.reply.answer.casefold()
    if expected is None:
        return False
    if expected.casefold() in answer:
        return True
    words = _plain(expected).strip()
    return bool(words) and words in _plain(answer)


def _plain(text: str) -> str:
    """`**3** | 4 | 5` says what `3, 4, 5` does."""
    return _LAYOUT.sub(" ", text.casefold().replace("’", "'"))
