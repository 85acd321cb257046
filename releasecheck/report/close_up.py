"""The requests around a failure, one to a lane, under a headline that says what happened when."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Status
from releasecheck.report.facts import failures, seconds
from releasecheck.report.kernel_events import KernelEvent, name_of
from releasecheck.report.requests import gist
from releasecheck.report.safe_text import one_line
from releasecheck.report.story import Story, is_lost, story_of, turn_of
from releasecheck.report.timeline import Chart

_MOST = 3
_ORDINALS = {2: "the second turn", 3: "the third turn"}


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
    found = (_close_up(story, status, events, failing) for story, status in _stories(record, outcome, events))
    return list(islice(found, _MOST))


def _headline(story: Story, event: KernelEvent | None) -> str:
    culprit, turn = story.culprit, turn_of(story.culprit, story.exchanges)
    what = f"{_ORDINALS.get(turn, f'turn {turn}')} of a chat" if turn > 1 else f"“{culprit.label}”"
    if event:
        fault = event.fault.summary
        return f"{fault[:1].upper()}{fault[1:]} {f'during {what}' if event.during else event.where}"
    return f"The run died during {what}" if is_lost(culprit) else f"{culprit.request.row} failed at {what}"


def _stories(
    record: Record, outcome: Outcome, events: Sequence[KernelEvent]
) -> Iterator[tuple[Story, Status]]:
    """One for a row. The kernel's word goes first, as it tends to explain the rest; what is waived goes last."""
    with_fault = {event.number for event in events if event.fault.fatal}
    blaming = [result for result in failures(outcome) if result.requests]
    blaming.sort(key=lambda result: (result.status is Status.WAIVED, result.requests[0] not in with_fault))
    rows = set()
    for result in blaming:
        story = story_of(record, result.requests[0])
        if story is None or story.culprit.request.row in rows:
            continue
        rows.add(story.culprit.request.row)
        # One refused call makes no picture.
        request = story.culprit.request
        if request.kind != "call" or story.exchanges[1:] or request.number in with_fault:
            yield story, result.status


def _close_up(
    story: Story, status: Status, events: Sequence[KernelEvent], failing: Container[tuple[str, int]]
) -> CloseUp:
    culprit, request = story.culprit, story.culprit.request
    event = next((each for each in events if each.number == request.number and each.fault.fatal), None)
    near = [*story.exchanges, *filter(None, [story.following])]
    start_s = min([near[0].request.sent_at_s, *([event.opened_s] if event else [])])
    end_s = max(max(each.kernel.read_at_s, each.request.sent_at_s + each.duration_s) for each in near)
    chart = Chart(start_s, end_s, breaks_off=is_lost(culprit))
    for each in near:
        row, number, turn = each.request.row, each.request.number, turn_of(each, near)
        name = one_line(each.label if row == request.row else f"{row}: {each.label}", 80)
        failed = (row, number) in failing
        lane = chart.add_lane(name, f"#request-{number}", status if failed else "")
        lane.note, lane.turn = gist(each), turn
        lane.draw(each, cross=lane.link if failed else None)
        chart.watch(each)
        if event and event.during and each is culprit:
            lane.struck = chart.axis.percent(event.at_s)
    chart.mark(events)

    model = request.fields.get("model")
    place = name_of(culprit) + (f" on {model}" if isinstance(model, str) else "")
    return CloseUp(
        status=status,
        headline=one_line(_headline(story, event), 200),
        place=one_line(place, 300) if event is None or event.during else "",
        event=event,
        remark=_remark(culprit, event) if event else "",
        chart=chart,
        exchanges=near,
    )


def _remark(culprit: Exchange, event: KernelEvent) -> str:
    if not event.clocked:
        return "The log's clock does not place this line: it came at some time in the shaded span."
    late_s = event.at_s - culprit.request.sent_at_s - culprit.duration_s
    if event.during and late_s >= 0.01:
        return f"Logged {seconds(late_s)} after the reply ended, while the gate was still watching it."
    return ""
