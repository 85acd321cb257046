"""The separate things that are wrong in a failed row. Its line shows the first; a waiver must cover each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.findings import examine
from releasecheck.judge.resumed import across_stops
from releasecheck.judge.row import Row
from releasecheck.judge.site.several import Several
from releasecheck.judge.verdict import Verdict, passed
from releasecheck.kernel import Scanner


@dataclass(frozen=True)
class Failure:
    text: str
    model: str | None
    shown: tuple[str, ...] = ()
    """What the row's line and its kernel lines say of it."""
    undecided: bool = False
    """Evidence that was lost, and would have made the row UNKNOWN."""


def failures(
    record: Record,
    check: Check,
    row: Row | None,
    result: Result,
    rounds: Iterable[tuple[Verdict | None, Evidence]],
) -> list[Failure]:
    found: list[Failure] = []
    for verdict, evidence in rounds:
        if verdict and verdict.status is Status.UNKNOWN:
            found.append(Failure(verdict.message, result.model, undecided=True))
        elif verdict and verdict.status is Status.FAIL and check.row == "kernel-log":
            found += _in_the_log(record, verdict, evidence)
        elif verdict and verdict.status is Status.FAIL:
            found += _in_a_round(row, result, verdict, evidence)
    hung = any(request.row == check.name and request.kind != "wait" for request in record.in_flight.values())
    if hung or all(failure.undecided for failure in found):
        found.append(Failure(result.message, result.model, result.kernel_lines))
    return found


def _in_a_round(row: Row | None, result: Result, verdict: Verdict, evidence: Evidence) -> Iterator[Failure]:
    if isinstance(verdict, Several):
        lead = verdict.message.partition(verdict.parts[0])[0]
        yield from (Failure(lead + part, result.model) for part in verdict.parts)
        return
    is_shown = verdict.requests == result.requests and verdict.message in result.message
    yield Failure(verdict.message, result.model, (result.message, *result.kernel_lines) if is_shown else ())
    if row and row.scope == "run":
        return
    if (lost := evidence.findings.log_unknown) and evidence.model and evidence.model.on_npu:
        yield Failure(f"the TDR count is unknown: {lost}", result.model, undecided=True)
    # A row that diagnoses sends further requests to the same fault, and sums them up itself.
    if not (row and row.diagnoses):
        shown = _wording(verdict.message)
        for problem in evidence.findings.problems.values():
            if problem.status is Status.FAIL and _wording(problem.message) not in shown:
                yield Failure(problem.message, result.model)


def _in_the_log(record: Record, verdict: Verdict, evidence: Evidence) -> Iterator[Failure]:
    models = {check.name: check.model.id for check in record.checks if check.model}
    scanner, seen = Scanner(evidence.rules), set()
    previous, first_place, lost = "", None, None
    for exchange in evidence.exchanges:
        is_settle = exchange.request.row == "kernel-log"
        during = previous if is_settle else exchange.request.row
        when = "after" if is_settle else "during"
        for window, name, word in ((exchange.gap, previous, "after"), (exchange.kernel, during, when)):
            place = f"{word} {name or 'the start of the run'}"
            lost = lost or window.unknown
            for fault in filter(None, map(scanner.feed, window.records)):
                if fault.fatal and (kind := (place, _wording(fault.record.text))) not in seen:
                    seen.add(kind)
                    first_place = first_place or place
                    is_shown = place == first_place and fault.summary in verdict.message
                    text = f"{place}, the kernel logged: {fault.summary}: {fault.record.text[:300]}"
                    yield Failure(text, models.get(name), (verdict.message,) if is_shown else ())
        if is_settle:
            for late in examine([exchange], None, evidence.rules).problems.values():
                if death := late.message.partition("the kernel logged")[0].rstrip("; "):
                    yield Failure(
                        f"after {previous}, {death}", models.get(previous), () if seen else (verdict.message,)
                    )
        previous = during
    if lost:
        yield Failure(f"the TDR count is unknown: {lost}", None, undecided=True)
    if (stopped := across_stops(record, passed(""), evidence.rules)).status is not Status.PASS:
        yield Failure(stopped.message, None, undecided=stopped.status is Status.UNKNOWN)


def _wording(text: str) -> str:
    return re.sub(r"\b(?:0x)?[0-9a-f]*[0-9][0-9a-f,]*\b", "#", text)
