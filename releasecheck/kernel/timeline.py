"""Which request each line of the kernel log belongs to. Rows, verdicts and reports all ask this one owner."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from releasecheck.evidence.entries import RowEnded
from releasecheck.evidence.exchange import SETTLE, Exchange, Request
from releasecheck.evidence.kernel import KernelWindow
from releasecheck.evidence.machine import Machine, Npu
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record
from releasecheck.kernel import new_lines
from releasecheck.kernel.scanner import Fault, Rules, Scanner, find_faults
from releasecheck.kernel.stops import logged_in_between

_MOST_WARNINGS = 50
_MOST_QUOTED = 200


def kernel_rules(machine: Machine, options: Options, pids: Iterable[int] = ()) -> Rules:
    found = tuple(name for npu in machine.npus for name in npu.names_in_log)
    return Rules(
        npu_addresses=(*found, *machine.log_npu_addresses),
        under_test=_under_test(machine.npus, options),
        backend_pids=frozenset(pids),
        fail=options.policy.kernel_fail,
        ignore=options.policy.kernel_ignore,
    )


def _under_test(npus: Sequence[Npu], options: Options) -> frozenset[str] | None:
    if options.hardware == "skip":
        return frozenset()
    if not npus:
        return None  # The board is another machine, or its devices are hidden: only the log can name them.
    return _names_of(npus)


def _names_of(npus: Iterable[Npu]) -> frozenset[str]:
    return frozenset(name for npu in npus for name in (*npu.names_in_log, npu.driver or ""))


@dataclass(frozen=True)
class Place:
    """When a window of the log was open."""

    when: Literal["during", "after", "between", "stopped"]
    request: Request | None = None
    """The request that ran then, or the last one before."""
    number: int = 0
    """The request whose exchange holds the window. A gap is held by the request that follows it."""
    charged: bool = False
    """Whether the row that sent that request answers for it. The time between two rows is neither's."""
    until_s: float = math.inf
    """When the reply ended, if the window stayed open after it."""
    rows: tuple[str, ...] = ()
    """Between two requests, the row that ran then, such as a site check. An older record may leave a choice."""

    def __str__(self) -> str:
        if self.when == "stopped":
            return "while the run was stopped"
        if self.rows:
            return f"during {' or '.join(self.rows)}"
        return f"{self.when} {self.request.title if self.request else 'the start of the run'}"


@dataclass(frozen=True)
class Event:
    """A fault or a warning, and its place in the run."""

    fault: Fault
    place: Place
    window: KernelWindow
    line: int
    """Its index among the window's records."""
    tdrs_before: int

    @property
    def is_tdr(self) -> bool:
        return self.fault.kind == "tdr"


class Timeline:
    def __init__(self) -> None:
        self.faults: list[Event] = []
        self.warnings: list[Event] = []
        self.warnings_left_out = 0
        self.earlier: list[Fault] = []
        """The faults from before the run."""
        self.gap: str | None = None
        """Why lines of the log may be missing, anywhere in the run."""
        self._charged: defaultdict[int, list[Event]] = defaultdict(list)
        self._gaps_by_round: dict[tuple[str, int], str] = {}
        self._ran_before: Mapping[int, Sequence[RowEnded]] = {}

    @classmethod
    def of_run(cls, record: Record) -> Self:
        timeline = cls()
        timeline._ran_before = record.ran_before
        previous = None
        for leg in record.legs:
            if leg.machine is None:
                continue  # It died before it had looked at the log.
            rules = kernel_rules(leg.machine, leg.options, leg.backend_pids)
            if previous is None:
                timeline._read_history(leg.machine, rules)
            else:
                on_record = [event.fault.record for event in timeline.faults]
                stop = logged_in_between(previous, leg, on_record)
                timeline._read(stop, Place("stopped"), Scanner(rules, during_run=False), stop.tdrs_before)
            timeline._read_exchanges(leg.exchanges, leg.with_log_news, leg.machine, rules)
            previous = leg
        return timeline

    @classmethod
    def of_exchanges(cls, exchanges: Sequence[Exchange], machine: Machine, options: Options) -> Self:
        """For evidence that stands alone: a self-test's case, or the reply that a probe has just got."""
        pids = (sample.pid for each in exchanges for sample in (each.before, each.after))
        rules = kernel_rules(machine, options, filter(None, pids))
        with_news = [n for n, each in enumerate(exchanges) if each.gap.has_news or each.kernel.has_news]
        timeline = cls()
        timeline._read_history(machine, rules)
        timeline._read_exchanges(exchanges, with_news, machine, rules)
        return timeline

    def faults_of(self, request: Request) -> list[Event]:
        """The faults that count against this request."""
        return self._charged.get(request.number, [])

    def gap_in_round_of(self, request: Request) -> str | None:
        return self._gaps_by_round.get((request.row, request.round))

    @staticmethod
    def most_telling(faults: Sequence[Event]) -> Event:
        """A TDR, as it tends to explain the rest; else the first fault of a known kind; else the first."""
        return min(faults, key=lambda event: (not event.is_tdr, event.fault.kind == new_lines.KIND))

    @staticmethod
    def in_words(faults: Sequence[Event]) -> str:
        """What the kernel logged, for a message. A TDR is named first, as it tends to explain the rest."""
        tdrs = [event for event in faults if event.is_tdr]
        known = [event.fault for event in faults if event.fault.kind != new_lines.KIND]
        if tdrs:
            count = f"TDR count {tdrs[0].tdrs_before} -> {tdrs[0].tdrs_before + len(tdrs)}"
            words, others = f"{tdrs[0].fault.summary}, {count}", len(faults) - len(tdrs)
        elif known:
            words, others = known[0].summary, len(faults) - 1
        else:
            first = faults[0].fault
            words, others = f"{first.summary} ({first.record.text[:_MOST_QUOTED]})", len(faults) - 1
        words += f", and {others} more" if others else ""
        # Beside a known fault, allowing a line would not make the run pass.
        if not known:
            entry = new_lines.allowing_entry(event.fault.record.text for event in faults)
            words += f"; if it is harmless, allow it at the top of your --config file with: {entry}"
        return f"the kernel logged: {words}"

    def _read_history(self, machine: Machine, rules: Rules) -> None:
        faults = find_faults(machine.log_history.records, rules, during_run=False)
        self.earlier = [fault for fault in faults if fault.fatal]

    def _read_exchanges(
        self, exchanges: Sequence[Exchange], with_news: Sequence[int], machine: Machine, rules: Rules
    ) -> None:
        if not with_news:
            return
        if rules.under_test and len(machine.npus) > 1:
            in_use = _npus_in_use((exchanges[index] for index in with_news), machine)
            rules = replace(rules, under_test=_names_of(in_use))
        scanner = Scanner(_with_addresses_named_in((exchanges[index] for index in with_news), rules))
        first, last = exchanges[0].gap, exchanges[-1].kernel
        # A capture may begin with noise. Once it has shown kernel lines, its silence before them counts.
        proven = not (last.unproven or last.unknown)
        for index in with_news:
            exchange = exchanges[index]
            places = _places(exchange, exchanges[index - 1].request if index else None)
            for window, place in zip((exchange.gap, exchange.kernel), places, strict=True):
                if window.unproven and not proven:
                    window = replace(window, unknown=window.unknown or window.unproven)
                self._read(window, place, scanner, first.tdrs_before)

    def _read(self, window: KernelWindow, place: Place, scanner: Scanner, older_tdrs: int) -> None:
        for line, record in enumerate(window.records):
            tdrs_before = older_tdrs + scanner.tdr_count
            if fault := scanner.feed(record):
                self._keep(Event(fault, self._narrowed(place, line), window, line, tdrs_before))
        if gap := window.unknown or scanner.gave_up:
            self.gap = self.gap or gap
            if place.charged and place.request:
                self._gaps_by_round.setdefault((place.request.row, place.request.round), gap)

    def _narrowed(self, place: Place, line: int) -> Place:
        """The time between two requests is that of the rows which ran in it and sent none."""
        ran = self._ran_before.get(place.number, ()) if place.when == "after" and not place.charged else ()
        if not ran:
            return place
        rows = [each.row for each in ran]
        if all(each.log_lines is not None for each in ran):
            # A log that lags may show a row's line only once the last of them has ended.
            rows = [each.row for each in ran if line < (each.log_lines or 0)][:1] or rows[-1:]
        return Place("between", number=place.number, rows=tuple(rows))

    def _keep(self, event: Event) -> None:
        if event.fault.fatal:
            self.faults.append(event)
            if event.place.charged:
                self._charged[event.place.number].append(event)
        elif len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(event)
        else:
            self.warnings_left_out += 1


def _places(exchange: Exchange, previous: Request | None) -> tuple[Place, Place]:
    """Of the gap before a request, and of the request itself."""
    request = exchange.request
    same_round = previous is not None and (previous.row, previous.round) == (request.row, request.round)
    gap = Place("after", previous, request.number, charged=same_round)
    if request.kind == "wait" and request.label == SETTLE and previous:
        # The last wait is there to see what the last request did.
        return gap, Place("after", previous, request.number, charged=True)
    return gap, Place(
        "during", request, request.number, charged=True, until_s=request.sent_at_s + exchange.duration_s
    )


def _npus_in_use(exchanges: Iterable[Exchange], machine: Machine) -> Sequence[Npu]:
    """Those that a backend was seen to have open. Where none was, it may be using any."""
    nodes = {node for each in exchanges for node in (*each.before.npu_nodes, *each.after.npu_nodes)}
    return [npu for npu in machine.npus if npu.node in nodes] or machine.npus


def _with_addresses_named_in(exchanges: Iterable[Exchange], rules: Rules) -> Rules:
    """An IOMMU fault may name only an address, which the NPU's driver names as its own in a later line."""
    scanner = Scanner(Rules(npu_addresses=rules.npu_addresses))
    for exchange in exchanges:
        for record in (*exchange.gap.records, *exchange.kernel.records):
            scanner.feed(record)
    return replace(rules, npu_addresses=tuple(scanner.npu_addresses))
