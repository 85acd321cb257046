"""A request among its neighbours: those that led up to it, and those that ran beside it."""

from dataclasses import dataclass

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.kernel import KernelWindow
from releasecheck.evidence.record import Record

NEVER_RETURNED = "never returned"
_MOST_BEFORE, _MOST_BESIDE = 4, 8
_CLOCK_GRAIN_S = 0.001


@dataclass(frozen=True)
class Neighbourhood:
    culprit: Exchange
    exchanges: list[Exchange]
    """In the order sent, the culprit among them."""
    following: Exchange | None
    """The row's next request after these."""
    begins_earlier: bool
    """Whether the row sent more before these."""


def neighbourhood_of(record: Record, number: int) -> Neighbourhood | None:
    culprit = _find(record, number)
    if culprit is None:
        return None
    older, *before = (_find(record, each) for each in range(number - _MOST_BEFORE - 1, number))
    leading_up = [each for each in before if each and _same_round(each, culprit)]
    # A fault in the last wait, or between two rows, is the work of whatever came before.
    if not leading_up and (culprit.request.kind == "wait" or culprit.gap.records):
        leading_up = [each for each in before if each]
    beside, following = [], None
    for step in range(1, _MOST_BESIDE + 1):
        after = _find(record, number + step)
        if after is None or not _same_round(after, culprit):
            break
        if not overlaps(culprit, after):
            following = after
            break
        beside.append(after)
    begins_earlier = older is not None and _same_round(older, culprit)
    return Neighbourhood(culprit, [*leading_up, culprit, *beside], following, begins_earlier)


def ended_s(exchange: Exchange) -> float:
    return exchange.request.sent_at_s + exchange.duration_s


def overlaps(first: Exchange, second: Exchange) -> bool:
    return is_lost(first) or second.request.sent_at_s < ended_s(first) - _CLOCK_GRAIN_S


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


def _find(record: Record, number: int) -> Exchange | None:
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
