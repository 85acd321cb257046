"""Where a count that began well went wrong, for the rows that ask for the same one many times."""

from releasecheck.api import Exchange, quote
from releasecheck.text.counting import follow_count


def decay(exchange: Exchange) -> str | None:
    answer = exchange.reply.answer
    count = follow_count(answer)
    return f"after {count.last} came {quote(answer[count.end :])}" if count.broken else None
