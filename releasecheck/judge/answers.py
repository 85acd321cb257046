"""No run passes unless its models answered. Each row can find a sound excuse, and the board still be mute."""

from collections.abc import Iterator, Mapping, Sequence

from releasecheck import workloads
from releasecheck.checks.thoughts import may_be_a_cut_thought
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import SCENARIO_PREFIX, Result, Status
from releasecheck.judge.rounds import still_holds
from releasecheck.rowkit.plan import is_named_by, without_model
from releasecheck.rowkit.row import Row


def missing_answer(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> str | None:
    """Why a run in which no check failed is still no pass."""
    if record.options.replayed and (unsent := _skipped_scenario(results)):
        return f"{unsent} was skipped, so its fault could not have shown"
    asked = models_asked(record)
    for model in asked:
        if reason := _what_is_missing(record, model):
            return f"{model.id} {reason}"
    if asked or _wants_no_chat(record, results, rows):
        return None
    return "no chat request was sent, so no model was tested"


def _skipped_scenario(results: Sequence[Result]) -> str | None:
    """One that ran on no model."""
    ran = {without_model(result.name) for result in results if result.status is not Status.SKIP}
    names = (without_model(result.name) for result in results)
    return next((name for name in names if name.startswith(SCENARIO_PREFIX) and name not in ran), None)


def models_asked(record: Record) -> list[Model]:
    return [model for model in record.models if any(_work(record, model))]


def _what_is_missing(record: Record, model: Model) -> str | None:
    workload, got_an_easy_question, answered = workloads.of_model(model), False, False
    for exchange in _work(record, model):
        if workload.is_right(exchange) and not may_be_a_cut_thought(exchange, _work(record, model)):
            return None
        got_an_easy_question |= workload.is_easy(exchange)
        answered |= workload.is_answered(exchange)
    if not answered:
        return "never gave an answer"
    # The options can pick rows in which no reply has to hold anything in particular.
    return "never gave a right answer" if got_an_easy_question else None


def _work(record: Record, model: Model) -> Iterator[Exchange]:
    workload = workloads.of_model(model)
    rounds = (each for key, rounds in record.rounds.items() if key.model == model.id for each in rounds)
    for each in rounds:
        if still_holds(record, each, None):
            yield from (one for one in each.exchanges if workloads.of_request(one.request) is workload)


def _wants_no_chat(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> bool:
    """--row can ask for the machine alone, or for a row on a model that needs no chat, such as the tokenizer's."""
    patterns = record.options.rows
    if not patterns:
        return False
    if any(result.model and result.status is not Status.SKIP for result in results):
        return True
    return not any(
        row.per_model and is_named_by(row, pattern) for row in rows.values() for pattern in patterns
    )
