"""One round's evidence to one verdict. The shared checks are applied here, where no row can leave them out."""

from dataclasses import replace

from releasecheck.evidence.result import Status
from releasecheck.judge import sentinel
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.row import Row
from releasecheck.judge.verdict import NoVerdict, Verdict, counted, unknown


def decide(row: Row, evidence: Evidence) -> Verdict:
    if row.scope == "run":
        return _own_verdict(row, evidence)
    findings = evidence.findings
    verdict = shared_verdict(evidence)
    if verdict is None:
        verdict = _own_verdict(row, evidence)
        if verdict.status is not Status.FAIL:
            verdict = sentinel.damage(evidence) or verdict
    elif verdict.status is Status.FAIL and row.diagnoses:
        own = _own_verdict(row, evidence)
        verdict = own if own.status is Status.FAIL else verdict
    if verdict.status is Status.PASS and row.per_model:
        verdict = _needing_the_log(verdict, evidence) if evidence.exchanges or evidence.notes else _EMPTY
    return replace(verdict, warnings=(*verdict.warnings, *findings.warnings.values()))


def shared_verdict(evidence: Evidence) -> Verdict | None:
    """The first failure that the shared checks found, else the first excuse."""
    problems = list(evidence.findings.problems.values())
    failures = [problem for problem in problems if problem.status is Status.FAIL]
    if not problems:
        return None
    first = (failures or problems)[0]
    label = next(e.label for e in evidence.exchanges if e.request.number == first.requests[0])
    label = "the sentinel after this row" if label == sentinel.AFTER else label
    more = f" ({counted(len(failures) - 1, 'later request')} failed too)" if len(failures) > 1 else ""
    return replace(first, message=f"{label}: {first.message}{more}")


_EMPTY = unknown("the probe gathered no evidence")


def _own_verdict(row: Row, evidence: Evidence) -> Verdict:
    try:
        verdict = row.verdict(evidence)
    except NoVerdict as stop:
        return stop.verdict
    except (Exception, SystemExit) as problem:
        return unknown(f"the row's verdict broke: {type(problem).__name__}: {problem}")
    if not isinstance(verdict, Verdict) or verdict.status is Status.WAIVED:
        return unknown(f"the row's verdict returned {type(verdict).__name__}, not a verdict")
    return verdict


def _needing_the_log(verdict: Verdict, evidence: Evidence) -> Verdict:
    reason = evidence.findings.log_unknown
    if reason and evidence.model and evidence.model.on_npu:
        message = f"the TDR count is unknown: {reason}. On the wire all was well: {verdict.message}"
        return replace(verdict, status=Status.UNKNOWN, message=message)
    return verdict
