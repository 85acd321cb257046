"""Records -> faults, each event counted once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel import signatures
from releasecheck.kernel.signatures import Scope, Signature

COMM_LENGTH = 15
"""The kernel cuts a process's name to this."""
EVENT_GAP_S = 10.0
"""The longest pause inside one event. A firmware query that goes unanswered takes 5 s."""
_ERROR_LEVEL = 3
_DAY_S = 86400
_MAX_DEVICES = 256

_ADDRESS = r"(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_DEVICE = rf"(?:(?P<driver>[\w-]{{1,32}}) |device=|device \[)(?P<address>{_ADDRESS})\b"

# Compiled on first use, to keep the import cheap.
_regex = cache(re.compile)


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
        self.npu_addresses = {_full_address(address) for address in rules.npu_addresses}
        """Those of the rules, and those that an NPU's driver has printed."""
        self._during_run = during_run
        self._backend_names = {name[:COMM_LENGTH] for name in signatures.BACKEND_NAMES | rules.backend_names}
        self._open_events: dict[tuple[int, bool], _OpenEvent] = {}

    def begin_run(self) -> None:
        """Mark the end of the past: no later line is taken as part of an earlier event."""
        self._during_run = True
        self._open_events.clear()

    def feed(self, record: KernelRecord) -> Fault | None:
        """The fault that this record begins, if any."""
        line = self._match(record)
        if line is None:
            return None
        key = (line.event, line.fault.fatal)
        if self._continues_event(line):
            self._open_events[key] = self._open_events[key]._replace(latest=line)
            return None
        self._open_events[key] = _OpenEvent(line.step, line)
        if line.fault.kind == "tdr" and line.fault.fatal:
            self.tdr_count += 1
        return line.fault

    def would_fail(self, record: KernelRecord) -> bool:
        """Whether feeding this record would give a fatal fault. It counts nothing."""
        line = self._match(record)
        return line is not None and line.fault.fatal and not self._continues_event(line)

    def passes_over(self, record: KernelRecord) -> bool:
        """Whether this wording is of no interest, whatever device or process its numbers stand for."""
        text = record.text
        may_be_npu = any(needle in text for needle in signatures.NPU_NEEDLES)
        for signature in signatures.SIGNATURES:
            is_tried = may_be_npu or any(needle in text for needle in signature.needles)
            if is_tried and _regex(signature.pattern).search(text):
                return False
        return self._match_built_in(record) is None

    def _continues_event(self, line: _Line) -> bool:
        event = self._open_events.get((line.event, line.fault.fatal))
        if event is None or line.event < 0:
            return False
        latest = event.latest
        if line.device and latest.device and line.device != latest.device:
            return False
        if not _is_soon_after(latest.fault.record, line.fault.record):
            return False
        signature = signatures.EVENTS[line.event][line.step]
        again = signature.bursts or (signature.repeats and event.first_step < line.step)
        return line.step > latest.step or (line.step == latest.step and again)

    def _match(self, record: KernelRecord) -> _Line | None:
        text = record.text
        if any(_regex(pattern).search(text) for pattern in self.rules.ignore):
            return None
        line = self._match_built_in(record)
        if line and line.fault.fatal:
            return line
        if any(_regex(pattern).search(text) for pattern in self.rules.fail):
            return _Line(Fault("site", "line that the configuration forbids", record, True))
        return line

    def _match_built_in(self, record: KernelRecord) -> _Line | None:
        text = record.text
        needles = {needle for needle in signatures.NEEDLES if needle in text}
        if not needles:
            return None
        driver, address = self._note_device(record)
        of_npu = address in self.npu_addresses or bool(_regex(signatures.NPU_MENTION).search(text))
        may_be_npu = of_npu or not needles.isdisjoint(signatures.NPU_NEEDLES)
        applies = {
            Scope.NPU: of_npu,
            Scope.NPU_OR_UNNAMED: of_npu or not address,
            Scope.RUN: self._during_run,
        }
        for event, lines in enumerate(signatures.EVENTS):
            for step, signature in enumerate(lines):
                if not may_be_npu and needles.isdisjoint(signature.needles):
                    continue
                if applies.get(signature.scope, True) and (found := _regex(signature.pattern).search(text)):
                    return _Line(self._fault(signature, found, record), event, step, address)
        if of_npu and (driver in signatures.NPU_DRIVERS or not driver) and _is_unexplained_error(record):
            return _Line(Fault("npu-error", "unrecognised error of the NPU driver", record, False))
        return None

    def _note_device(self, record: KernelRecord) -> tuple[str, str]:
        """The driver and PCI address that a line names. An address under an NPU's driver is remembered."""
        found = _regex(_DEVICE).search(record.text)
        if not found:
            return "", ""
        driver, address = found["driver"] or "", _full_address(found["address"])
        if driver == "for":  # "Initialized DRIVER VERSION for ADDRESS"
            driver = next((name for name in signatures.NPU_DRIVERS if name in record.text), "")
        if driver in signatures.NPU_DRIVERS and record.from_kernel and len(self.npu_addresses) < _MAX_DEVICES:
            self.npu_addresses.add(address)
        return driver, address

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


def find_faults(records: Iterable[KernelRecord], rules: Rules = Rules()) -> list[Fault]:
    """The faults and warnings in records that were logged during a run."""
    scanner = Scanner(rules)
    return [fault for record in records if (fault := scanner.feed(record))]


def _full_address(address: str) -> str:
    return address.lower() if address.count(":") > 1 else f"0000:{address.lower()}"


def _is_unexplained_error(record: KernelRecord) -> bool:
    text = record.text
    if not record.from_kernel:
        return False
    if record.level is not None:
        is_error = record.level <= _ERROR_LEVEL or "*ERROR*" in text
    else:  # Most saved forms drop the level, and older drivers print no *ERROR*.
        is_error = bool(_regex(r"\*ERROR\*|: .{0,200}\b([Ff]ailed|[Ee]rror)\b").search(text))
    return is_error and not any(_regex(pattern).search(text) for pattern in signatures.HARMLESS)


def _is_soon_after(earlier: KernelRecord, later: KernelRecord) -> bool:
    """Lines that carry no time are taken to be close."""
    if earlier.uptime_s is not None and later.uptime_s is not None:
        return abs(later.uptime_s - earlier.uptime_s) <= EVENT_GAP_S
    start_s, end_s = _time_of_day_s(earlier.stamp), _time_of_day_s(later.stamp)
    return start_s is None or end_s is None or (end_s - start_s) % _DAY_S <= EVENT_GAP_S


def _time_of_day_s(stamp: str) -> int | None:
    if clock := _regex(r"(\d\d):(\d\d):(\d\d)").search(stamp):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    if unix := _regex(r"(\d{9,11})\.\d+").match(stamp):
        return int(unix[1]) % _DAY_S
    return None
