"""A request among its neighbours: those that led up to it, and those that ran beside it."""

from collections.abc import Iterable
from dataclasses import dataclass

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.kernel import KernelWindow
from releasecheck.evidence.record import Record
from releasecheck.wire.loose_json import list_at, text_at

NEVER_RETURNED = "never returned"
_MOST_BEFORE, _MOST_BESIDE = 4, 8
_CLOCK_GRAIN_S = 0.001


@dataclass(frozen=True)
class Story:
    culprit: Exchange
    exchanges: list[Exchange]
    """In the order sent, the culprit among them."""
    following: Exchange | None
    """The row's next request after these."""
    begins_earlier: bool
    """Whether the row sent more before these."""


def story_of(record: Record, number: int) -> Story | None:
    if (culprit := _numbered(record, number)) is None:
        return None
    older, *before = (_numbered(record, each) for each in range(number - _MOST_BEFORE - 1, number))
    leading_up = [each for each in before if each and _same_round(each, culprit)]
    # A fault in the last wait, or between two rows, is the work of whatever came before.
    if not leading_up and (culprit.request.kind == "wait" or culprit.gap.records):
        leading_up = [each for each in before if each]
    beside, following = [], None
    for later in (_numbered(record, each) for each in range(number + 1, number + 1 + _MOST_BESIDE)):
        if later is None or not _same_round(later, culprit):
            break
        if not overlaps(culprit, later):
            following = later
            break
        beside.append(later)
    begins_earlier = older is not None and _same_round(older, culprit)
    return Story(culprit, [*leading_up, culprit, *beside], following, begins_earlier)


def overlaps(first: Exchange, later: Exchange) -> bool:
    ended_s = first.request.sent_at_s + first.duration_s
    return is_lost(first) or later.request.sent_at_s < ended_s - _CLOCK_GRAIN_S


def turn_of(exchange: Exchange, others: Iterable[Exchange]) -> int:
    """Its turn in a chat that one of the others began. A history that a row made up is one turn."""
    messages = list_at(exchange.request.fields, "messages")
    for other in others:
        start = list_at(other.request.fields, "messages")
        if 0 < len(start) < len(messages) and messages[: len(start)] == start:
            return sum(text_at(message, "role") == "user" for message in messages)
    return 1


def lost(request: Request) -> Exchange:
    """Stands in for the exchange of a request that was in flight when the run died."""
    gap = KernelWindow(read_at_s=request.sent_at_s)
    unread = KernelWindow(unknown=NEVER_RETURNED, read_at_s=request.sent_at_s)
    return Exchange(
        request=request, ending="interrupted", ending_detail=NEVER_RETURNED, gap=gap, kernel=unread
    )


def is_lost(exchange: Exchange) -> bool:
    return exchange.ending == "interrupted" and exchange.ending_detail == NEVER_RETURNED


def _same_round(one: Exchange, other: Exchange) -> bool:
    return (one.request.row, one.request.round) == (other.request.row, other.request.round)


def _numbered(record: Record, number: int) -> Exchange | None:
    if number in record.in_flight:
        return lost(record.in_flight[number])
    if not 0 < number <= record.last_request_number:
        return None
    # Exchanges stand in the order in which they ended, which is seldom far from their numbers'.
    exchanges = record.exchanges
    guess = min(number, len(exchanges)) - 1
    for distance in range(len(exchanges)):
        for index in (guess - distance, guess + distance):
            if 0 <= index < len(exchanges) and exchanges[index].request.number == number:
                return exchanges[index]
    return None
