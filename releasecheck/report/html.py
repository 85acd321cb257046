"""--html: one page that needs no network and no script."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Status
from releasecheck.report import curl, lines, requests
from releasecheck.report.close_up import CloseUp, close_up
from releasecheck.report.facts import caveat, duration_s, facts
from releasecheck.report.kernel_events import KernelEvents, log_line
from releasecheck.report.plots import SpeedPlots
from releasecheck.report.safe_text import one_line
from releasecheck.report.timeline import COLUMNS, Chart, Lane

_MOST_CLOSE_UPS = 3
_LONGEST_COMMAND = 50_000
_SIGNS = {Status.PASS: "✓", Status.FAIL: "✕", Status.UNKNOWN: "?", Status.SKIP: "–", Status.WAIVED: "!"}


@dataclass
class _RowRequests:
    lane: Lane
    anchor: str
    shown: dict[int, requests.Shown] = field(default_factory=dict)
    count: int = 0


class _Page:
    """All that the page shows of the exchanges, gathered in one pass."""

    def __init__(self, record: Record, outcome: Outcome) -> None:
        self.record, self.failing = record, requests.failing_requests(record, outcome)
        self.overview = Chart(0, duration_s(record))
        self.kernel = KernelEvents(record)
        self.rows: dict[str, _RowRequests] = {}
        self.speeds = {model.id: SpeedPlots() for model in record.models}
        self._statuses = {result.name: result.status for result in outcome.results}
        self._models = {check.name: check.model.id for check in record.checks if check.model}
        self._quota, self._failing_seen = requests.ordinary_quota(record), 0
        self._named = {number for result in outcome.results for number in result.requests}
        places: dict[int, int] = {}
        for index, exchange in enumerate(record.exchanges):
            self.kernel.feed(exchange)
            self.overview.watch(exchange)
            self._add(exchange)
            if exchange.request.number in self._named:
                places[exchange.request.number] = index
        self.events = self.kernel.events()
        self.overview.mark(self.events)
        unfinished = {
            number: Exchange(request=request, ending="interrupted", ending_detail=requests.NEVER_RETURNED)
            for number, request in record.in_flight.items()
        }
        for exchange in unfinished.values():
            self._add(exchange)
        self.close_ups = self._close_ups(outcome, places, unfinished)
        for exchange in (exchange for each in self.close_ups for exchange in each.exchanges):
            self._show(exchange, in_full=True)

    def _add(self, exchange: Exchange) -> None:
        request = exchange.request
        if request.row not in self.rows:
            anchor, status = f"row-{len(self.rows)}", self._statuses.get(request.row, "")
            lane = self.overview.add_lane(one_line(request.row, 200), "", f"#{anchor}", status)
            self.rows[request.row] = _RowRequests(lane, anchor)
        row, failing = self.rows[request.row], request.number in self.failing
        row.count += 1
        row.lane.draw(exchange, failing=failing)
        if request.kind == "chat" and (plots := self.speeds.get(self._models.get(request.row, ""))):
            plots.feed(exchange)
        if failing:
            self._failing_seen += 1
            first = self._failing_seen <= requests.MOST_FAILING_IN_FULL
            self._show(exchange, in_full=first or (request.number in self._named and not self._has_full(row)))
        elif row.count <= self._quota or request.number in self.record.in_flight:
            self._show(exchange, in_full=True)

    @staticmethod
    def _has_full(row: _RowRequests) -> bool:
        return any(each.problem and each.about for each in row.shown.values())

    def _show(self, exchange: Exchange, *, in_full: bool) -> None:
        request = exchange.request
        shown = requests.show(exchange, self.failing.get(request.number), in_full=in_full)
        self.rows[request.row].shown[request.number] = shown

    def _close_ups(
        self, outcome: Outcome, places: dict[int, int], unfinished: dict[int, Exchange]
    ) -> list[CloseUp]:
        found: list[CloseUp] = []
        seen_rows = set()
        for index, culprit in self._culprits(outcome, places, unfinished):
            if len(found) == _MOST_CLOSE_UPS:
                break
            if culprit.request.row not in seen_rows:
                seen_rows.add(culprit.request.row)
                found.append(close_up(self.record, index, culprit, self.events, self.failing))
        return found

    def _culprits(
        self, outcome: Outcome, places: dict[int, int], unfinished: dict[int, Exchange]
    ) -> Iterator[tuple[int, Exchange]]:
        """The kernel's word first, as it tends to explain the rest."""
        exchanges = self.record.exchanges
        first = next((event for event in self.events if event.fault.fatal), None)
        if first:
            yield first.index, exchanges[first.index]
        for result in sorted(outcome.results, key=lambda result: result.status is not Status.FAIL):
            for number in result.requests[:1] if result.status in (Status.FAIL, Status.WAIVED) else ():
                if number in unfinished:
                    yield sum(e.request.number < number for e in exchanges), unfinished[number]
                elif number in places:
                    yield places[number], exchanges[places[number]]


def render(record: Record, outcome: Outcome) -> str:
    folder, page = files("releasecheck.report"), _Page(record, outcome)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"line": one_line, "log_line": log_line, "speed_line": lines.speed_line}
    plots = {model: each.plots(page.overview.axis) for model, each in page.speeds.items()}
    return jinja.from_string(folder.joinpath("page.html.j2").read_text("utf-8")).render(
        css=folder.joinpath("page.css").read_text("utf-8"),
        outcome=outcome,
        caveat=caveat(record),
        facts=facts(record),
        log_off=record.options.kernel_log == "none",
        page=page,
        plots=plots,
        scripts=curl.scripts(record, outcome.results, _LONGEST_COMMAND),
        signs=_SIGNS,
        columns=COLUMNS,
    )
