"""Runs a row's cases through the same path as real evidence."""

from releasecheck.evidence.result import Result, Status
from releasecheck.judge.decide import decide
from releasecheck.judge.row import Row


def self_test(row: Row) -> Result:
    try:
        cases = list(row.cases())
        wrong = []
        for case in cases:
            verdict = decide(row, case.evidence)
            said = "; ".join((verdict.message, *verdict.warnings))
            if verdict.status != case.status:
                wrong.append(f"{case.name!r} should be {case.status}, not {verdict.status} ({said})")
            elif case.says not in said:
                wrong.append(f"{case.name!r} should say {case.says!r}, not {said!r}")
    except (Exception, SystemExit) as problem:
        message = f"its cases broke: {type(problem).__name__}: {problem}"
        return Result(name=row.name, status=Status.FAIL, message=message)
    statuses = [case.status for case in cases]
    wrong += [f"it has no {kind} case" for status, kind in _NEEDED.items() if status not in statuses]
    if wrong:
        return Result(name=row.name, status=Status.FAIL, message="; ".join(wrong))
    tally = ", ".join(f"{statuses.count(status)} {status.lower()}" for status in Status if status in statuses)
    return Result(name=row.name, status=Status.PASS, message=f"{len(cases)} cases judged rightly ({tally})")


_NEEDED = {Status.PASS: "passing", Status.FAIL: "failing"}
