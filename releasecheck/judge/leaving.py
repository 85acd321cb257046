"""How a run left the board. A server that is dead by then fails it, whatever was waived or left out."""

from collections.abc import Iterator

from releasecheck.checks.replies import error_status, response_problem
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check
from releasecheck.evidence.verdict import Verdict, failed

CHECK = Check.of("server-pulse")
NOT_PUT_BACK = "not put back"
"""The note with all that the gate changed and could not undo."""
PULSE = "pulse"


def last_failure(record: Record) -> Verdict | None:
    if request := record.unanswered_request(CHECK):
        return failed(f"the run died while request {request.number} ({request.step}) was in flight")
    for one in record.rounds_of(CHECK):
        for exchange in one.exchanges:
            if problem := _sign_of_death(exchange):
                return failed(f"the run left the server broken: {exchange.step}: {problem}", exchange)
        if one.ended and one.ended.not_run:
            return failed(f"the run left the server dead: {one.ended.not_run}")
    return None


def _sign_of_death(exchange: Exchange) -> str | None:
    """What a reply says is for the rows to judge. Here it only has to come."""
    if exchange.ending == "interrupted":
        return None
    status = error_status(exchange) or 0
    # A server may refuse to unload or load a model. That is told in the footer.
    is_refusal = 400 <= status < 500 and (status == 409 or not exchange.label.startswith(PULSE))
    if is_refusal:
        return None
    if problem := response_problem(exchange):
        return problem
    if exchange.request.kind == "chat" and exchange.reply.silent:
        return "the reply is empty"
    return None


def not_put_back(record: Record) -> Iterator[str]:
    """Notes for the footer."""
    rounds = [one for one in record.rounds_of(CHECK) if one.leg is record.leg]
    for one in rounds:
        yield from (f"not put back: {words}" for words in one.notes.get(NOT_PUT_BACK, ()))
        if one.ended and one.ended.broke:
            yield f"the board may not be as it was found, as the gate broke: {one.ended.broke}"
    was_stopped = record.ended and record.ended.trouble
    is_put_back = any(NOT_PUT_BACK in one.notes for one in rounds)
    used_a_model = any(key.model for key in record.rounds)
    if was_stopped and used_a_model and not is_put_back:
        yield "not put back: the run stopped early, so the models and their settings are as it left them"
