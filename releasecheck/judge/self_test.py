"""Runs a row's cases through the same path as real evidence.

The results here are made and summed up by hand, since the code that does so for a run is under test.
"""

from collections.abc import Sequence

from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.judge.decide import decide
from releasecheck.rowkit.row import Row
from releasecheck.text.first_line import first_line
from releasecheck.text.raised import raised
from releasecheck.text.renamed import wordings

_NEEDED = {Status.PASS: "passing", Status.FAIL: "failing"}


def self_test(row: Row) -> Result:
    wrong = []
    try:
        cases = list(row.cases())
        for case in cases:
            verdict = decide(row, case.evidence)
            said = "; ".join((verdict.in_full, *verdict.warnings))
            if verdict.status != case.status:
                wrong.append(f"{case.name!r} should be {case.status}, not {verdict.status} ({said})")
            elif not any(case.says in text for text in wordings(f"{said}; {verdict.account}")):
                wrong.append(f"{case.name!r} should say {case.says!r}, not {said!r}")
    except (Exception, SystemExit) as problem:
        return of_cases(row.name, [], [f"its cases broke: {raised(problem)}"])
    statuses = [case.status for case in cases]
    wrong += [f"it has no {kind} case" for status, kind in _NEEDED.items() if status not in statuses]
    return of_cases(row.name, statuses, wrong)


def of_cases(name: str, statuses: Sequence[Status], wrong: Sequence[str]) -> Result:
    if wrong:
        message, overflow = first_line(wrong[0])
        return Result(name=name, status=Status.FAIL, message=message, details=(*overflow, *wrong[1:]))
    kinds = ", ".join(f"{statuses.count(status)} {status.lower()}" for status in Status if status in statuses)
    return Result(name=name, status=Status.PASS, message=f"{len(statuses)} cases judged rightly ({kinds})")


def sum_up(results: Sequence[Result]) -> Outcome:
    for status, words in ((Status.FAIL, "failed"), (Status.UNKNOWN, "could not be decided")):
        if count := sum(result.status is status for result in results):
            return Outcome(
                status=status, summary=f"{count} of {len(results)} checks {words}", results=tuple(results)
            )
    return Outcome(status=Status.PASS, summary=f"{len(results)} checks, no failures", results=tuple(results))
