"""Judges a record that came from a board over a connection, which may have been lost before the run's end."""

from collections.abc import Mapping
from dataclasses import replace

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.judge.outcome import conclude
from releasecheck.judge.results import judge_check
from releasecheck.kernel.timeline import Timeline
from releasecheck.rowkit.row import Row


def judge_from_afar(record: Record, rows: Mapping[str, Row], *, went_down: bool) -> Outcome:
    """A check that the board judged stays as it was judged: only the board may have that row."""
    timeline, results = Timeline.of_run(record), record.results
    # To `judge`, a request that never ended is a board that hung. Here it may as well be the network.
    in_flight, record.in_flight = record.in_flight, {}
    planned = [
        results.get(check.name) or judge_check(record, check, rows, timeline) for check in record.checks
    ]
    record.in_flight = in_flight
    names = {result.name for result in planned}
    others = [result for name, result in results.items() if name not in names]
    if went_down:
        # A board that shuts down stops its server before its network, and its gate may still fail a row for that.
        dropped = _last_requests_dropped(record)
        planned = [_excused(each) if _blames_only(each, dropped) else each for each in planned]
        # What follows from the rows, like the baseline, stands or falls with them.
        others = [_excused(each) for each in others]
    return conclude(record, [*planned, *others], rows)


def _last_requests_dropped(record: Record) -> set[int]:
    dropped = set()
    for exchange in reversed(record.exchanges):
        if exchange.request.kind != "wait":
            if exchange.ending not in ("cut", "unreachable", "interrupted"):
                break
            dropped.add(exchange.request.number)
    return dropped


def _blames_only(result: Result, requests: set[int]) -> bool:
    return bool(result.requests) and requests.issuperset(result.requests) and not result.log_lines


def _excused(result: Result) -> Result:
    if result.status is not Status.FAIL:
        return result
    message = f"as the board was lost: {result.message}"
    return replace(result, status=Status.UNKNOWN, message=message, repeat_command=None)
