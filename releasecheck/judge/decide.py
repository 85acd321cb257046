"""One round's evidence to one verdict. The shared checks are applied here, where no row can leave them out."""

from dataclasses import replace

from releasecheck.checks import sentinel
from releasecheck.checks.replies import broken_ending, response_problem
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import NoVerdict, Verdict, failed, unknown
from releasecheck.judge.known_defects import with_known_defect
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Row
from releasecheck.text.first_line import LONGEST
from releasecheck.text.raised import raised
from releasecheck.text.wording import counted


def decide(row: Row, evidence: Evidence, sent: Evidence | None = None) -> Verdict:
    """`sent` is the evidence of the row's own requests. A row that sees the whole run answers for no others."""
    verdict = _decide(row, evidence, sent)
    if verdict.status is Status.FAIL and row.per_model:
        return with_known_defect(verdict, evidence, lambda mended: _decide(row, mended, None))
    return verdict


def _decide(row: Row, evidence: Evidence, sent: Evidence | None) -> Verdict:
    sent = sent or (replace(evidence, exchanges=()) if row.scope == "run" else evidence)
    verdict = shared_verdict(sent)
    if verdict is None:
        verdict = own_verdict(row, evidence)
        if verdict.status is not Status.FAIL:
            verdict = sentinel.damage(sent.exchanges) or verdict
    elif row.diagnoses and verdict.status is Status.FAIL:
        diagnosis = own_verdict(row, evidence)
        if diagnosis.status is Status.FAIL:
            verdict = _plainly(diagnosis, evidence)
    if verdict.status is Status.SKIP:
        verdict = _first_hang(sent) or verdict
    if verdict.status is Status.PASS and row.per_model:
        verdict = _if_it_was_seen(verdict, evidence)
    return replace(verdict, warnings=(*verdict.warnings, *sent.findings.warnings.values()))


def shared_verdict(evidence: Evidence) -> Verdict | None:
    """The first failure that the shared checks found, else the first excuse."""
    problems = list(evidence.findings.problems.values())
    if not problems:
        return None
    failures = [problem for problem in problems if problem.status is Status.FAIL]
    first = (failures or problems)[0]
    exchange = next(each for each in evidence.exchanges if each.request.number == first.requests[0])
    message = f"{exchange.step}: {first.message}"
    if len(failures) > 1:
        message += f" ({counted(len(failures) - 1, 'later request')} failed too)"
    told = replace(first, message=message)
    return told.headed(str(evidence.cause(exchange))) if failures else told


def _plainly(diagnosis: Verdict, evidence: Evidence) -> Verdict:
    """Where a row only passes on what the shared checks found, or does so at length, their sentence goes first."""
    numbers = diagnosis.requests[:1]
    blamed = next((each for each in evidence.exchanges if each.request.number in numbers), None)
    if diagnosis.reworded or blamed is None or (cause := evidence.cause(blamed)) is None:
        return diagnosis
    problem = str(evidence.problem(blamed) or response_problem(blamed))
    if diagnosis.message.startswith((f"{blamed.label}: {problem}", f"{blamed.step}: {problem}")):
        message = blamed.step + diagnosis.message[diagnosis.message.index(f": {problem}") :]
        return replace(diagnosis, message=message, reworded=diagnosis.account).headed(cause)
    if problem in diagnosis.message and len(diagnosis.message) > LONGEST:
        return diagnosis.headed(cause)
    return diagnosis


def own_verdict(row: Row, evidence: Evidence) -> Verdict:
    try:
        verdict = row.verdict(evidence.of_the_rows_steps() if row.per_model else evidence)
    except NoVerdict as stop:
        return stop.verdict
    except (Exception, SystemExit) as problem:
        return unknown(f"the row's verdict broke: {raised(problem)}")
    if not isinstance(verdict, Verdict) or verdict.status not in _STATUSES_OF_A_ROW:
        return unknown(f"the row's verdict returned {type(verdict).__name__}, not a verdict")
    # A row may spell its status as plain text, and "FAIL" must count as one.
    return replace(verdict, status=Status(verdict.status), message=str(verdict.message))


_STATUSES_OF_A_ROW = (Status.PASS, Status.FAIL, Status.UNKNOWN, Status.SKIP)


def _first_hang(evidence: Evidence) -> Verdict | None:
    """A request that got no whole reply does not show that the server lacks something."""
    for exchange in evidence.exchanges:
        if ending := broken_ending(exchange):
            return failed(f"{exchange.step}: {ending}", exchange).headed(str(evidence.cause(exchange)))
    return None


def unwatched(evidence: Evidence) -> str | None:
    """Why a TDR may have gone unseen while a row worked an NPU model."""
    reason = evidence.findings.log_unknown
    if reason and evidence.model and evidence.model.on_npu:
        return f"the TDR count is unknown: {reason}"
    return None


def _if_it_was_seen(passing: Verdict, evidence: Evidence) -> Verdict:
    if not (evidence.exchanges or evidence.notes):
        return unknown("the probe gathered no evidence")
    if reason := unwatched(evidence):
        details = (f"On the wire all was well: {passing.message}", *passing.details)
        return replace(passing, status=Status.UNKNOWN, message=reason, details=details)
    return passing
