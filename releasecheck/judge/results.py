"""The one place where a check gets its status. A live run, `judge`, --resume and the self-test all come here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from releasecheck.evidence.record import Record, Round
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.evidence.verdict import Verdict, skipped, unknown
from releasecheck.judge.failures import causes_of, failures_in
from releasecheck.judge.known_defects import waiver_to_paste
from releasecheck.judge.repeat_command import repeat_command
from releasecheck.judge.rounds import (
    Judged,
    judge_round,
    not_applicable,
    only_looked_earlier,
    rounds_wanted,
    still_holds,
)
from releasecheck.judge.server_log import server_lines
from releasecheck.kernel.timeline import Timeline
from releasecheck.policy.rows import row_for
from releasecheck.policy.waivers import Failure, cover, keys_to_waive
from releasecheck.rowkit.row import Row
from releasecheck.text.first_line import first_line

_MOST_KERNEL_LINES = 5
_WORST_FIRST = (Status.FAIL, Status.UNKNOWN, Status.PASS, Status.SKIP)


def judge_check(record: Record, check: Check, rows: Mapping[str, Row], timeline: Timeline) -> Result:
    row = row_for(check, rows, record)
    judged = _rounds_that_count(record, check, row, timeline)
    verdict = _over_all_rounds(record, check, row, [each.verdict for each in judged])
    line = result_line(record, check, rows, verdict, timeline)
    failures = (failure for each in judged for failure in failures_in(record, each, row, line, verdict))
    return under_waivers(record, check, line, failures, list(causes_of(record, judged, row, line)))


def result_line(
    record: Record, check: Check, rows: Mapping[str, Row], verdict: Verdict, timeline: Timeline
) -> Result:
    row = row_for(check, rows, record)
    machine, failing = record.machine, verdict.status is Status.FAIL
    # Where there is no NPU and no log to read, the log's row skips as the hardware rows do.
    has_no_log = row and row.phase == "settle" and not machine.npus and machine.log_unreadable
    durations_s = (each.ended.duration_s for each in record.rounds_of(check) if each.ended)
    message, overflow = first_line(verdict.message)
    return Result(
        name=check.name,
        status=verdict.status,
        message=message,
        details=(*overflow, *verdict.details),
        model=check.key.model,
        hardware=bool(check.npu or (row and row.hardware) or has_no_log),
        warnings=tuple(dict.fromkeys(verdict.warnings)),
        requests=verdict.requests,
        kernel_lines=_kernel_lines(timeline, verdict, row) if failing else (),
        server_lines=server_lines(record, check, verdict) if failing else (),
        repeat_command=repeat_command(record.options, check, rows) if failing else None,
        waiver_to_paste=waiver_to_paste(record, check, verdict.defect) if verdict.defect else None,
        duration_s=round(sum(durations_s, 0.0), 3),
    )


def under_waivers(
    record: Record, check: Check, line: Result, failures: Iterable[Failure], causes: Sequence[Failure] = ()
) -> Result:
    """A FAIL is WAIVED only if the config's waivers cover all of it, and no evidence was lost."""
    if line.status is not Status.FAIL:
        return line
    covered = cover(record, check, line, failures, causes)
    if not (covered.waivers or line.waiver_to_paste):
        line = replace(line, details=(*line.details, *keys_to_waive(causes)))
    if covered.refusal:
        return replace(line, warnings=(*line.warnings, f"its waiver does not apply: {covered.refusal}"))
    if not covered.waivers:
        return line
    status, message = Status.WAIVED, f"{covered.terms}: {line.message}"
    if covered.undecided:
        status, message = Status.UNKNOWN, f"{covered.undecided}. That cannot be waived; the rest is {message}"
    waivers = tuple(map(str, covered.waivers))
    return replace(line, status=status, message=message, waivers=waivers, waiver_to_paste=None)


def _rounds_that_count(record: Record, check: Check, row: Row | None, timeline: Timeline) -> list[Judged]:
    rounds = record.rounds_of(check)
    if row and row.phase == "settle" and not rounds:
        # The log of a run that died before its last wait may already hold a fault.
        looked = [leg for leg in record.legs if leg.machine] or record.legs
        rounds = [Round(check, looked[-1], record.exchanges[:0])]
    if rounds and not record.trouble and only_looked_earlier(record, rounds[-1]):
        # Release 1.0 did not look again after --resume. What it would have seen is on record.
        rounds = [*rounds, replace(rounds[-1], leg=record.leg)]
    counting = []
    for each in rounds:
        judged = judge_round(record, each, row, timeline)
        if judged and (judged.verdict.status is Status.FAIL or still_holds(record, each, row)):
            counting.append(judged)
    return counting


def _over_all_rounds(record: Record, check: Check, row: Row | None, verdicts: Sequence[Verdict]) -> Verdict:
    if request := record.unanswered_request(check):
        message = f"the run died while request {request.number} ({request.step}) was in flight"
        return Verdict(
            Status.FAIL, f"{message}: the board hung, or the gate was killed", (), (request.number,)
        )
    if row is None and (failure := _failure_before_resuming(record, check)):
        return failure

    wanted = rounds_wanted(record, row)
    worst = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.status), default=None)
    alike = sum(worst is not None and verdict.status is worst.status for verdict in verdicts)
    if worst and worst.status is Status.FAIL:
        if wanted == 1 or len(verdicts) == 1:
            return worst
        rate = f"failed {alike} of {len(verdicts)} runs ({alike / len(verdicts):.0%})"
        counted = replace(worst, reworded=f"{rate}; the first: {worst.account}")
        return counted.headed(worst.message, (f"{rate}; this is the first", *worst.details))

    # A check that applied when the run began is not excused by a board that has lost its NPU since.
    legs = [leg for leg in record.legs if leg.machine]
    reasons = [not_applicable(check, row, leg.machine, leg.options) for leg in legs if leg.machine]
    if reasons and all(reasons):
        return skipped(str(reasons[-1]))
    if worst is None or (len(verdicts) < wanted and worst.status is not Status.UNKNOWN):
        return unknown(_why_unfinished(record, check))
    if wanted > 1 and worst.status is Status.PASS:
        return replace(worst, message=f"{alike} of {len(verdicts)} runs passed; the first: {worst.message}")
    return worst


def _failure_before_resuming(record: Record, check: Check) -> Verdict | None:
    """Uninstalling a row must not take away the FAIL that it gave."""
    for leg in record.legs[:-1]:
        result = leg.results.get(check.name)
        if result and result.status is Status.FAIL:
            return Verdict(
                Status.FAIL, result.message, result.warnings, result.requests, details=result.details
            )
    return None


def _why_unfinished(record: Record, check: Check) -> str:
    rounds = record.rounds_of(check)
    if record.ended is None:
        why = "the run was cut short"
    else:
        why = record.ended.trouble or "it ran only before the board changed"
    return f"{'not finished' if rounds else 'not run'}: {why}"


def _kernel_lines(timeline: Timeline, verdict: Verdict, row: Row | None) -> tuple[str, ...]:
    if row and row.phase == "settle":
        events = timeline.faults
    else:
        events = [event for event in timeline.faults if event.place.number in verdict.requests]
    lines = []
    for event in events[:_MOST_KERNEL_LINES]:
        place, record = event.place, event.fault.record
        when = f"{place.when} {place.request.step}" if place.request else place
        stamp = f"[{record.stamp.strip('[] ')}] " if record.stamp else ""
        lines.append(f"{stamp}{record.text[:300]} ({when})")
    if len(events) > _MOST_KERNEL_LINES:
        lines.append(f"and {len(events) - _MOST_KERNEL_LINES} more")
    return tuple(lines)
