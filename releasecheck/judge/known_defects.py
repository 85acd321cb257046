"""Failures that a backend is known to have as it ships. They stay a FAIL, and come with their waiver.

A defect is named only when it is all that is wrong in a round, so that its waiver hides nothing else.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from releasecheck.checks import sentinel
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Exchanges, Record
from releasecheck.evidence.result import Check, Status
from releasecheck.evidence.verdict import KnownDefect, Verdict
from releasecheck.rowkit.evidence import Evidence
from releasecheck.wire import Reply

_WAIVER_DAYS = 90


def with_known_defect(failure: Verdict, evidence: Evidence, judge: Callable[[Evidence], Verdict]) -> Verdict:
    """The failure with the defect that explains it, or else a failure that no defect explains."""
    if failure.defect:
        return _other_failure(failure, evidence) or _named(failure, failure.defect)
    defects = evidence.stack.backend.defects(evidence.model) if evidence.model else {}
    for defect in defects.values():
        if defect.mend:
            without_it = judge(replace(evidence, exchanges=_mended(evidence.exchanges, defect.mend)))
            if without_it.status is not Status.FAIL:
                return _named(failure, defect)
            failure = without_it
    return failure


def waiver_to_paste(record: Record, check: Check, defect: KnownDefect) -> str:
    keys = {
        "row": check.key.name,
        "model": check.key.model,
        "message": _mark(defect),
        "reason": defect.issue or defect.summary,
    }
    # A JSON string is a TOML string too.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
    expires = record.leg.began.date() + timedelta(days=_WAIVER_DAYS)
    return "\n".join(["[[waiver]]", *lines, f"expires = {expires}"])


def _mark(defect: KnownDefect) -> str:
    return f"known defect: {defect.summary}"


def _named(failure: Verdict, defect: KnownDefect) -> Verdict:
    known = f"{_mark(defect)} ({defect.issue or 'no upstream issue is known'})"
    reworded = f"{failure.account}; {known}"
    return replace(failure, details=(*failure.details, known), reworded=reworded, defect=defect)


def _other_failure(failure: Verdict, evidence: Evidence) -> Verdict | None:
    """A row that blames a defect answers for the requests that it names, but never for a kernel fault."""
    findings = evidence.findings
    for exchange in evidence.exchanges:
        number = exchange.request.number
        problem = findings.problems.get(number)
        is_explained = number in failure.requests and number not in findings.faults
        if problem and problem.status is Status.FAIL and not is_explained:
            told = replace(problem, message=f"{exchange.step}: {problem.message}")
            return told.headed(str(evidence.cause(exchange)))
    return sentinel.damage(evidence.exchanges)


def _mended(exchanges: Sequence[Exchange], mend: Callable[[Exchange], Reply]) -> Exchanges:
    def fetch(index: int) -> Exchange:
        mended = replace(exchanges[index])
        vars(mended)["reply"] = mend(exchanges[index])
        return mended

    lazily = Exchanges(fetch)
    lazily.places.extend(range(len(exchanges)))
    return lazily
