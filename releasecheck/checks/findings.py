"""One pass over a row's exchanges that applies every shared check: wire, text, backend and kernel."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from releasecheck.backends import known_gap
from releasecheck.checks.calls import call_problem
from releasecheck.checks.cause import Cause, in_its_own_words, symptom_of
from releasecheck.checks.replies import (
    broken_ending,
    error_status,
    garbage_in,
    is_endless_error,
    names_a_prompt_limit,
    reply_problem,
    reply_warnings,
    response_problem,
    says_not_loaded,
    says_too_long,
)
from releasecheck.checks.restarts import Restarts, Seen
from releasecheck.checks.thoughts import unfinished_thought
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, skipped, unknown
from releasecheck.kernel.timeline import Event, Timeline

_MOST_WARNINGS = 4
# Low on purpose: it only decides whether a refusal as too long is believable.
_CHARACTERS_PER_TOKEN = 3
_LEAST_BODY_OVER_THE_LIMIT = 4 * 1024


@dataclass
class Findings:
    problems: dict[int, Verdict] = field(default_factory=dict)
    """By request number, in the order of the exchanges."""
    causes: dict[int, Cause] = field(default_factory=dict)
    """Of each problem that is a failure."""
    faults: dict[int, list[Event]] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    """One for each kind."""
    log_unknown: str | None = None
    first_tdr_count: int = 0
    tdrs: int = 0

    def warn(self, kind: str, warning: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.setdefault(kind, warning)


def examine(
    exchanges: Iterable[Exchange], model: Model | None, timeline: Timeline, server: Server | None = None
) -> Findings:
    findings, restarts = Findings(), Restarts(model, server)
    for index, exchange in enumerate(exchanges):
        request = exchange.request
        if index == 0:
            findings.first_tdr_count = exchange.kernel.tdrs_before
        findings.log_unknown = findings.log_unknown or timeline.gap_in_round_of(request)
        if faults := timeline.faults_of(request):
            findings.faults[request.number] = faults
            findings.tdrs += sum(event.is_tdr for event in faults)
        backend = restarts.around(exchange)
        for cause, when in backend.excused.items():
            findings.warn(cause, f"{when} {exchange.step}, {cause}")
        if problem := _problem(exchange, model, faults, backend, findings):
            findings.problems[request.number] = problem
            if problem.status is Status.FAIL:
                findings.causes.setdefault(request.number, Cause(symptom=in_its_own_words(problem.message)))
    return findings


def _problem(
    exchange: Exchange, model: Model | None, faults: list[Event], backend: Seen, findings: Findings
) -> Verdict | None:
    is_work, blamed = exchange.request.asks_for_work, (exchange.request.number,)
    reasons = list(filter(None, (*backend.crashes, backend.logged)))
    cause = Cause(faults, backend.in_brief)
    if is_work and (reason := _reply_reason(exchange, model, findings)):
        # An excuse holds only if the reply ended, and the backend and the kernel have nothing to add.
        if not (faults or reasons or broken_ending(exchange)) and (
            excuse := _excuse(exchange, model, backend)
        ):
            return replace(excuse, message=f"{excuse.message}: {reason}", requests=blamed)
        reasons.insert(0, reason)
        cause = replace(cause, symptom=symptom_of(exchange, reason))
    elif is_endless_error(exchange):
        reasons.insert(0, str(response_problem(exchange)))
        cause = replace(cause, symptom=symptom_of(exchange, reasons[0]))
    reply_was_fine = is_work and cause.symptom is None and exchange.ending == "complete"
    if faults:
        lead = "the reply was fine, but " if reply_was_fine and not reasons else ""
        reasons.append(lead + Timeline.in_words(faults))
    if reasons:
        findings.causes[exchange.request.number] = replace(cause, reply_was_fine=reply_was_fine)
        return Verdict(Status.FAIL, "; ".join(reasons), requests=blamed)
    if unfinished := unfinished_thought(exchange, model):
        return replace(unfinished, requests=blamed)
    return Verdict(Status.UNKNOWN, backend.doubt, requests=blamed) if backend.doubt else None


def _reply_reason(exchange: Exchange, model: Model | None, findings: Findings) -> str | None:
    if exchange.request.kind != "chat":
        return call_problem(exchange)
    finish_optional = bool(known_gap("finish-reason", model, None))
    if reason := reply_problem(exchange, finish_optional=finish_optional):
        return reason
    for warning in reply_warnings(exchange):
        findings.warn(warning, f"{exchange.step}: {warning}")
    for finding in garbage_in(exchange):
        if finding.fatal:
            return f"the reply holds {finding.message}"
        excuse = "; a small model may do that by itself" if finding.kind == "loop" else ""
        findings.warn(finding.kind, f"{exchange.step} holds {finding.message}{excuse}")
    return None


def _excuse(exchange: Exchange, model: Model | None, backend: Seen) -> Verdict | None:
    """Errors that say something about the set-up and nothing about the board."""
    if error_status(exchange) == 409:
        return unknown("another client holds the server's model slots")
    if backend.excused and says_not_loaded(exchange):
        return unknown(next(iter(backend.excused)))
    if names_a_prompt_limit(exchange) and len(exchange.request.body) > _LEAST_BODY_OVER_THE_LIMIT:
        return skipped("the prompt is longer than this server takes")
    context = model and model.context_tokens
    if context and says_too_long(exchange):
        needed = len(str(exchange.request.fields.get("messages"))) // _CHARACTERS_PER_TOKEN
        if needed > context:
            return skipped(f"the request does not fit the model's context of {context} tokens")
    return None
