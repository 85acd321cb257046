"""The requests around a failure, one to a lane, under a headline that says what happened when."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.report.facts import duration_s
from releasecheck.report.kernel_events import KernelEvent, name_of
from releasecheck.report.requests import NEVER_RETURNED, gist, turn_of
from releasecheck.report.safe_text import one_line
from releasecheck.report.timeline import Chart

_BEFORE, _AFTER = 3, 1


@dataclass(frozen=True)
class CloseUp:
    headline: str
    place: str
    event: KernelEvent | None
    chart: Chart
    exchanges: list[Exchange]


def close_up(
    record: Record, index: int, culprit: Exchange, events: Sequence[KernelEvent], failing: Container[int]
) -> CloseUp:
    """`index` is the culprit's place in `record.exchanges`, or the place that it would have had."""
    request = culprit.request
    event = next((each for each in events if each.number == request.number and each.fault.fatal), None)
    during = event is not None and event.where.startswith("during")
    near = [e for e in record.exchanges[max(0, index - _BEFORE) : index + _AFTER + 1] if e.request != request]
    # What came between two requests, or after the last, belongs to no row.
    if event is None or during:
        near = [e for e in near if (e.request.row, e.request.round) == (request.row, request.round)]
    near = sorted([*near, culprit], key=lambda exchange: exchange.request.number)
    start_s = min([near[0].request.sent_at_s, *([event.opened_s] if event else [])])
    end_s = max(max(e.kernel.read_at_s, e.request.sent_at_s + e.duration_s) for e in near)
    hung = culprit.ending_detail == NEVER_RETURNED
    chart = Chart(start_s, end_s + (end_s - start_s or duration_s(record)) * 0.2 * hung)
    for exchange in near:
        number, failed = exchange.request.number, exchange.request.number in failing
        row = "" if exchange.request.row == request.row else f"{exchange.request.row}: "
        turn = f"turn {turn_of(exchange)}: " if turn_of(exchange) > 1 else ""
        name = one_line(f"{row}{exchange.label}", 80)
        lane = chart.add_lane(name, f"{turn}{gist(exchange)}", f"#request-{number}", "FAIL" if failed else "")
        lane.draw(exchange, failing=failed)
        chart.watch(exchange)
    chart.mark(events)

    model = culprit.request.fields.get("model")
    place = name_of(culprit) + (f" on {model}" if isinstance(model, str) else "")
    what = f"turn {turn_of(culprit)} of a chat" if turn_of(culprit) > 1 else f"“{culprit.label}”"
    if event:
        headline = f"{event.fault.summary} {f'during {what}' if during else event.where}"
    elif hung:
        headline = f"The run died during {what}"
    else:
        headline = f"{request.row} failed at {what}"
    return CloseUp(
        one_line(headline, 200), one_line(place, 300) if during or not event else "", event, chart, near
    )
