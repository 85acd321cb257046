"""Requests, their tokens and the kernel's events on one axis. A chart has a fixed number of columns,
so an hour's soak draws no more than a minute's run."""

import re
from collections.abc import Iterable

from releasecheck.evidence.exchange import Exchange
from releasecheck.report.axis import Axis
from releasecheck.report.kernel_events import KernelEvent
from releasecheck.report.neighbours import ended_s, is_lost

COLUMNS = 1000
_MARK_COLUMNS = 12
"""Marks closer than this would cover each other."""


class Band:
    """The columns in which something was going on."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self.columns = axis, bytearray(COLUMNS)

    def fill(self, start_s: float, end_s: float) -> None:
        first, last = _column(self.axis, start_s), _column(self.axis, end_s)
        self.columns[first : last + 1] = b"\1" * len(self.columns[first : last + 1])

    def path(self, top: int, height: int) -> str:
        runs = (run.span() for run in re.finditer(b"\1+", self.columns))
        return "".join(f"M{start} {top}H{end}v{height}H{start}z" for start, end in runs)


class Lane:
    def __init__(self, axis: Axis, name: str, link: str, status: str, hang_until_s: float) -> None:
        self.axis, self.name, self.link, self.status = axis, name, link, status
        self.note, self.turn = "", 1
        self.fault_percent: float | None = None
        """Where the kernel's fault meets this lane, if it is this lane's."""
        self.open, self.tokens, self.watched = Band(axis), Band(axis), Band(axis)
        self.crosses: dict[int, tuple[float, int, str]] = {}
        """The place, the number and the link of a failing request, for each spot that has one."""
        self._hang_until_s = hang_until_s

    def draw(self, exchange: Exchange, *, cross: str | None) -> None:
        """`cross` is the link of a request that failed."""
        request = exchange.request
        end_s = ended_s(exchange)
        if is_lost(exchange):
            end_s = max(end_s, self._hang_until_s)
        self.watched.fill(request.sent_at_s, max(end_s, exchange.kernel.read_at_s))
        if request.kind != "wait":
            self.open.fill(request.sent_at_s, end_s)
        if request.kind == "chat":
            arrivals_s = {exchange.arrived_s(piece.end) for piece in exchange.reply.pieces}
            if not arrivals_s and not exchange.reply.silent:
                arrivals_s = {exchange.duration_s}
            for arrived_s in arrivals_s:
                self.tokens.columns[_column(self.axis, request.sent_at_s + arrived_s)] = 1
        if cross:
            spot = _column(self.axis, end_s) // _MARK_COLUMNS
            self.crosses.setdefault(spot, (self.axis.percent(end_s), request.number, cross))


class Chart:
    def __init__(self, start_s: float, end_s: float, *, breaks_off: bool = False) -> None:
        """A chart that `breaks_off` goes on a little, to show that nothing more is known."""
        span_s = max(end_s - start_s, 0.01) * (1.25 if breaks_off else 1)
        self.axis = Axis(max(0, start_s - span_s * 0.02), start_s + span_s * 1.02, "s")
        self.lanes: list[Lane] = []
        self.marks: dict[int, KernelEvent] = {}
        """One event for each spot that has any."""
        self.unwatched = Band(self.axis)
        self._last_reading_s = start_s
        self._hang_until_s = start_s + span_s if breaks_off else 0.0
        if breaks_off:
            self.unwatched.fill(end_s, self.axis.high)

    def add_lane(self, name: str, link: str, status: str) -> Lane:
        self.lanes.append(Lane(self.axis, name, link, status, self._hang_until_s))
        return self.lanes[-1]

    def watch(self, exchange: Exchange) -> None:
        """Notes where the kernel log could not be read."""
        for window in (exchange.gap, exchange.kernel):
            if window.unknown:
                self.unwatched.fill(min(self._last_reading_s, window.read_at_s), window.read_at_s)
            self._last_reading_s = max(self._last_reading_s, window.read_at_s)

    def mark(self, events: Iterable[KernelEvent]) -> None:
        # Faults first, so that a warning hides none.
        for event in sorted(events, key=lambda event: not event.fault.fatal):
            if self.axis.low <= event.at_s <= self.axis.high:
                self.marks.setdefault(_column(self.axis, event.at_s) // _MARK_COLUMNS, event)


def _column(axis: Axis, at_s: float) -> int:
    return min(int(axis.percent(at_s) * COLUMNS / 100), COLUMNS - 1)
