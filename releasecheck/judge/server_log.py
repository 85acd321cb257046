"""What the server's log adds to a run beyond its rows' own verdicts."""

from collections.abc import Iterator

from releasecheck.checks.cause import Cause, step_words
from releasecheck.checks.restarts import Restarts, fault_lines
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check
from releasecheck.evidence.verdict import Verdict, failed
from releasecheck.judge import leaving

_MOST_LINES = 8


def crashes_outside_the_plan(record: Record) -> Iterator[tuple[Check, Verdict]]:
    """Models are loaded even where the options leave out the row for it. A crash that the gate saw still counts."""
    planned = {check.key for check in record.checks}
    for key, rounds in record.rounds.items():
        if key not in planned and not rounds[0].planned and (crash := _first_crash(record, rounds[0].check)):
            yield rounds[0].check, crash


def _first_crash(record: Record, check: Check) -> Verdict | None:
    for one in record.rounds_of(check):
        restarts = Restarts(None, one.leg.server)
        for exchange in one.exchanges:
            if (seen := restarts.around(exchange)).logged:
                is_last = check.key == leaving.CHECK.key
                step = "the run's closing requests" if is_last else step_words(exchange, ())
                cause = Cause(backend=seen.in_brief).sentence(step)
                return failed(f"{exchange.step}: {seen.logged}", exchange).headed(cause)
    return None


def server_lines(record: Record, check: Check, verdict: Verdict) -> tuple[str, ...]:
    """The lines that tell of a fault during the requests that a verdict blames."""
    lines: list[str] = []
    for one in record.rounds_of(check):
        for exchange in one.exchanges:
            if exchange.request.number in verdict.requests:
                lines += fault_lines(exchange, one.leg.server)
    if len(lines) > _MOST_LINES:
        return (*lines[:_MOST_LINES], f"and {len(lines) - _MOST_LINES} more")
    return tuple(lines)


def unread_notes(record: Record) -> Iterator[str]:
    """For the footer."""
    reason = next((leg.server_log_unread for leg in record.legs if leg.server_log_unread), None)
    if reason:
        how = "not read whole" if any(leg.server_log_was_read for leg in record.legs) else "not read"
        yield f"the server's log was {how}, so a backend that crashed while loading may have gone unseen ({reason})"
