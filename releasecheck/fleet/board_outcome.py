"""One board's outcome, from its record and from how the work on it ended. No I/O."""

from collections.abc import Mapping

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import EXIT_CODES, Outcome, Status
from releasecheck.fleet.job import Ending
from releasecheck.judge.lost_board import judge_from_afar
from releasecheck.judge.outcome import in_trouble, tally
from releasecheck.rowkit.row import Row

_WORDINGS = {
    "unreachable": "unreachable{place}",
    "lost": "the connection was lost{place}",
    "silent": "the board hung{place}: no sign of life for {detail}",
    "stuck": "the gate hung{place}: the board is alive, but the record is overdue by {detail}",
    "time-limit": "still not done{place} at the time limit of {detail}",
    "interrupted": "the fleet run was interrupted{place}",
    "not-started": "Ansible gave up on it{place}",
    "exited": "the gate stopped{place} with exit code {code}",
}


def without_record(ending: Ending, problem: str | None) -> Outcome:
    return in_trouble(tally([]), "; ".join(filter(None, (_in_words(ending, ""), problem))))


def judge_board(record: Record, ending: Ending, rows: Mapping[str, Row]) -> Outcome:
    """`record` is changed to say why it is cut short, so that a page made of it agrees."""
    ended = record.ended
    if not (ended and ending.kind == "exited" and ending.exit_code == EXIT_CODES[ended.status]):
        record.damage = record.damage or _in_words(ending, _place(record))
    finished = ended is not None and ended.trouble is None
    went_down = not finished and ending.kind in ("lost", "silent", "exited")
    outcome = judge_from_afar(record, rows, went_down=went_down)
    if ended and outcome.status is Status.PASS and ended.status is not Status.PASS:
        return in_trouble(outcome, f"no row says why the board's gate says {ended.status}")
    return outcome


def unreached_rows(record: Record) -> frozenset[str]:
    return frozenset(
        check.name for check in record.checks if not any(each.ended for each in record.rounds_of(check))
    )


def _place(record: Record) -> str:
    for request in record.in_flight.values():
        if request.kind != "wait":
            return f" during request {request.number} ({request.row}: {request.step})"
    if record.ended:
        return " after the last row"
    return f" in the row {next(reversed(record.rounds.values()))[0].check.name}" if record.rounds else ""


def _in_words(ending: Ending, place: str) -> str:
    wording = _WORDINGS[ending.kind]
    if ending.detail and "{detail}" not in wording:
        wording += ": {detail}"
    return wording.format(place=place, detail=ending.detail, code=ending.exit_code)
