"""A failed round, taken apart by step and by fault, for the waivers that name those."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.checks import sentinel
from releasecheck.checks.findings import examine
from releasecheck.checks.replies import broken_ending, garbage_in, is_breakdown, server_error
from releasecheck.checks.restarts import Restarts
from releasecheck.evidence.exchange import Exchange, Sample
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, failed
from releasecheck.judge.decide import own_verdict
from releasecheck.judge.rounds import Judged
from releasecheck.kernel.timeline import Timeline
from releasecheck.policy import fault_names
from releasecheck.policy.waivers import Failure
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Row


def causes_in(judged: Judged, row: Row | None, model: str | None) -> Iterator[Failure]:
    sent = judged.sent
    if not sent.findings.problems:
        yield from _of_a_verdict(judged.verdict, sent, model)
        return
    spoilt: set[int] = set()
    restarts = Restarts(sent.model, sent.server)
    for exchange in sent.exchanges:
        backend = restarts.around(exchange)
        problem = sent.findings.problems.get(exchange.request.number)
        if problem and problem.status is Status.UNKNOWN:
            yield Failure(problem.in_full, undecided=True)
        if problem and problem.status is Status.FAIL:
            has_crashed, of_reply = bool(backend.crashes or backend.logged), _reply_fault(exchange, sent)
            if of_reply or (has_crashed and row and row.diagnoses):
                spoilt.add(exchange.request.number)
            whole = Failure(
                problem.in_full, model, (problem.account,), step=exchange.step, label=exchange.label
            )
            yield from _of_a_request(exchange, sent, whole, has_crashed, of_reply)
    # The shared checks come first and then speak for the row. A waived TDR must not hide a wrong answer.
    own = own_verdict(row, replace(sent, whole_run=Timeline())) if row else None
    if own and own.status is Status.SKIP:
        # As in decide.py, a call that never ended does not show that the server lacks something.
        hung = [each for each in sent.exchanges if broken_ending(each) and each.request.number not in spoilt]
        own = failed(str(broken_ending(hung[0])), *hung) if hung else None
    for verdict in (own, sentinel.damage(sent.exchanges)):
        if verdict and verdict.status is Status.FAIL and spoilt.isdisjoint(verdict.requests):
            yield from _of_a_verdict(verdict, sent, model)


def _of_a_request(
    exchange: Exchange, sent: Evidence, whole: Failure, has_crashed: bool, of_reply: str | None
) -> list[Failure]:
    found = [replace(whole, fault=fault_names.CRASH)] if has_crashed else []
    for event in sent.findings.faults.get(exchange.request.number, ()):
        # A line that came between two requests is the earlier one's, which is also how it is printed.
        request = event.place.request or exchange.request
        shown = (*whole.shown, event.fault.record.text)
        found.append(
            replace(whole, shown=shown, step=request.step, label=request.label, fault=event.fault.kind)
        )
    was_ended = any(each.fault in fault_names.ENDS_A_REQUEST and each.step == whole.step for each in found)
    if of_reply and not (was_ended and of_reply in fault_names.LOST_REPLIES):
        found.append(replace(whole, fault=of_reply))
    return found or [replace(whole, fault=fault_names.WRONG)]


def _reply_fault(exchange: Exchange, sent: Evidence) -> str | None:
    """The shared checks decide whether there is one, once the backend and the logs are out of their sight."""
    alone = replace(exchange, earlier=None, before=Sample(), after=Sample(), server_log=None)
    if not examine([alone], sent.model, Timeline(), sent.server).problems:
        return None
    if exchange.ending in ("timeout", "overflow"):
        return fault_names.HANG
    if server_error(exchange):
        return fault_names.ERROR
    if broken_ending(exchange):
        return fault_names.CUT
    if exchange.request.kind != "chat" or exchange.reply.flaws:
        return fault_names.MALFORMED
    if exchange.reply.silent:
        return fault_names.EMPTY
    if any(finding.fatal for finding in garbage_in(exchange)):
        return fault_names.GARBAGE
    return fault_names.MALFORMED if exchange.reply.finish_reason else fault_names.CUT


def _of_a_verdict(verdict: Verdict, sent: Evidence, model: str | None) -> Iterator[Failure]:
    blamed = set(verdict.requests)
    steps = [
        (each.step, each.label, fault_names.ERROR if is_breakdown(each) else fault_names.WRONG)
        for each in sent.exchanges
        if each.request.number in blamed
    ]
    shown = () if verdict.parts else (verdict.account,)
    for text in verdict.parts or (verdict.in_full,):
        for step, label, fault in steps or [("", "", fault_names.WRONG)]:
            yield Failure(text, model, shown, step=step, label=label, fault=fault)
