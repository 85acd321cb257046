"""Which of a run's requests the page shows. However long the run, their number and their text are bounded."""

from dataclasses import dataclass, field

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Status
from releasecheck.judge.rounds import evidence_of
from releasecheck.kernel.timeline import Timeline
from releasecheck.report.facts import failures
from releasecheck.report.requests import Shown, show

MOST_LINKED = 10
"""Of the requests that one result names."""
_MOST_ORDINARY, _MOST_FAILING = 1000, 200
_ORDINARY_BYTES, _FAILING_BYTES = 1_500_000, 1_000_000


@dataclass
class RowRequests:
    anchor: str
    shown: dict[int, Shown] = field(default_factory=dict)
    count: int = 0
    failing: int = 0


class RequestList:
    """Feed it every exchange in order."""

    def __init__(self, record: Record, outcome: Outcome, timeline: Timeline) -> None:
        self.rows: dict[str, RowRequests] = {}
        self.problems = problems_of(record, outcome, timeline)
        self._linked = {number for result in failures(outcome) for number in result.requests[:MOST_LINKED]}
        self._quota, self._failing = _ordinary_quota(record), 0
        self._ordinary_room, self._failing_room = _ORDINARY_BYTES, _FAILING_BYTES

    def feed(self, exchange: Exchange) -> None:
        request = exchange.request
        row = self.rows.setdefault(request.row, RowRequests(f"row-{len(self.rows)}"))
        failing = (request.row, request.number) in self.problems
        row.count += 1
        row.failing += failing
        self._failing += failing
        if request.number in self._linked or (failing and self._failing <= _MOST_FAILING):
            self._failing_room -= self.add(exchange, in_full=self._failing_room > 0).size
        elif not failing and row.count <= self._quota:
            self._ordinary_room -= self.add(exchange, in_full=self._ordinary_room > 0).size

    def add(self, exchange: Exchange, *, in_full: bool) -> Shown:
        request = exchange.request
        shown = show(exchange, self.problems.get((request.row, request.number)), in_full=in_full)
        self.rows[request.row].shown[request.number] = shown
        return shown

    def link_to(self, exchange: Exchange) -> str:
        """To the request, or to its row if it is left out."""
        row, number = self.rows[exchange.request.row], exchange.request.number
        return f"#request-{number}" if number in row.shown else f"#{row.anchor}"


def problems_of(record: Record, outcome: Outcome, timeline: Timeline) -> dict[tuple[str, int], str]:
    """What each row holds against its requests, by number. A result names only the first few of a long run."""
    failed = {result.name: result for result in failures(outcome)}
    found = {}
    for check in record.checks:
        for one in record.rounds_of(check) if check.name in failed else ():
            for number, verdict in evidence_of(one, timeline).findings.problems.items():
                if verdict.status is Status.FAIL:
                    found[check.name, number] = verdict.message[:300]
    for result in failed.values():
        for number in result.requests:
            found.setdefault((result.name, number), result.message[:300])
    return found


def _ordinary_quota(record: Record) -> int:
    """How many of each row's other requests are shown: a soak gives way, and the short rows stay whole."""
    sizes = sorted(sum(len(one.exchanges) for one in rounds) for rounds in record.rounds.values())
    room = _MOST_ORDINARY
    for place, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - place)):
            return share
        room -= size
    return _MOST_ORDINARY
