"""Records -> faults, each event counted once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from releasecheck.backends import all_processes
from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel import new_lines, signatures
from releasecheck.kernel.new_lines import Gravity, gravity_of
from releasecheck.kernel.origin import Origin, begins_with_vendor, full_address, origin_of, regex
from releasecheck.npus import BY_DRIVER, VENDORS
from releasecheck.npus.signature import JOB_TIMEOUT, TDR, Scope, Signature
from releasecheck.npus.vendor import Vendor
from releasecheck.text import patterns

COMM_LENGTH = 15
"""The kernel cuts a process's name to this."""
EVENT_GAP_S = 10.0
"""The longest pause inside one event. A firmware query that goes unanswered takes 5 s."""
_DAY_S = 86400
_MAX_DEVICES = 256
_MAX_OPEN_EVENTS = 8
_TIMEOUT_KINDS = (TDR[0], JOB_TIMEOUT[0])


@dataclass(frozen=True)
class Rules:
    """What is known of this board, beyond the built-in signatures."""

    npu_addresses: tuple[str, ...] = ()
    backend_pids: frozenset[int] = frozenset()
    backend_names: frozenset[str] = frozenset()
    fail: tuple[str, ...] = ()
    """Regular expressions for further lines that are faults, whoever wrote them."""
    ignore: tuple[str, ...] = ()
    """Regular expressions for lines to pass over. They beat every other rule."""
    under_test: frozenset[str] | None = None
    """The addresses and drivers of the NPUs under test. With None it is any NPU that the log names."""


@dataclass(frozen=True)
class Fault:
    """One event, by the first of its lines. With `fatal` false it is a warning."""

    kind: str
    summary: str
    record: KernelRecord
    fatal: bool


class _Line(NamedTuple):
    """A line that matched, and its place in the table of events."""

    fault: Fault
    event: int = -1
    step: int = 0
    device: str = ""
    of_npu: bool = False


class _OpenEvent(NamedTuple):
    first_step: int
    latest: _Line


class Scanner:
    """Feed it a log's records in order.

    With `during_run` false it reads a log from the past, in which a boot is no fault.
    """

    def __init__(self, rules: Rules = Rules(), *, during_run: bool = True) -> None:
        self.rules = rules
        self.tdr_count = 0
        self.timeout_count = 0
        """The TDRs, and the job timeouts of drivers that call them so."""
        self.gave_up: str | None = None
        """Why faults may have been missed: a site's pattern ran out of time."""
        self.npu_addresses = {full_address(address) for address in rules.npu_addresses}
        """Those of the rules, and those that an NPU's driver has printed."""
        self._during_run = during_run
        self._too_slow: set[str] = set()
        self._backend_names = {name[:COMM_LENGTH] for name in all_processes() | rules.backend_names}
        self._open_events: dict[tuple[int, bool], list[_OpenEvent]] = {}
        """By event and fatality. Two devices may each be in the middle of one."""
        self._last_npu_fault: _Line | None = None

    def begin_run(self) -> None:
        """Mark the end of the past: no later line is taken as part of an earlier event."""
        self._during_run = True
        self.end_events()

    def end_events(self) -> None:
        self._open_events.clear()
        self._last_npu_fault = None

    def retry_patterns(self) -> None:
        """Begin a stretch of log for which `gave_up` tells anew."""
        self.gave_up = None
        self._too_slow.clear()

    def feed(self, record: KernelRecord) -> Fault | None:
        """The fault that this record begins, if any."""
        line = self._match(record)
        if line is None:
            return None
        continues = self._continues_event(line)
        if line.event >= 0:
            self._note_step(line, continues)
        if continues:
            return None
        if line.fault.fatal:
            self.tdr_count += line.fault.kind == TDR[0]
            self.timeout_count += line.fault.kind in _TIMEOUT_KINDS
        return line.fault

    def would_fail(self, record: KernelRecord) -> bool:
        """Whether the beginning of a line is enough to give a fatal fault. It counts nothing."""
        line = self._match(record)
        # Half of a harmless line would be new to the gate.
        if line is None or line.fault.kind == new_lines.KIND:
            return False
        return line.fault.fatal and not self._continues_event(line)

    def passes_over(self, record: KernelRecord) -> bool:
        """Whether this wording is of no interest, whatever device, process, code or level its numbers stand for."""
        text = record.text
        needles = _needles_in(text)
        _, address, vendor = origin_of(text)
        may_be_npu = not needles.isdisjoint(signatures.NPU_NEEDLES)
        for _, _, signature in _signatures_for(vendor):
            is_tried = may_be_npu or not needles.isdisjoint(signature.needles)
            if is_tried and regex(signature.pattern).search(text):
                return False
        if not may_be_npu or _is_harmless(text, vendor):
            return True
        return not (vendor or address) or (record.level is None and not gravity_of(record))

    def _continues_event(self, line: _Line) -> bool:
        if line.fault.kind == new_lines.KIND and line.fault.fatal:
            # A fault brings further errors with it, and no table could list them all.
            return self._last_npu_fault is not None and _follows(self._last_npu_fault, line)
        event = self._open_event_for(line)
        if event is None:
            return False
        latest = event.latest
        signature = signatures.EVENTS[line.event][line.step]
        again = signature.bursts or (signature.repeats and event.first_step < line.step)
        return line.step > latest.step or (line.step == latest.step and again)

    def _open_event_for(self, line: _Line) -> _OpenEvent | None:
        events = self._open_events.get((line.event, line.fault.fatal), [])
        return next((event for event in reversed(events) if _follows(event.latest, line)), None)

    def _note_step(self, line: _Line, continues: bool) -> None:
        events = self._open_events.setdefault((line.event, line.fault.fatal), [])
        first_step = line.step
        if event := self._open_event_for(line):
            events.remove(event)
            first_step = event.first_step if continues else line.step
        events.append(_OpenEvent(first_step, line))
        del events[:-_MAX_OPEN_EVENTS]
        if line.of_npu and line.fault.fatal:
            self._last_npu_fault = line

    def _match(self, record: KernelRecord) -> _Line | None:
        line = self._match_built_in(record)
        is_known_fault = line is not None and line.fault.fatal and line.fault.kind != new_lines.KIND
        if not is_known_fault and self._is_forbidden(record.text):
            line = _Line(Fault("site", "line that the configuration forbids", record, True))
        return None if line is None or self._may_be_ignored(record.text) else line

    def _is_forbidden(self, text: str) -> bool:
        # One that ran out of time is left out from then on, so that a long log does not pay for it again.
        usable = (pattern for pattern in self.rules.fail if pattern not in self._too_slow)
        return any(self._search(pattern, text) for pattern in usable)

    def _may_be_ignored(self, text: str) -> bool:
        return any(self._search(pattern, text) is not False for pattern in self.rules.ignore)

    def _search(self, pattern: str, text: str) -> bool | None:
        found = patterns.search(pattern, text)
        if found is None:
            self._too_slow.add(pattern)
            self.gave_up = self.gave_up or patterns.gave_up(pattern)
        return found

    def _match_built_in(self, record: KernelRecord) -> _Line | None:
        text = record.text
        needles = _needles_in(text)
        if not needles:
            return None
        origin = origin_of(text)
        if origin.driver in BY_DRIVER and record.from_kernel and len(self.npu_addresses) < _MAX_DEVICES:
            self.npu_addresses.add(origin.address)
        of_npu = origin.vendor is not None or origin.address in self.npu_addresses
        may_be_npu = not needles.isdisjoint(signatures.NPU_NEEDLES)
        applies = {
            Scope.NPU: of_npu,
            Scope.NPU_OR_UNNAMED: of_npu or not origin.address,
            Scope.RUN: self._during_run,
        }
        for event, step, signature in _signatures_for(origin.vendor):
            is_tried = may_be_npu or not needles.isdisjoint(signature.needles)
            if not (is_tried and applies.get(signature.scope, True)):
                continue
            if found := regex(signature.pattern).search(text):
                if signature.scope is Scope.NPU and _only_looks_like_a_fault(text, origin.vendor):
                    return None
                return _Line(self._fault(signature, found, record), event, step, origin.address, of_npu)
        return self._match_new_line(record, origin) if of_npu and record.from_kernel else None

    def _match_new_line(self, record: KernelRecord, origin: Origin) -> _Line | None:
        names = self._npu_that_printed(record.text, origin)
        if not names or not (gravity := gravity_of(record)):
            return None
        if _is_harmless(record.text, origin.vendor) or _only_looks_like_a_fault(record.text, origin.vendor):
            return None
        under_test = self.rules.under_test is None or not self.rules.under_test.isdisjoint(names)
        # A log from the past holds a boot, in which healthy boards print errors of every sort.
        least = Gravity.ERROR if self._during_run else Gravity.HANG
        if under_test and gravity >= least:
            fault = Fault(new_lines.KIND, "NPU error that is new to the gate", record, True)
        else:
            fault = Fault(new_lines.KIND, "unrecognised error of the NPU driver", record, False)
        return _Line(fault, device=origin.address)

    def _npu_that_printed(self, text: str, origin: Origin) -> tuple[str, ...]:
        """Its address or, if the line has none, its vendor's drivers. Empty if the line only mentions an NPU."""
        if origin.driver and origin.address in self.npu_addresses:
            return (origin.address,)
        if origin.vendor and not origin.address and begins_with_vendor(text, origin.vendor):
            return origin.vendor.drivers
        return ()

    def _fault(self, signature: Signature, found: re.Match[str], record: KernelRecord) -> Fault:
        summary, fatal = signature.summary, signature.fatal
        if signature.scope is Scope.BACKEND:
            # A crash is logged under the thread's name and id, so the binary that it was in counts too.
            names = {(found.groupdict().get(group) or "")[:COMM_LENGTH] for group in ("name", "binary")}
            fatal = int(found["pid"]) in self.rules.backend_pids or bool(names & self._backend_names - {""})
            summary += f" of {'the backend' if fatal else 'another process'} ({found['name']})"
        if not record.from_kernel:
            return Fault("user-space", f"{summary}, but written by user space", record, False)
        return Fault(signature.kind, summary, record, fatal)


def find_faults(
    records: Iterable[KernelRecord], rules: Rules = Rules(), *, during_run: bool = True
) -> list[Fault]:
    """The faults and warnings in these records."""
    scanner = Scanner(rules, during_run=during_run)
    return [fault for record in records if (fault := scanner.feed(record))]


def _needles_in(text: str) -> set[str]:
    return {needle for needle in signatures.NEEDLES if needle in text}


@cache
def _signatures_for(vendor: Vendor | None) -> list[tuple[int, int, Signature]]:
    """Each with its event and step. A line that names no vendor may be any vendor's."""
    tried = (*vendor.events, *signatures.COMMON_EVENTS) if vendor else signatures.EVENTS
    numbered = ((signatures.EVENTS.index(event), event) for event in tried)
    return [(number, step, signature) for number, event in numbered for step, signature in enumerate(event)]


def _is_harmless(text: str, vendor: Vendor | None) -> bool:
    own = (pattern for each in ([vendor] if vendor else VENDORS) for pattern in each.harmless)
    return any(regex(pattern).search(text) for pattern in (*own, *signatures.HARMLESS))


def _only_looks_like_a_fault(text: str, vendor: Vendor | None) -> bool:
    lookalikes = vendor.lookalikes if vendor else ()
    return any(regex(pattern).search(text) for pattern in (signatures.INTERRUPTED, *lookalikes))


def _follows(earlier: _Line, later: _Line) -> bool:
    if earlier.device and later.device and earlier.device != later.device:
        return False
    return _is_soon_after(earlier.fault.record, later.fault.record)


def _is_soon_after(earlier: KernelRecord, later: KernelRecord) -> bool:
    """Lines that carry no time are taken to be close."""
    if earlier.uptime_s is not None and later.uptime_s is not None:
        return abs(later.uptime_s - earlier.uptime_s) <= EVENT_GAP_S
    start_s, end_s = _time_of_day_s(earlier.stamp), _time_of_day_s(later.stamp)
    return start_s is None or end_s is None or (end_s - start_s) % _DAY_S <= EVENT_GAP_S


def _time_of_day_s(stamp: str) -> int | None:
    if clock := regex(r"(\d\d):(\d\d):(\d\d)").search(stamp):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    if unix := regex(r"(\d{9,11})\.\d+").match(stamp):
        return int(unix[1]) % _DAY_S
    return None
