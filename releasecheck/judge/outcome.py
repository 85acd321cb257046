"""The whole run's result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Outcome, Result, Status
from releasecheck.judge import compare
from releasecheck.judge.failures import Failure
from releasecheck.judge.repeat_command import repeat_command
from releasecheck.judge.results import judge_check
from releasecheck.judge.row import Row
from releasecheck.judge.site.speed_floor import idle_floors
from releasecheck.judge.speed import speeds
from releasecheck.judge.verdict import counted
from releasecheck.judge.waivers import idle_waivers, waive


def judge_record(record: Record, rows: Mapping[str, Row]) -> Outcome:
    results = judge_checks(record, rows)
    return conclude(record, [*results, *against_baseline(record, results, rows)])


def judge_checks(record: Record, rows: Mapping[str, Row]) -> list[Result]:
    return [judge_check(record, check, rows.get(check.row)) for check in record.checks]


def against_baseline(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> list[Result]:
    """The `baseline` line, if the run has a baseline."""
    if (old := record.options.baseline) is None:
        return []
    comparison = compare.compare(old, record, results, rows)
    result, check = baseline_result(record, comparison), Check(name=compare.NAME, row=compare.NAME)
    worse = [Failure(f"got worse: {row}", None) for row in comparison.rows_that_are(compare.Change.WORSE)]
    worse += [Failure(f"too slow: {speed}", speed.model) for speed in comparison.too_slow]
    return [waive(record, check, result, lambda: worse or [Failure(result.message, None)])]


def baseline_result(record: Record, comparison: compare.Comparison) -> Result:
    verdict, check = compare.verdict_on(comparison), Check(name=compare.NAME, row=compare.NAME)
    return Result(
        name=check.name,
        status=verdict.status,
        message=verdict.message,
        warnings=verdict.warnings,
        repeat_command=repeat_command(record.options, check, None) if verdict.status is Status.FAIL else None,
    )


def conclude(record: Record, results: Sequence[Result]) -> Outcome:
    trouble = record.trouble
    outcome, measured = tally(results, trouble), speeds(record)
    notes = list(_notes(record, results))
    if trouble and outcome.status is Status.FAIL:
        notes.append(trouble)
    if outcome.status is Status.PASS and not measured:
        notes.append("no chat request was sent")
    return replace(outcome, speeds=measured, notes=tuple(notes))


def tally(results: Sequence[Result], trouble: str | None = None) -> Outcome:
    ran = [result for result in results if result.status is not Status.SKIP]
    failures = sum(result.status is Status.FAIL for result in ran)
    unknowns = sum(result.status is Status.UNKNOWN for result in ran)
    if failures:
        status, summary = Status.FAIL, f"{failures} of {len(ran)} checks failed"
    elif trouble:
        status, summary = Status.UNKNOWN, trouble
    elif unknowns:
        status, summary = Status.UNKNOWN, f"{unknowns} of {len(ran)} checks could not be decided"
    elif not ran:
        status, summary = Status.UNKNOWN, "no check ran"
    else:
        status, summary = Status.PASS, f"{len(ran)} checks, no failures"
    return Outcome(status=status, summary=summary, results=tuple(results))


def _notes(record: Record, results: Sequence[Result]) -> Iterator[str]:
    if record.options.simulated is not None:
        yield "SIMULATED board: this says nothing about any real one"
    if names := [result.name for result in results if result.hardware and result.status is Status.SKIP]:
        yield f"hardware rows skipped: {', '.join(names)}"
    if record.options.kernel_log == "none":
        yield "the kernel log was not read (--kernel-log none): judged on the wire alone"
    if waived := [result.name for result in results if result.status is Status.WAIVED]:
        yield f"{counted(len(waived), 'failure')} waived: {', '.join(waived)}"
    yield from idle_waivers(record, results)
    yield from idle_floors(record.options.policy, record.models)
    if record.resumed:
        yield "the run was resumed: the kernel log was not watched in between"
