"""A run as a whole. It indexes the entries and leaves the exchanges, which are large, where they are stored."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from releasecheck.evidence import entries
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check, Result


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


@dataclass
class Round:
    """One run of one row."""

    exchanges: Exchanges
    machine: Machine
    server: Server | None
    models: tuple[Model, ...]
    notes: dict[str, Any] = field(default_factory=dict)
    ended: entries.RowEnded | None = None


@dataclass(frozen=True)
class Stop:
    """Where a run stood when it was resumed."""

    machine: Machine
    died: bool
    """It had no time to write its end."""


class Record:
    def __init__(self, started: entries.RunStarted, fetch: Callable[[int], Exchange]) -> None:
        self.started = started
        self.options: Options = started.options
        self.machine = Machine()
        self.server: Server | None = None
        self.checks: tuple[Check, ...] = ()
        self.models: tuple[Model, ...] = ()
        self.rounds: dict[str, dict[int, Round]] = {}
        self.exchanges = Exchanges(fetch)
        self.in_flight: dict[int, Request] = {}
        self.backend_pids: set[int] = set()
        self.results: dict[str, Result] = {}
        """As they were judged at the time."""
        self.resumed: list[entries.RunResumed] = []
        self.stops: list[Stop] = []
        self.ended: entries.RunEnded | None = None
        self.damage: str | None = None
        """What is wrong with the file that this was read from or written to."""
        self.last_request_number = 0
        self.last_seen_s = 0.0
        self._fetch = fetch

    @property
    def trouble(self) -> str | None:
        """Why this is less than a whole run."""
        return self.damage or (self.ended.trouble if self.ended else "the run never finished")

    def add(self, entry: entries.Entry, place: int) -> None:
        """`place` is what `fetch` needs to find the entry again."""
        match entry:
            case entries.RequestSent(request=request):
                self.in_flight[request.number] = request
                self.last_request_number = max(self.last_request_number, request.number)
                self.last_seen_s = max(self.last_seen_s, request.sent_at_s)
            case entries.RequestEnded(exchange=exchange):
                self.in_flight.pop(exchange.request.number, None)
                self.exchanges.places.append(place)
                self._round(exchange.request.row, exchange.request.round).exchanges.places.append(place)
                self.backend_pids.update(filter(None, (exchange.before.pid, exchange.after.pid)))
                self.last_seen_s = max(self.last_seen_s, exchange.kernel.read_at_s)
            case entries.MachineSeen():
                self.machine = entry.machine
            case entries.ServerSeen():
                self.server = entry.server
            case entries.RunPlanned():
                self.checks, self.models = entry.checks, entry.models
            case entries.RowStarted():
                self._round(entry.row, entry.round)
            case entries.Noted():
                self._round(entry.row, entry.round).notes[entry.label] = entry.value
            case entries.RowEnded():
                # A resumed run may meet another server or boot; each round keeps its own.
                ended = self._round(entry.row, entry.round)
                ended.ended, ended.machine = entry, self.machine
                ended.server, ended.models = self.server, self.models
            case entries.RowJudged():
                self.results[entry.result.name] = entry.result
            case entries.RunResumed():
                self.resumed.append(entry)
                self.stops.append(Stop(self.machine, died=self.ended is None))
                self.options, self.ended = entry.options, None
            case entries.RunEnded():
                self.ended = entry

    def _round(self, row: str, number: int) -> Round:
        rounds = self.rounds.setdefault(row, {})
        if number not in rounds:
            rounds[number] = Round(Exchanges(self._fetch), self.machine, self.server, self.models)
        return rounds[number]
