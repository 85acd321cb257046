"""--html: one page that needs no network and no script."""

from collections import Counter
from itertools import chain

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report import curl
from releasecheck.report.chart import COLUMNS, Chart, Lane
from releasecheck.report.close_up import close_ups
from releasecheck.report.facts import caveat, duration_s, facts, seconds, unpassed
from releasecheck.report.frame import fill
from releasecheck.report.kernel_events import KernelEvents, log_line
from releasecheck.report.neighbours import lost
from releasecheck.report.plots import SpeedPlots
from releasecheck.report.request_list import MOST_LINKED, RequestList
from releasecheck.report.safe_text import one_line
from releasecheck.text.wording import counted

_LONGEST_COMMAND = 100_000


class _Page:
    """All that the page shows of the exchanges, gathered in one pass."""

    def __init__(self, record: Record, outcome: Outcome) -> None:
        self.statuses = {result.name: result.status for result in outcome.results}
        self.overview = Chart(0, duration_s(record), breaks_off=record.ended is None)
        self.kernel = KernelEvents(record)
        self.requests = RequestList(record, outcome, self.kernel.timeline)
        speeds = {model.id: SpeedPlots() for model in record.models}
        models = {check.name: check.model.id for check in record.checks if check.model}
        lanes: dict[str, Lane] = {}
        for exchange in chain(record.exchanges, map(lost, record.in_flight.values())):
            row = exchange.request.row
            self.requests.feed(exchange)
            self.overview.watch(exchange)
            if row not in lanes:
                link = f"#{self.requests.rows[row].anchor}"
                lanes[row] = self.overview.add_lane(one_line(row, 200), link, self.statuses.get(row, ""))
            failing = (row, exchange.request.number) in self.requests.problems
            lanes[row].draw(exchange, cross=self.requests.link_to(exchange) if failing else None)
            if exchange.request.kind == "chat" and (plots := speeds.get(models.get(row, ""))):
                plots.feed(exchange)
        self.plots = {model: each.plots(self.overview.axis) for model, each in speeds.items()}
        self.events = self.kernel.events()
        self.overview.mark(self.events)
        self.close_ups = close_ups(record, outcome, self.events, self.requests.problems)
        for exchange in (exchange for each in self.close_ups for exchange in each.exchanges):
            self.requests.add(exchange, in_full=True)


def render(record: Record, outcome: Outcome) -> str:
    return fill(
        "report/page.html.j2",
        {"log_line": log_line, "seconds": seconds, "counted": counted},
        outcome=outcome,
        reasons=_reasons(outcome),
        counts=Counter(result.status for result in outcome.results),
        caveat=caveat(record),
        facts=facts(record),
        log_off=record.options.kernel_log == "none",
        page=_Page(record, outcome),
        scripts=curl.scripts(record, outcome, _LONGEST_COMMAND),
        columns=COLUMNS,
        most_linked=MOST_LINKED,
    )


def _reasons(outcome: Outcome) -> list[list[Result]]:
    """Why the run is no plain pass. Rows that say the same stand together."""
    groups: dict[tuple[Status, str], list[Result]] = {}
    for result in unpassed(outcome):
        groups.setdefault((result.status, result.message), []).append(result)
    return list(groups.values())
