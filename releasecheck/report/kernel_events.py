"""The kernel's faults and warnings as a report shows them: on the run's clock, and among their neighbouring lines."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.evidence.record import Record
from releasecheck.kernel import Fault
from releasecheck.kernel.timeline import Event, Timeline

_MOST_FAULTS, _MOST_EARLIER, _MOST_LINES = 200, 10, 60
_LINES_BEFORE, _LINES_AFTER = 3, 12
# The uptime is read when a leg starts; after a wait for the server, it is read again.
_WAIT_FOR_SERVER_S = 1.0
# How far that reading and the log's own clock may be apart for the clock still to be believed.
_CLOCK_SLACK_S = 0.05


@dataclass(frozen=True)
class KernelEvent:
    fault: Fault
    number: int
    """Of the request whose exchange holds it."""
    where: str
    during: bool
    opened_s: float
    read_at_s: float
    """It was logged between these two, whatever any clock says."""
    at_s: float
    clocked: bool
    """Whether `at_s` is by the kernel's clock. If not, only the window is known."""


class KernelEvents:
    def __init__(self, record: Record) -> None:
        self.timeline = timeline = Timeline.of_run(record)
        self.earlier = [log_line(fault.record) for fault in timeline.earlier[-_MOST_EARLIER:]]
        excerpt = list(_excerpt(timeline.faults[:_MOST_FAULTS]))
        self.lines = excerpt[:_MOST_LINES]
        """The log around the first faults, as a bug report wants it."""
        self.lines_left_out = len(excerpt) - len(self.lines)
        self.left_out = max(0, len(timeline.faults) - _MOST_FAULTS) + timeline.warnings_left_out
        """How many of the later events `events` lacks."""
        self._record = record

    def events(self) -> list[KernelEvent]:
        shown = (*self.timeline.faults[:_MOST_FAULTS], *self.timeline.warnings)
        return sorted(map(self._on_the_clock, shown), key=lambda event: event.at_s)

    @cached_property
    def _readings_s(self) -> list[float]:
        """Each time at which the log was read."""
        windows = (window for each in self._record.exchanges for window in (each.gap, each.kernel))
        return sorted([0.0, *(window.read_at_s for window in windows)])

    def _reading_before(self, time_s: float) -> float:
        return self._readings_s[max(0, bisect_left(self._readings_s, time_s) - 1)]

    def _on_the_clock(self, event: Event) -> KernelEvent:
        place, read_at_s = event.place, event.window.read_at_s
        opened_s = self._reading_before(read_at_s)
        at_s = self._by_the_kernels_clock(event)
        clocked = at_s is not None and opened_s - _CLOCK_SLACK_S <= at_s <= read_at_s + _CLOCK_SLACK_S
        if at_s is None or not clocked:
            # The middle of the request is the best guess, and not that of the watch that may follow it.
            at_s = (opened_s + min(read_at_s, place.until_s)) / 2
        at_s = min(max(at_s, opened_s), read_at_s)
        during = place.when == "during"
        return KernelEvent(event.fault, place.number, str(place), during, opened_s, read_at_s, at_s, clocked)

    def _by_the_kernels_clock(self, event: Event) -> float | None:
        if event.place.request is None or event.fault.record.uptime_s is None:
            return None
        # A resumed run may be on another boot.
        leg = self._record.round_of(event.place.request).leg
        if leg.machine is None or leg.machine.uptime_s is None or not leg.exchanges:
            return None
        first_s = leg.exchanges[0].gap.read_at_s
        began_s = self._reading_before(first_s)
        looked_s = first_s if first_s - began_s > _WAIT_FOR_SERVER_S else began_s
        return looked_s + event.fault.record.uptime_s - leg.machine.uptime_s


def _excerpt(faults: list[Event]) -> Iterator[str]:
    shown_to = 0
    for index, event in enumerate(faults):
        if index == 0 or faults[index - 1].window is not event.window:
            shown_to = 0
        start, end = max(shown_to, event.line - _LINES_BEFORE), event.line + 1 + _LINES_AFTER
        following = faults[index + 1 : index + 2]
        if following and following[0].window is event.window:
            end = min(end, following[0].line)
        yield f"-- {event.place}: {event.fault.summary}"
        yield from map(log_line, event.window.records[start:end])
        shown_to = end


def log_line(record: KernelRecord) -> str:
    return f"[{record.stamp.strip('[] ') or 'no time'}] {record.text}"
