"""The requests around a failure, one to a lane, under its first line."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from releasecheck.checks.cause import turn_of
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report.chart import Chart
from releasecheck.report.facts import failures, seconds
from releasecheck.report.kernel_events import KernelEvent
from releasecheck.report.neighbours import Neighbourhood, ended_s, is_lost, neighbourhood_of
from releasecheck.report.requests import gist
from releasecheck.report.safe_text import one_line

_MOST_CLOSE_UPS = 3


@dataclass(frozen=True)
class CloseUp:
    status: Status
    headline: str
    place: str
    event: KernelEvent | None
    remark: str
    """What the chart cannot show of the event's time."""
    chart: Chart
    exchanges: list[Exchange]


def close_ups(
    record: Record, outcome: Outcome, events: Sequence[KernelEvent], failing: Container[tuple[str, int]]
) -> list[CloseUp]:
    """One for a row. The kernel's word goes first, as it tends to explain the rest; what is waived goes last."""
    with_fault = {event.number for event in events if event.fault.fatal}
    blaming = [result for result in failures(outcome) if result.requests]
    blaming.sort(key=lambda result: (result.status is Status.WAIVED, result.requests[0] not in with_fault))
    found: list[CloseUp] = []
    rows = set()
    for result in blaming:
        around = neighbourhood_of(record, result.requests[0])
        if around is None or around.culprit.request.row in rows:
            continue
        request = around.culprit.request
        rows.add(request.row)
        # One refused call makes no picture.
        if request.kind != "call" or len(around.exchanges) > 1 or request.number in with_fault:
            found.append(_close_up(around, result, events, failing))
        if len(found) == _MOST_CLOSE_UPS:
            break
    return found


def _close_up(
    around: Neighbourhood, result: Result, events: Sequence[KernelEvent], failing: Container[tuple[str, int]]
) -> CloseUp:
    culprit, request = around.culprit, around.culprit.request
    event = next((each for each in events if each.number == request.number and each.fault.fatal), None)
    near = [*around.exchanges, around.following] if around.following else around.exchanges
    start_s = near[0].request.sent_at_s
    end_s = max(max(each.kernel.read_at_s, ended_s(each)) for each in near)
    chart = Chart(min(start_s, event.opened_s) if event else start_s, end_s, breaks_off=is_lost(culprit))
    for each in near:
        row, number = each.request.row, each.request.number
        name = each.step if row == request.row else f"{row}: {each.step}"
        failed = (row, number) in failing
        lane = chart.add_lane(one_line(name, 80), f"#request-{number}", result.status if failed else "")
        lane.note, lane.turn = gist(each), turn_of(each, near)
        lane.draw(each, cross=lane.link if failed else None)
        chart.watch(each)
        if event and event.during and each is culprit:
            lane.fault_percent = chart.axis.percent(event.at_s)
    chart.mark(events)

    model = request.fields.get("model")
    place = culprit.request.title + (f" on {model}" if isinstance(model, str) else "")
    return CloseUp(
        status=result.status,
        headline=one_line(result.message, 400),
        place=one_line(place, 300) if event is None or event.during else "",
        event=event,
        remark=_remark(culprit, event) if event else "",
        chart=chart,
        exchanges=near,
    )


def _remark(culprit: Exchange, event: KernelEvent) -> str:
    if not event.clocked:
        return "The log's clock does not place this line: it came at some time in the shaded span."
    late_s = event.at_s - ended_s(culprit)
    if event.during and late_s >= 0.01:
        return f"Logged {seconds(late_s)} after the reply ended, while the gate was still watching it."
    return ""
