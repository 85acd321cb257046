"""One board's outcome, from its record and from how the work on it ended. No I/O."""

from collections.abc import Mapping
from dataclasses import replace

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.fleet.job import Ending
from releasecheck.judge.outcome import conclude
from releasecheck.judge.results import judge_check
from releasecheck.judge.row import Row

_STORIES = {
    "unreachable": "unreachable{}",
    "lost": "the connection was lost{}",
    "silent": "the board hung{}: no sign of life for {detail}",
    "stuck": "the gate hung{}: the board is alive, but the record is overdue by {detail}",
    "time-limit": "still not done{} at the time limit of {detail}",
    "interrupted": "the fleet run was interrupted{}",
    "not-started": "Ansible gave up on it{}",
    "exited": "the gate stopped{} with exit code {code}",
}
_EXIT_CODES = {Status.PASS: 0, Status.FAIL: 1}


def without_record(ending: Ending, problem: str | None) -> Outcome:
    story = _story(ending, "")
    return Outcome(status=Status.UNKNOWN, summary=f"{story}; {problem}" if problem else story, results=())


def judge_board(record: Record, ending: Ending, rows: Mapping[str, Row]) -> Outcome:
    """A row that the board judged stays as it was judged: only the bundle may have that row.

    `record` is changed to say why it is cut short, so that a page made of it agrees.
    """
    ended = record.ended
    whole = ended and ending.kind == "exited" and ending.exit_code == _EXIT_CODES.get(ended.status, 3)
    if not whole:
        record.damage = record.damage or _story(ending, _place(record))
    # To `judge`, a request that never ended is a board that hung. Here it may as well be the network.
    in_flight, record.in_flight = record.in_flight, {}
    planned = [record.results.get(c.name) or judge_check(record, c, rows.get(c.row)) for c in record.checks]
    record.in_flight = in_flight
    names = {result.name for result in planned}
    results = [*planned, *(result for result in record.results.values() if result.name not in names)]
    went_down = ending.kind in ("lost", "silent") or (ending.kind == "exited" and record.trouble)
    if went_down and not (ended and not ended.trouble):
        results = _excusing_the_way_down(record, results)
    outcome = conclude(record, results)
    if ended and outcome.status is Status.PASS and ended.status is not Status.PASS:
        return replace(
            outcome, status=ended.status, summary=f"no row says why the board's gate says {ended.status}"
        )
    return outcome


def _excusing_the_way_down(record: Record, results: list[Result]) -> list[Result]:
    """A board that shuts down stops its server before its network, and the gate may still fail a row for it."""
    dropped = set()
    for exchange in reversed(record.exchanges):
        if exchange.request.kind != "wait":
            if exchange.ending not in ("cut", "unreachable", "interrupted"):
                break
            dropped.add(exchange.request.number)

    def is_excused(result: Result) -> bool:
        blames_only_those = bool(result.requests) and dropped.issuperset(result.requests)
        # What follows from the rows, like the baseline, stands or falls with them.
        derived = all(check.name != result.name for check in record.checks)
        return result.status is Status.FAIL and (derived or (blames_only_those and not result.kernel_lines))

    return [
        replace(
            result,
            status=Status.UNKNOWN,
            message=f"as the board was lost: {result.message}",
            repeat_command=None,
        )
        if is_excused(result)
        else result
        for result in results
    ]


def _place(record: Record) -> str:
    for request in record.in_flight.values():
        if request.kind != "wait":
            return f" during request {request.number} ({request.row}: {request.label})"
    if record.ended:
        return " after the last row"
    return f" in the row {next(reversed(record.rounds))}" if record.rounds else ""


def _story(ending: Ending, place: str) -> str:
    story = _STORIES[ending.kind].format(place, detail=ending.detail, code=ending.exit_code)
    return f"{story}: {ending.detail}" if ending.detail and "{detail}" not in _STORIES[ending.kind] else story
