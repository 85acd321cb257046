"""One line of the result, from the record. A live run and `judge` both come through here."""

from dataclasses import replace

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record, Round
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.judge.decide import decide, shared_verdict
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.failures import failures
from releasecheck.judge.plan import hardware_skip
from releasecheck.judge.repeat_command import repeat_command
from releasecheck.judge.resumed import across_stops
from releasecheck.judge.row import Row
from releasecheck.judge.site import row_for
from releasecheck.judge.verdict import Verdict, failed, skipped, unknown
from releasecheck.judge.waivers import waive
from releasecheck.kernel import Fault, Rules, Scanner

_MOST_KERNEL_LINES = 5
_WORST_FIRST = (Status.FAIL, Status.UNKNOWN, Status.PASS, Status.SKIP)


def kernel_rules(machine: Machine, options: Options, pids: frozenset[int] = frozenset()) -> Rules:
    return Rules(
        npu_addresses=tuple(npu.address for npu in machine.npus),
        backend_pids=pids,
        fail=options.policy.kernel_fail,
        ignore=options.policy.kernel_ignore,
    )


def not_applicable(check: Check, row: Row | None, machine: Machine, options: Options) -> str | None:
    """Why a check is skipped without being run."""
    if not (check.npu or (row and row.hardware)):
        return None
    if reason := hardware_skip(machine, options):
        return reason
    if check.npu and check.model is None and options.models:
        return "--model names no NPU model" if options.hardware == "auto" else None
    return None


def judge_check(record: Record, check: Check, installed: Row | None) -> Result:
    row = row_for(check, installed, record.options.policy)
    result = _unwaived(record, check, row)
    tried = _tried(record.rounds.get(check.name, {}))
    rounds = ((_one_round(record, check, row, one), evidence_of(record, check, row, one)) for one in tried)
    return waive(record, check, result, lambda: failures(record, check, row, result, rounds))


def _unwaived(record: Record, check: Check, row: Row | None) -> Result:
    machine, options = record.machine, record.options
    rounds = record.rounds.get(check.name, {})
    if reason := not_applicable(check, row, machine, options):
        verdict = skipped(reason)
    else:
        verdict = _over_rounds(record, check, row, rounds)
    if check.row == "kernel-log":
        verdict = across_stops(
            record, verdict, kernel_rules(machine, options, frozenset(record.backend_pids))
        )
    unwatched = check.row == "kernel-log" and not machine.npus and machine.log_unreadable is not None
    failing = verdict.status is Status.FAIL
    return Result(
        name=check.name,
        status=verdict.status,
        message=verdict.message,
        model=check.model.id if check.model else None,
        hardware=check.npu or bool(row and row.hardware) or unwatched,
        warnings=tuple(dict.fromkeys(verdict.warnings)),
        requests=verdict.requests,
        kernel_lines=_kernel_lines(record, verdict.requests) if failing else (),
        repeat_command=repeat_command(options, check, row) if failing else None,
        duration_s=round(sum((each.ended.duration_s for each in rounds.values() if each.ended), 0.0), 3),
    )


def evidence_of(record: Record, check: Check, row: Row | None, one: Round) -> Evidence:
    return Evidence(
        exchanges=record.exchanges if row and row.scope == "run" else one.exchanges,
        notes=one.notes,
        model=check.model,
        models=one.models,
        server=one.server,
        machine=one.machine,
        options=record.options,
        rules=kernel_rules(one.machine, record.options, frozenset(record.backend_pids)),
    )


def _over_rounds(record: Record, check: Check, row: Row | None, rounds: dict[int, Round]) -> Verdict:
    for request in record.in_flight.values():
        if request.row == check.name and request.kind != "wait":
            message = f"the run died while request {request.number} ({request.label}) was in flight"
            return Verdict(
                Status.FAIL, f"{message}: the board hung, or the gate was killed", (), (request.number,)
            )
    verdicts = [_one_round(record, check, row, one) for one in _tried(rounds)]
    judged = [verdict for verdict in verdicts if verdict]
    wanted = record.options.repeat if row and row.per_model else 1
    worst = min(judged, key=lambda verdict: _WORST_FIRST.index(verdict.status), default=None)
    if worst and worst.status is Status.FAIL:
        failed_runs = sum(verdict.status is Status.FAIL for verdict in judged)
        rate = f"failed {failed_runs} of {len(judged)} runs ({failed_runs / len(judged):.0%}); the first: "
        return replace(worst, message=rate + worst.message) if wanted > 1 and len(judged) > 1 else worst
    if worst is None or (len(judged) < wanted and worst.status is not Status.UNKNOWN):
        why = record.ended.trouble if record.ended and record.ended.trouble else "the run was cut short"
        return unknown(f"{'not finished' if rounds else 'not run'}: {why}")
    if wanted > 1 and worst.status is Status.PASS:
        passes = sum(verdict.status is Status.PASS for verdict in judged)
        return replace(worst, message=f"{passes} of {len(judged)} runs passed; the first: {worst.message}")
    return worst


def _tried(rounds: dict[int, Round]) -> list[Round]:
    """A round that could not start counts for nothing once a resumed run has made up for it."""
    last = max(rounds, default=0)
    return [one for number, one in rounds.items() if number == last or not _never_started(one)]


def _never_started(one: Round) -> bool:
    return bool(one.ended and one.ended.not_run)


def _one_round(record: Record, check: Check, row: Row | None, one: Round) -> Verdict | None:
    """None for a round that was interrupted before anything went wrong."""
    if one.ended and one.ended.not_run:
        # The cause is reported once, by its own row; if that row was left out, here.
        reported = one.ended.cause is None or any(other.name == one.ended.cause for other in record.checks)
        return (unknown if reported else failed)(f"not run: {one.ended.not_run}")
    evidence = evidence_of(record, check, row, one)
    if row and one.ended and not one.ended.broke:
        return decide(row, evidence)
    seen = decide(row, evidence) if row and row.scope == "run" else shared_verdict(evidence)
    if seen and seen.status is Status.FAIL:
        return seen
    if row is None:
        return unknown(f"the row {check.row} is not installed here, so it cannot be judged")
    return unknown(f"the row's probe broke: {one.ended.broke}") if one.ended else None


def _kernel_lines(record: Record, requests: tuple[int, ...]) -> tuple[str, ...]:
    if not requests:
        return ()
    # One scanner reads all, since an event's lines can fall into two windows.
    scanner = Scanner(kernel_rules(record.machine, record.options, frozenset(record.backend_pids)))
    lines = [
        _kernel_line(fault, f"{when} {exchange.label}")
        for exchange in record.exchanges
        for when, window in (("before", exchange.gap), ("during", exchange.kernel))
        for fault in map(scanner.feed, window.records)
        if fault and fault.fatal and exchange.request.number in requests
    ]
    more = len(lines) - _MOST_KERNEL_LINES
    return (*lines[:_MOST_KERNEL_LINES], *([f"and {more} more"] if more > 0 else []))


def _kernel_line(fault: Fault, when: str) -> str:
    stamp = f"[{fault.record.stamp.strip('[] ')}] " if fault.record.stamp else ""
    return f"{stamp}{fault.record.text[:300]} ({when})"
