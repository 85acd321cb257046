"""The kernel's faults and warnings over a whole run, each put on the run's clock."""

from array import array
from bisect import bisect_left
from dataclasses import dataclass

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.record import Record
from releasecheck.judge.results import kernel_rules
from releasecheck.kernel import Fault, Scanner, find_faults

_MOST_FAULTS, _MOST_WARNINGS, _MOST_LINES = 200, 50, 60
_LINES_BEFORE, _LINES_AFTER = 3, 12
# The uptime is read when the run starts; after a wait for the server, it is read again.
_WAIT_FOR_SERVER_S = 1.0
# How far that reading and the log's own clock may be apart for the clock still to be believed.
_CLOCK_SLACK_S = 0.05


@dataclass(frozen=True)
class KernelEvent:
    fault: Fault
    number: int
    """Of the request whose exchange holds it."""
    where: str
    opened_s: float
    read_at_s: float
    """It was logged between these two, whatever any clock says."""
    at_s: float
    clocked: bool
    """Whether `at_s` is by the kernel's clock. If not, only the window is known."""

    @property
    def during(self) -> bool:
        return self.where.startswith("during")


@dataclass(frozen=True)
class _Seen:
    fault: Fault
    number: int
    where: str
    read_at_s: float
    by_clock_s: float | None
    reply_ended_s: float


class KernelEvents:
    """Feed it every exchange in order."""

    def __init__(self, record: Record) -> None:
        rules = kernel_rules(record.machine, record.options, frozenset(record.backend_pids))
        self.faults = self.warnings = 0
        self.lines: list[str] = []
        """The log around the first faults, as a bug report wants it."""
        self.lines_left_out = 0
        # A resumed run's later looks at the log hold the run's own faults.
        first = next(
            (one.machine for each in record.rounds.values() for one in each.values()), record.machine
        )
        history = find_faults(first.log_history.records, rules)
        self.earlier = [log_line(fault.record) for fault in history if fault.fatal][-10:]
        self._record, self._scanner = record, Scanner(rules)
        self._seen: list[_Seen] = []
        self._readings_s = array("d", [0.0])
        self._machine: Machine | None = None
        self._booted_s: float | None = None
        self._previous, self._lines_owed = "", 0

    def feed(self, exchange: Exchange) -> None:
        request = exchange.request
        self._set_clock(exchange)
        after = f"after {self._previous}" if self._previous else "before the first request"
        settling = request.kind == "wait" and request.label == "settle"
        self._scan(exchange, exchange.gap, after)
        self._scan(exchange, exchange.kernel, after if settling else f"during {name_of(exchange)}")
        self._previous = self._previous if settling else name_of(exchange)

    @property
    def left_out(self) -> int:
        """How many of the later events `events` lacks."""
        return self.faults + self.warnings - len(self._seen)

    def events(self) -> list[KernelEvent]:
        readings_s = sorted(self._readings_s)
        return [
            _place(seen, readings_s[max(0, bisect_left(readings_s, seen.read_at_s) - 1)])
            for seen in self._seen
        ]

    def _set_clock(self, exchange: Exchange) -> None:
        """A resumed run may be on another boot."""
        one = self._record.rounds.get(exchange.request.row, {}).get(exchange.request.round)
        machine = one.machine if one else self._record.machine
        if machine is not self._machine:
            began_s, first_s = max(self._readings_s), exchange.gap.read_at_s
            read_at_s = first_s if first_s - began_s > _WAIT_FOR_SERVER_S else began_s
            self._machine = machine
            self._booted_s = None if machine.uptime_s is None else read_at_s - machine.uptime_s

    def _scan(self, exchange: Exchange, window: KernelWindow, where: str) -> None:
        self._readings_s.append(window.read_at_s)
        request, shown_to = exchange.request, 0
        for place, record in enumerate(window.records):
            fault = self._scanner.feed(record)
            if fault and fault.fatal:
                self._keep(f"-- {where}: {fault.summary}")
                for earlier in window.records[max(shown_to, place - _LINES_BEFORE) : place]:
                    self._keep(log_line(earlier))
                self._lines_owed = 1 + _LINES_AFTER
            if self._lines_owed:
                self._keep(log_line(record))
                self._lines_owed, shown_to = self._lines_owed - 1, place + 1
            if fault and self._counted(fault):
                booted_s, uptime_s = self._booted_s, record.uptime_s
                by_clock_s = None if booted_s is None or uptime_s is None else booted_s + uptime_s
                ended_s = request.sent_at_s + exchange.duration_s
                self._seen.append(_Seen(fault, request.number, where, window.read_at_s, by_clock_s, ended_s))

    def _counted(self, fault: Fault) -> bool:
        """Whether there is still room for it."""
        self.faults += fault.fatal
        self.warnings += not fault.fatal
        return self.faults <= _MOST_FAULTS if fault.fatal else self.warnings <= _MOST_WARNINGS

    def _keep(self, line: str) -> None:
        if len(self.lines) < _MOST_LINES:
            self.lines.append(line)
        else:
            self.lines_left_out += 1


def name_of(exchange: Exchange) -> str:
    request = exchange.request
    return f"{request.row}, {request.label} (request {request.number})"


def log_line(record: KernelRecord) -> str:
    return f"[{record.stamp.strip('[] ') or 'no time'}] {record.text}"


def _place(seen: _Seen, opened_s: float) -> KernelEvent:
    read_at_s, by_clock_s = seen.read_at_s, seen.by_clock_s
    clocked = by_clock_s is not None and opened_s - _CLOCK_SLACK_S <= by_clock_s <= read_at_s + _CLOCK_SLACK_S
    # Without a clock: the middle of the request, and not of the watch that may follow it.
    middle_s = (opened_s + min(read_at_s, seen.reply_ended_s)) / 2
    at_s = by_clock_s if clocked and by_clock_s is not None else middle_s
    at_s = min(max(at_s, opened_s), read_at_s)
    return KernelEvent(seen.fault, seen.number, seen.where, opened_s, read_at_s, at_s, clocked)
