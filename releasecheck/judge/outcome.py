"""The whole run's result, from its record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Outcome, Result, Status
from releasecheck.judge import leaving
from releasecheck.judge.answers import missing_answer, models_asked
from releasecheck.judge.coverage import models_left_out
from releasecheck.judge.repeat_command import repeat_command
from releasecheck.judge.results import judge_check, result_line, under_waivers
from releasecheck.judge.rounds import changes_between, not_applicable
from releasecheck.judge.server_log import crashes_outside_the_plan, unread_notes
from releasecheck.judge.speed import speeds
from releasecheck.judge.thinking import thinking_notes
from releasecheck.kernel.timeline import Timeline
from releasecheck.policy import baseline
from releasecheck.policy.rows import row_for
from releasecheck.policy.speed_floor import idle_floors
from releasecheck.policy.waivers import idle_waivers
from releasecheck.rowkit.row import Row
from releasecheck.text.wording import counted


def judge_record(record: Record, rows: Mapping[str, Row]) -> Outcome:
    results = judge_checks(record, rows)
    if old := record.options.baseline:
        results.append(baseline_line(record, baseline.compare(old, record, results, rows), rows))
    # A death that a row has reported is not reported again.
    if not any(result.status is Status.FAIL for result in results):
        results += pulse_lines(record, rows)
    return conclude(record, results, rows)


def pulse_lines(record: Record, rows: Mapping[str, Row]) -> Iterator[Result]:
    """A line only if the run left the server dead. No waiver covers it."""
    if failure := leaving.last_failure(record):
        line = result_line(record, leaving.CHECK, rows, failure, Timeline.of_run(record))
        yield replace(
            line, repeat_command=repeat_command(record.options, leaving.CHECK, rows, whole_run=True)
        )


def judge_checks(record: Record, rows: Mapping[str, Row]) -> list[Result]:
    timeline = Timeline.of_run(record)
    results = [judge_check(record, check, rows, timeline) for check in record.checks]
    names = {check.name for check in record.checks}
    for check in _dropped_checks(record):
        # Release 1.0 could give a dropped check's name to another model's.
        check = check.with_model_in_name() if check.name in names else check
        result = judge_check(record, check, rows, timeline)
        if result.status in (Status.FAIL, Status.WAIVED):
            results.append(result)
    for check, crash in crashes_outside_the_plan(record):
        line = result_line(record, check, rows, crash, timeline)
        line = replace(line, repeat_command=repeat_command(record.options, check, rows, whole_run=True))
        results.append(under_waivers(record, check, line, ()))
    return results


def _dropped_checks(record: Record) -> list[Check]:
    """Those that an earlier leg ran and the last plan lacks. Only a failure of theirs still matters."""
    planned = {check.key for check in record.checks}
    return [
        rounds[0].check for key, rounds in record.rounds.items() if key not in planned and rounds[0].planned
    ]


def baseline_line(record: Record, comparison: baseline.Comparison, rows: Mapping[str, Row]) -> Result:
    line = result_line(record, baseline.CHECK, rows, baseline.verdict_on(comparison), Timeline())
    return under_waivers(record, baseline.CHECK, line, baseline.failures_in(comparison))


def conclude(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> Outcome:
    measured = speeds(record)
    notes = (
        *_notes(record, results, rows),
        *thinking_notes(measured),
        *models_left_out(record),
        *leaving.not_put_back(record),
    )
    outcome = replace(tally(results), speeds=measured, notes=notes)
    if record.trouble:
        return in_trouble(outcome, record.trouble)
    if outcome.status is not Status.PASS:
        return outcome
    if reason := missing_answer(record, results, rows):
        return in_trouble(outcome, reason)
    if not (outcome.speeds or models_asked(record)):
        return replace(outcome, notes=(*outcome.notes, "no chat request was sent, as --row asked for none"))
    return outcome


def tally(results: Sequence[Result]) -> Outcome:
    ran = [result for result in results if result.status is not Status.SKIP]
    failures = sum(result.status is Status.FAIL for result in ran)
    unknowns = sum(result.status is Status.UNKNOWN for result in ran)
    if failures:
        status, summary = Status.FAIL, f"{failures} of {len(ran)} checks failed"
    elif unknowns:
        status, summary = Status.UNKNOWN, f"{unknowns} of {len(ran)} checks could not be decided"
    elif not ran:
        status, summary = Status.UNKNOWN, "no check ran"
    else:
        status, summary = Status.PASS, f"{len(ran)} checks, no failures"
    return Outcome(status=status, summary=summary, results=tuple(results))


def in_trouble(outcome: Outcome, trouble: str) -> Outcome:
    """A run that is less than whole is never a pass, and a failure that it saw stays one."""
    if outcome.status is Status.FAIL:
        return replace(outcome, notes=(*outcome.notes, trouble))
    return replace(outcome, status=Status.UNKNOWN, summary=trouble)


def _skipped_for_the_hardware(
    record: Record, results: Sequence[Result], rows: Mapping[str, Row]
) -> list[str]:
    """Not those that ran, and found that the backend lacks their subject."""
    ran = set()
    for check in record.checks:
        row = row_for(check, rows, record)
        if not (
            not_applicable(check, row, record.machine, record.options) or (row and row.phase == "settle")
        ):
            ran.add(check.name)
    return [
        each.name for each in results if each.hardware and each.status is Status.SKIP and each.name not in ran
    ]


def _notes(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> Iterator[str]:
    if record.options.simulated is not None:
        yield "SIMULATED board: this says nothing about any real one"
    if names := _skipped_for_the_hardware(record, results, rows):
        yield f"hardware rows skipped: {', '.join(names)}"
    if record.options.kernel_log == "none":
        yield "the kernel log was not read (--kernel-log none): judged on the wire alone"
    yield from unread_notes(record)
    if waived := [result.name for result in results if result.status is Status.WAIVED]:
        ran = sum(result.status is not Status.SKIP for result in results)
        yield f"{len(waived)} of {counted(ran, 'check')} waived: {', '.join(waived)}"
    yield from idle_waivers(record, results)
    yield from idle_floors(record.options.policy, record.models)
    if len(record.legs) > 1:
        yield "the run was resumed"
    changed: dict[str, None] = {}
    for leg, check in product(record.legs[:-1], record.checks):
        changed |= dict.fromkeys(changes_between(leg, record.leg, check))
    if changed:
        yield f"earlier passes did not count, as these changed while it was stopped: {', '.join(changed)}"
