"""The separate things that are wrong in a failed check. Its line shows the first; a waiver must cover each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from releasecheck.evidence.exchange import SETTLE, Request
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Result, Status
from releasecheck.evidence.verdict import Verdict
from releasecheck.judge.causes import causes_in
from releasecheck.judge.decide import own_verdict, unwatched
from releasecheck.judge.rounds import Judged
from releasecheck.kernel.timeline import Timeline
from releasecheck.policy import fault_names
from releasecheck.policy.waivers import Failure
from releasecheck.rowkit.row import Row


def failures_in(
    record: Record, judged: Judged, row: Row | None, line: Result, whole: Verdict
) -> Iterator[Failure]:
    """`line` is the check's result before any waiver, and `whole` the verdict on all its rounds."""
    verdict, sent = judged.verdict, judged.sent
    if verdict.status is Status.UNKNOWN:
        yield Failure(verdict.message, undecided=True)
    if verdict.status is not Status.FAIL:
        return
    if row and row.phase == "settle":
        yield from _in_the_whole_log(record, judged)
        return
    if verdict.parts:
        yield from (Failure(part, line.model) for part in verdict.parts)
        return
    is_on_the_line = verdict.requests == line.requests and verdict.account in whole.account
    yield Failure(
        verdict.account,
        line.model,
        (whole.in_full, whole.account, *line.kernel_lines, *line.server_lines)
        if is_on_the_line
        else (verdict.in_full,),
    )
    if reason := unwatched(sent):
        yield Failure(reason, undecided=True)
    # A crash in one load does not end the others, so what the row itself makes of them counts as well.
    if row and row.phase == "load" and sent.findings.problems:
        own = own_verdict(row, sent)
        if own.status in (Status.FAIL, Status.UNKNOWN):
            yield Failure(own.in_full, line.model, undecided=own.status is Status.UNKNOWN)
    # A row that diagnoses sends further requests to the same fault, and sums them up itself.
    # A known defect is named only where it is all that is wrong.
    if verdict.defect or (row and row.diagnoses):
        return
    for problem in sent.findings.problems.values():
        if problem.status is Status.FAIL and _wording(problem.message) not in _wording(verdict.account):
            yield Failure(problem.message, line.model)


def causes_of(record: Record, rounds: Sequence[Judged], row: Row | None, line: Result) -> Iterator[Failure]:
    """The same failures, each with its step and its fault."""
    for judged in rounds:
        if judged.verdict.status is not Status.FAIL:
            continue
        if row and row.phase == "settle":
            causes = list(_in_the_whole_log(record, judged))
        else:
            causes = list(causes_in(judged, row, line.model))
        yield from causes
        if all(cause.undecided for cause in causes):
            yield Failure(judged.verdict.in_full, line.model)


def _in_the_whole_log(record: Record, judged: Judged) -> Iterator[Failure]:
    """Each fault is laid on the model and the row that it came in, so that a waiver can name those."""
    # The details name every place, so a waiver for one place would cover the first fault too.
    timeline, message = judged.sent.timeline, f"{judged.verdict.message}\n{judged.verdict.account}"
    first_place = None
    last_waits = {each.request.number for each in record.exchanges if _is_last_wait(each.request)}
    for event in timeline.faults:
        request, fault = event.place.request, event.fault
        place = f"{event.place.when} {request.row}" if request else str(event.place)
        first_place = first_place or place
        is_on_the_line = place == first_place and fault.summary in message
        check = record.round_of(request).check if request else None
        failure = Failure(
            f"{place}, the kernel logged: {fault.summary}: {fault.record.text[:300]}",
            check.key.model if check else None,
            (message,) if is_on_the_line else (),
            fault=fault.kind,
        )
        if event.place.number in last_waits:
            failure = replace(failure, step=SETTLE)
        elif request and event.place.charged:
            failure = replace(
                failure,
                step=request.step,
                label=request.label,
                also_fails=check if check in record.checks else None,
            )
        yield failure
    # Without the log, what remains is a backend that died during the last wait.
    quiet = replace(judged.sent, whole_run=Timeline())
    for death in quiet.findings.problems.values():
        requests = (each.request for each in reversed(record.exchanges) if each.request.kind != "wait")
        last = next(request for request in requests if request.number < death.requests[0])
        shown = () if timeline.faults else (message,)
        text, model = f"after {last.row}, {death.message}", record.round_of(last).check.key.model
        yield Failure(text, model, shown, step=SETTLE, fault=fault_names.CRASH)
    if timeline.gap:
        yield Failure(f"the TDR count is unknown: {timeline.gap}", undecided=True)


def _is_last_wait(request: Request) -> bool:
    return request.kind == "wait" and request.label == SETTLE


def _wording(text: str) -> str:
    """The text without its numbers, so that one fault that struck twice reads the same."""
    return re.sub(r"\b(?:0x)?[0-9a-f]*[0-9][0-9a-f,]*\b", "#", text)
