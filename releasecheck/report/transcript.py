"""What `show` prints: requests with their replies, for a terminal."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result
from releasecheck.kernel.timeline import Timeline
from releasecheck.report.facts import caveat, failures, unpassed
from releasecheck.report.lines import KernelLinesOnce, said_lines
from releasecheck.report.neighbours import lost
from releasecheck.report.request_list import problems_of
from releasecheck.report.requests import show
from releasecheck.report.safe_text import printable, spaced_as_it_is
from releasecheck.text.wording import counted

_LONGEST_TEXT = 700
_MOST_FAILED, _MOST_OF_A_ROW = 3, 12


@dataclass
class Transcript:
    record: Record
    outcome: Outcome
    in_full: bool = False
    """Nothing is abridged or left out."""
    _shown: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        timeline = Timeline.of_run(self.record)
        self._problems = problems_of(self.record, self.outcome, timeline)
        places = (event.place for event in timeline.faults)
        # A fault that came between two requests is held by the later one, and is mostly the earlier one's work.
        self._came_after = {
            place.number: place.request.number for place in places if place.request and place.when == "after"
        }

    def of_failures(self) -> Iterator[str]:
        """Each line that is no pass, with the first requests that it holds against the board."""
        once = KernelLinesOnce()
        for result in unpassed(self.outcome):
            yield from ("", *said_lines(once.of(result)))
            blamed = self._blamed_by(result)
            new = [number for number in blamed if number not in self._shown]
            chosen = dict.fromkeys(new if self.in_full else new[:_MOST_FAILED])
            exchanges = {
                each.request.number: each for each in self._exchanges() if each.request.number in chosen
            }
            for number in filter(exchanges.__contains__, chosen):
                yield from self._request(result, exchanges[number], with_texts=True)
            if left_out := len(new) - len(chosen):
                yield from ("", f"  and {counted(left_out, 'more failed request')}; name the row to see them")
            elif result in failures(self.outcome) and not blamed:
                yield from ("", "  No one request is to blame; name the row to see all that it sent.")
        if not unpassed(self.outcome):
            yield from ("", "No row failed. Name a row to see its requests.")
        yield from self._footer()

    def of_rows(self, results: Sequence[Result]) -> Iterator[str]:
        """All their requests. In a long row, those that did not fail get one line each."""
        for result in results:
            yield from ("", *said_lines(result))
            blamed = set(self._blamed_by(result))
            count = sum(1 for _ in self._exchanges_of(result, blamed))
            room = _MOST_OF_A_ROW
            for exchange in self._exchanges_of(result, blamed):
                is_wanted = count <= _MOST_OF_A_ROW or exchange.request.number in blamed or not blamed
                room -= is_wanted
                yield from self._request(
                    result, exchange, with_texts=self.in_full or (is_wanted and room >= 0)
                )
            if not count:
                yield from ("", "  It sent no request.")
            elif count > _MOST_OF_A_ROW and not self.in_full:
                yield from ("", "  --full shows every request with its reply.")
        yield from self._footer()

    def _blamed_by(self, result: Result) -> list[int]:
        """A result names only the first few of a long run."""
        others = (number for name, number in self._problems if name == result.name)
        numbers = (*result.requests, *others)
        return list(dict.fromkeys(each for n in numbers for each in (self._came_after.get(n, n), n)))

    def _exchanges(self) -> Iterator[Exchange]:
        return chain(self.record.exchanges, map(lost, self.record.in_flight.values()))

    def _exchanges_of(self, result: Result, blamed: set[int]) -> Iterator[Exchange]:
        keys = {check.key for check in self.record.checks if check.name == result.name}
        for exchange in self._exchanges():
            request = exchange.request
            is_its_own = request.row == result.name or self.record.round_of(request).check.key in keys
            if is_its_own or request.number in blamed:
                yield exchange

    def _request(self, result: Result, exchange: Exchange, *, with_texts: bool) -> Iterator[str]:
        request = exchange.request
        self._shown.add(request.number)
        problem = self._problems.get((result.name, request.number))
        limit = sys.maxsize if self.in_full else _LONGEST_TEXT
        shown = show(exchange, problem, in_full=with_texts, limit=limit)
        is_its_own = request.row == result.name
        name = shown.label if is_its_own else f"{request.row}: {shown.label}"
        mark = " - FAILED" if problem and is_its_own and request.kind != "wait" else ""
        if with_texts:
            yield ""
        yield "  " + printable(f"request {shown.number}, {name}: {shown.gist}{mark}")
        if not with_texts:
            return
        yield "    " + printable(shown.about)
        for title, text in shown.texts:
            yield f"    {printable(title)}"
            # The margin shows where outside text stands, so that none can pass for a line of ours.
            yield from (f"    | {spaced_as_it_is(line)}" for line in text.split("\n"))

    def _footer(self) -> Iterator[str]:
        yield ""
        if warning := caveat(self.record):
            yield f"note: {warning}"
        yield f"RESULT: {self.outcome.status} ({printable(self.outcome.summary)})"
