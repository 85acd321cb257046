"""Turns a FAIL into WAIVED where the config's waivers cover all of it, and warns of those that did nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from releasecheck.evidence.options import Waiver
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.judge.catalogue import model_matches
from releasecheck.judge.failures import Failure
from releasecheck.judge.plan import check_matches
from releasecheck.judge.verdict import quote

# A board without a battery or a network starts in the past, where no waiver would ever expire.
_EARLIEST_BELIEVABLE = date(2026, 1, 1)


def waive(record: Record, check: Check, result: Result, find: Callable[[], Sequence[Failure]]) -> Result:
    """`find` gives the row's separate failures. It is asked only if a waiver names the row."""
    named = [waiver for waiver in record.options.policy.waivers if check_matches(check, [waiver.row])]
    if result.status is not Status.FAIL or not named:
        return result
    if not (valid := [waiver for waiver in named if not _why_invalid(waiver, record)]):
        return _warned(result, f"its waiver does not apply: {_why_invalid(named[0], record)}")
    used: dict[Waiver, None] = {}
    found = find()
    for failure in (failure for failure in found if not failure.undecided):
        if not (covering := [waiver for waiver in valid if not _why_uncovered(waiver, failure)]):
            return _warned(result, f"its waiver does not apply: {_why_uncovered(valid[0], failure)}")
        used |= dict.fromkeys(covering)
    terms = "; ".join(dict.fromkeys(f"waived until {waiver.expires} ({waiver.reason})" for waiver in used))
    result = replace(result, message=f"{terms}: {result.message}", waivers=tuple(map(describe, used)))
    if lost := next((failure for failure in found if failure.undecided), None):
        message = f"{lost.text}. That cannot be waived; the rest is {result.message}"
        return replace(result, status=Status.UNKNOWN, message=message)
    return replace(result, status=Status.WAIVED)


def describe(waiver: Waiver) -> str:
    scopes = ((name, getattr(waiver, name)) for name in ("model", "firmware", "kernel", "message"))
    narrowed = "".join(f", {name} {value!r}" for name, value in scopes if value)
    return f"{waiver.row}{narrowed}, until {waiver.expires} ({waiver.reason})"


def idle_waivers(record: Record, results: Sequence[Result]) -> Iterator[str]:
    """Warnings for the footer."""
    used = {description for result in results for description in result.waivers}
    checks = {check.name: check for check in record.checks}
    for waiver in record.options.policy.waivers:
        if describe(waiver) in used:
            continue
        statuses = {
            result.status
            for result in results
            if check_matches(
                checks.get(result.name) or Check(name=result.name, row=result.name), [waiver.row]
            )
        }
        if Status.FAIL in statuses or Status.WAIVED in statuses:
            why = "it does not cover that failure"
        elif Status.UNKNOWN in statuses:
            why = "UNKNOWN cannot be waived"
        else:
            why = "the row passed" if Status.PASS in statuses else "the row did not run"
        kind = "expired" if waiver.expires < _date_of(record) else "unused"
        yield f"warning: {kind} waiver for {describe(waiver)}: {_why_invalid(waiver, record) or why}"


def _date_of(record: Record) -> date:
    return max([record.started.at, *(resumed.at for resumed in record.resumed)]).date()


def _why_invalid(waiver: Waiver, record: Record) -> str | None:
    today, machine = _date_of(record), record.machine
    if today < _EARLIEST_BELIEVABLE:
        return f"the board's clock says {today}, so it cannot tell whether the waiver has expired"
    if waiver.expires < today:
        return f"it expired on {waiver.expires}"
    firmware = machine.npu.firmware if machine.npu else None
    for name, wanted, actual in (
        ("firmware", waiver.firmware, firmware),
        ("kernel", waiver.kernel, machine.kernel),
    ):
        if wanted and not (actual and (actual == wanted or fnmatchcase(actual, wanted))):
            return f"it is for {name} {wanted}, and this board's is {actual or 'unknown'}"
    return None


def _why_uncovered(waiver: Waiver, failure: Failure) -> str | None:
    if waiver.model and not (failure.model and model_matches(failure.model, waiver.model)):
        return f"it is for the model {waiver.model}, and this failure is of {failure.model or 'no one model'}"
    if waiver.message and not any(waiver.message in text for text in (failure.text, *failure.shown)):
        return f"its message {quote(waiver.message)} is not in the failure {quote(failure.text, 300)}"
    return None


def _warned(result: Result, warning: str) -> Result:
    return replace(result, warnings=(*result.warnings, warning))
