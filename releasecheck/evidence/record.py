"""A run as a whole. It indexes the entries and leaves the exchanges, which are large, where they are stored."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, overload

from releasecheck.evidence import entries
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check, Key, Result


class Exchanges(Sequence[Exchange]):
    """Exchanges in the order in which they ended, fetched one at a time."""

    def __init__(self, fetch: Callable[[int], Exchange]) -> None:
        self._fetch = fetch
        self.places = array("q")

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> Exchange: ...
    @overload
    def __getitem__(self, index: slice) -> "Exchanges": ...
    def __getitem__(self, index: int | slice) -> "Exchange | Exchanges":
        if isinstance(index, int):
            return self._fetch(self.places[index])
        part = Exchanges(self._fetch)
        part.places = self.places[index]
        return part


@dataclass(eq=False)
class Leg:
    """A run from its start, or from a --resume, until it ended or stopped. Each leg may meet another board."""

    began: datetime
    options: Options
    exchanges: Exchanges
    machine: Machine | None = None
    server: Server | None = None
    models: tuple[Model, ...] = ()
    with_log_news: "array[int]" = field(default_factory=lambda: array("q"))
    """The indexes of the exchanges around which the kernel logged something, or its log could not be read."""
    backend_pids: set[int] = field(default_factory=set)
    server_log_unread: str | None = None
    """The first reason why lines of the server's log may be missing."""
    server_log_was_read: bool = False
    results: dict[str, Result] = field(default_factory=dict)
    """As they were judged at the time."""
    ended: entries.RunEnded | None = None

    def model(self, name: str | None) -> Model | None:
        return next((model for model in self.models if model.id == name), None)


@dataclass(eq=False)
class Round:
    """One run of one check."""

    check: Check
    leg: Leg
    exchanges: Exchanges
    planned: bool = True
    """A phase of the run also goes on record when the options leave its row out of the plan."""
    notes: dict[str, Any] = field(default_factory=dict)
    ended: entries.RowEnded | None = None

    @property
    def worked_without_requests(self) -> bool:
        return bool(self.notes) and not self.exchanges


class Record:
    """Its options, machine, server and plan are the latest that the run saw. Each leg keeps its own."""

    def __init__(self, started: entries.RunStarted, fetch: Callable[[int], Exchange]) -> None:
        self.started = started
        self.legs = [Leg(started.at, started.options, Exchanges(fetch))]
        self.machine = Machine()
        self.server: Server | None = None
        self.checks: tuple[Check, ...] = ()
        self.rounds: dict[Key, list[Round]] = {}
        self.exchanges = Exchanges(fetch)
        self.in_flight: dict[int, Request] = {}
        self.ran_before: dict[int, list[entries.RowEnded]] = {}
        """By a request's number, the rows that did their work just before it and sent none, as site checks do."""
        self.damage: str | None = None
        """What is wrong with the file that this was read from or written to."""
        self.last_request_number = 0
        self.last_seen_s = 0.0
        self.log_bookmark: str | None = None
        """How far the record holds the kernel log."""
        self._fetch = fetch
        self._planned: dict[str, Check] = {}
        # Entries point to their round by the name that its check had at the time, and a number.
        self._rounds_by_name: dict[str, dict[int, Round]] = {}

    @property
    def leg(self) -> Leg:
        return self.legs[-1]

    @property
    def options(self) -> Options:
        return self.leg.options

    @property
    def models(self) -> tuple[Model, ...]:
        return self.leg.models

    @property
    def ended(self) -> entries.RunEnded | None:
        return self.leg.ended

    @property
    def results(self) -> dict[str, Result]:
        """As they were last judged while the run went on."""
        return {name: result for leg in self.legs for name, result in leg.results.items()}

    @property
    def trouble(self) -> str | None:
        """Why this is less than a whole run."""
        if self.damage:
            return self.damage
        return self.ended.trouble if self.ended else "the run never finished"

    def rounds_of(self, check: Check) -> list[Round]:
        return self.rounds.get(check.key, [])

    def round_named(self, name: str, number: int) -> Round:
        """The round that an entry or a request points to."""
        named = self._rounds_by_name.setdefault(name, {})
        if number not in named:
            check = self._planned.get(name) or Check.of(name)
            named[number] = Round(check, self.leg, Exchanges(self._fetch), name in self._planned)
            self.rounds.setdefault(check.key, []).append(named[number])
        return named[number]

    def round_of(self, request: Request) -> Round:
        return self.round_named(request.row, request.round)

    def next_round_number(self, check: Check) -> int:
        return len(self._rounds_by_name.get(check.name, ()))

    def unanswered_request(self, check: Check) -> Request | None:
        """The request of this check that was in flight when the run died."""
        sent = (request for request in self.in_flight.values() if request.kind != "wait")
        return next((request for request in sent if self.round_of(request).check.key == check.key), None)

    def change_options(self, **changes: Any) -> None:
        """In memory only, to judge the run under other rules or against another baseline."""
        for leg in self.legs:
            leg.options = replace(leg.options, **changes)

    def add(self, entry: entries.Entry, place: int = 0) -> None:
        """`place` is what `fetch` needs to find an exchange again."""
        match entry:
            case entries.RequestSent(request=request):
                self.round_of(request)
                self.in_flight[request.number] = request
                self.last_request_number = max(self.last_request_number, request.number)
                self.last_seen_s = max(self.last_seen_s, request.sent_at_s)
            case entries.RequestEnded():
                self._add_exchange(entry.exchange, place)
            case entries.MachineSeen():
                self.machine = self.leg.machine = entry.machine
                self.log_bookmark = entry.machine.log_history.bookmark or self.log_bookmark
            case entries.ServerSeen():
                self.server = self.leg.server = entry.server
            case entries.RunPlanned():
                self.checks, self.leg.models = entry.checks, entry.models
                self._planned = {check.name: check for check in entry.checks}
            case entries.RowStarted():
                self.round_named(entry.row, entry.round)
            case entries.Noted():
                self.round_named(entry.row, entry.round).notes[entry.label] = entry.value
            case entries.RowEnded():
                self._end_round(entry)
            case entries.RowJudged():
                self.leg.results[entry.result.name] = entry.result
            case entries.RunResumed():
                self.ran_before.pop(self.last_request_number + 1, None)
                self.legs.append(Leg(entry.at, entry.options, Exchanges(self._fetch), models=self.models))
            case entries.RunEnded():
                self.leg.ended = entry

    def _end_round(self, entry: entries.RowEnded) -> None:
        one = self.round_named(entry.row, entry.round)
        one.ended = entry
        if one.worked_without_requests:
            self.ran_before.setdefault(self.last_request_number + 1, []).append(entry)

    def _add_exchange(self, exchange: Exchange, place: int) -> None:
        self.in_flight.pop(exchange.request.number, None)
        if exchange.gap.has_news or exchange.kernel.has_news:
            self.leg.with_log_news.append(len(self.leg.exchanges))
        for holder in (self, self.leg, self.round_of(exchange.request)):
            holder.exchanges.places.append(place)
        self.leg.backend_pids.update(filter(None, (exchange.before.pid, exchange.after.pid)))
        if log := exchange.server_log:
            self.leg.server_log_unread = self.leg.server_log_unread or log.unread
            self.leg.server_log_was_read |= log.unread is None
        self.last_seen_s = max(self.last_seen_s, exchange.kernel.read_at_s)
        self.log_bookmark = exchange.kernel.bookmark or self.log_bookmark
