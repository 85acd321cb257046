"""The failing part of a record, as a scenario."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from releasecheck import workloads
from releasecheck.checks.replies import is_breakdown, says_too_long
from releasecheck.evidence.exchange import SETTLE, Exchange, Request, Sample
from releasecheck.evidence.machine import Model
from releasecheck.evidence.record import Record, Round
from releasecheck.evidence.result import Result
from releasecheck.kernel.timeline import Timeline
from releasecheck.rowkit.evidence import Evidence
from releasecheck.scenario.answers import holds, misses
from releasecheck.scenario.steps import MODEL_KEYS, Scenario, Step
from releasecheck.scenario.symptoms import Symptoms, symptoms_in
from releasecheck.scenario.verdict import NOTE

_CLOCK_GRAIN_S = 0.001
_PULSE = "pulse"


@dataclass(frozen=True, kw_only=True)
class FailingPart:
    name: str
    """Of the result that failed."""
    model: Model
    scenario: Scenario
    """What the row sent until it failed."""
    sent: tuple[Exchange, ...]
    """The same, as it went."""
    earlier: tuple[Step, ...]
    """What the model had been sent before that, by other rows."""
    culprits: tuple[int, ...]
    """The requests that went wrong, by their `origin`."""
    symptoms: Symptoms | None
    """What the shared checks saw. None if only the row saw a failure."""
    control: Step | None
    """A request that went well before the failure, and so tells whether the board is still sound."""
    evidence: Evidence
    """Of the row."""


def scenario_of(record: Record, result: Result) -> Scenario | None:
    """None for a failure that no request to a model led to, such as a missing driver."""
    part = failing_part(record, result)
    return part.scenario if part else None


def failing_part(record: Record, result: Result, left_out: Collection[str] = ()) -> FailingPart | None:
    """The rows named in `left_out` do not count as earlier traffic, since they would only fail again."""
    timeline = Timeline.of_run(record)
    found = {each.request.number: each for each in _all_in(record) if each.request.number in result.requests}
    blamed = [found[number] for number in result.requests if number in found]
    if result.model:
        failure = _in_its_own_round(record, result, blamed, timeline)
    else:
        failure = _in_the_round_before(record, blamed, timeline)
    if failure is None:
        return None
    own, sent, wrong, symptoms = failure
    evidence = _evidence_of(own, timeline)
    model, numbers = evidence.model, {each.request.number for each in wrong}
    sent = _up_to(sent, wrong)
    if (
        symptoms is None
        and wrong
        and all(each.request.kind == "chat" and is_breakdown(each) for each in wrong)
    ):
        # The row allowed a refusal, and got worse. The shared checks can see that too, so no row need come along.
        sent = [_held_to_clean_refusals(each, numbers) for each in sent]
        culprit = _held_to_clean_refusals(wrong[0], numbers)
        symptoms = symptoms_in(replace(evidence, exchanges=[culprit])).get(culprit.request.number)
    if not (model and evidence.server and (steps := tuple(_steps(sent, evidence, numbers)))):
        return None

    scenario = Scenario(about=f"{result.name}: {result.message}", requests=steps)
    if sent[-1].request.kind == "wait":
        scenario = replace(scenario, watch_s=sent[-1].request.timeout_s)
    if symptoms and symptoms.only_of_the_kernel:
        scenario = replace(scenario, needs_kernel_log=True)
    if symptoms is None:
        scenario = _with_its_judge(scenario, record, own, wrong)
    elif evidence.stack.dialect.backend.connection_slots and any(map(_was_left, sent)):
        # Here a scenario only cancels, as a hang-up costs a slot for good. The row knows how many it can spare.
        scenario = _with_row(scenario, record, own)
    culprits = tuple(step.origin for step in steps if step.origin in numbers)
    earlier = _sent_earlier(record, own, left_out)
    before = [each for each in (*earlier, *sent) if each.request.number < min(numbers, default=0)]
    return FailingPart(
        name=result.name,
        model=model,
        scenario=scenario,
        sent=tuple(sent),
        earlier=tuple(_steps(earlier, evidence, set())),
        control=_control(before, evidence),
        culprits=culprits or (steps[-1].origin,),
        symptoms=symptoms,
        evidence=evidence,
    )


class _Failure(NamedTuple):
    round: Round
    sent: list[Exchange]
    wrong: list[Exchange]
    symptoms: Symptoms | None


def _in_its_own_round(
    record: Record, result: Result, blamed: list[Exchange], timeline: Timeline
) -> _Failure | None:
    own = record.round_of(blamed[0].request) if blamed else _round_that_ran(record, result)
    if own is None:
        return None
    sent, seen = _sent_in(record, own), symptoms_in(_evidence_of(own, timeline))
    if blamed and blamed[0].request.number in record.in_flight:
        return _Failure(own, sent, blamed[:1], Symptoms())
    by_number = {each.request.number: each for each in sent}
    for number in (*result.requests, *seen):
        if number in seen:
            return _Failure(own, sent, [by_number[number]], seen[number])
    return _Failure(own, sent, [each for each in blamed if each.request.number in by_number], None)


def _in_the_round_before(record: Record, blamed: list[Exchange], timeline: Timeline) -> _Failure | None:
    """A fault that no row of a model was blamed for: it showed between two rows, or after the last."""
    if not blamed:
        return None
    first = blamed[0]
    events = [event for event in timeline.faults if event.place.number == first.request.number]
    request = (events[0].place.request if events else None) or first.request
    is_of_a_model = bool(events and record.round_of(request).check.model)
    if not (is_of_a_model or first.label in (SETTLE, _PULSE)):
        return None  # It came with a load or a site check, which only their own rows can repeat.
    so_far = (each.request for each in reversed(record.exchanges) if each.request.number <= request.number)
    own = next((one for one in map(record.round_of, so_far) if one.check.model), None)
    if own is None:
        return None
    sent = [each for each in _sent_in(record, own) if each.request.number <= request.number]
    if first.request.label == _PULSE and not events:
        return _Failure(own, [*sent, first], [first], Symptoms())
    kinds = Symptoms(frozenset(event.fault.kind for event in events))
    if events and events[0].place.when == "during":
        return _Failure(own, sent, sent[-1:], kinds)
    # It came late, so the scenario waits as long as the run did at its end.
    waits = (each for each in reversed(record.exchanges) if each.label == SETTLE)
    watch = next(waits, None)
    if watch is None:
        return _Failure(own, sent, sent[-1:], kinds)
    return _Failure(own, [*sent, watch], [watch], kinds)


def _all_in(record: Record) -> Iterator[Exchange]:
    yield from record.exchanges
    yield from (Exchange(request=request, ending="interrupted") for request in record.in_flight.values())


def _sent_in(record: Record, one: Round) -> list[Exchange]:
    lost = (request for request in record.in_flight.values() if record.round_of(request) is one)
    sent = [*one.exchanges, *(Exchange(request=request, ending="interrupted") for request in lost)]
    return sorted(sent, key=lambda each: each.request.number)


def _round_that_ran(record: Record, result: Result) -> Round | None:
    """For a verdict that blames no request."""
    rounds = (
        each for check in record.checks if check.name == result.name for each in record.rounds_of(check)
    )
    return next((each for each in rounds if each.exchanges), None)


def _evidence_of(one: Round, timeline: Timeline) -> Evidence:
    leg = one.leg
    evidence = Evidence(
        exchanges=list(one.exchanges),
        notes=one.notes,
        model=leg.model(one.check.key.model) or one.check.model,
        models=leg.models,
        server=leg.server,
        options=leg.options,
        whole_run=timeline,
    )
    return replace(evidence, machine=leg.machine) if leg.machine else evidence


def _up_to(sent: list[Exchange], wrong: Sequence[Exchange]) -> list[Exchange]:
    """What was sent by the time that the last wrong reply ended."""
    if not wrong:
        return sent
    last, end_s = max(each.request.number for each in wrong), max(map(_ended_s, wrong))
    return [each for each in sent if each.request.number <= last or each.request.sent_at_s < end_s]


def _ended_s(exchange: Exchange) -> float:
    return exchange.request.sent_at_s + exchange.duration_s - _CLOCK_GRAIN_S


def _held_to_clean_refusals(exchange: Exchange, wrong: Collection[int]) -> Exchange:
    """Next time the error may strike a neighbour, so this holds for all but those whose error the row let pass."""
    request = exchange.request
    was_let_pass = is_breakdown(exchange) and request.number not in wrong
    if request.kind != "chat" or not request.may_refuse or was_let_pass:
        return exchange
    return replace(exchange, request=replace(request, only_cleanly=True))


def _was_left(exchange: Exchange) -> bool:
    return exchange.ending == "abandoned"


def _with_its_judge(scenario: Scenario, record: Record, own: Round, wrong: Sequence[Exchange]) -> Scenario:
    """The shared checks saw nothing, so the scenario must bring along what can see the fault."""
    missed = [each for each in wrong if misses(each)]
    is_a_scenario = NOTE in own.notes and not own.notes[NOTE]["row"]
    # A small model misses much. A miss is the board's only if the same request was answered rightly at another time.
    proven = [each for each in missed if is_a_scenario or _was_answered_rightly(record, each.request)]
    expected = {each.request.number: each.request.expected for each in proven or missed}
    steps = tuple(replace(step, expect=expected.get(step.origin)) for step in scenario.requests)
    scenario = replace(scenario, requests=steps)
    return scenario if proven else _with_row(scenario, record, own)


def _was_answered_rightly(record: Record, request: Request) -> bool:
    return any(
        (each.request.body, each.request.files) == (request.body, request.files) and holds(each)
        for each in record.exchanges
    )


def _with_row(scenario: Scenario, record: Record, own: Round) -> Scenario:
    if sent := own.notes.get(NOTE):
        return replace(scenario, row=sent["row"], seed=sent["seed"])
    number = own.exchanges[0].request.round if own.exchanges else 0
    return replace(scenario, row=own.check.row, seed=f"{record.options.seed} {own.check.key.name} {number}")


def _sent_earlier(record: Record, own: Round, left_out: Collection[str]) -> list[Exchange]:
    sent = []
    for exchange in own.leg.exchanges:
        one = record.round_of(exchange.request)
        if one is own:
            break
        if one.check.key.model == own.check.key.model and one.check.name not in left_out:
            sent.append(exchange)
    return sorted(sent, key=lambda each: each.request.number)


def _control(before: Sequence[Exchange], evidence: Evidence) -> Step | None:
    """The first that was answered rightly, or else the first that was answered at all."""
    asked = [
        each for each in before if each.request.asks_for_work and not each.request.may_refuse and each.ok
    ]
    for exchange in sorted(asked, key=lambda each: not holds(each)):
        if not replace(evidence, exchanges=[exchange]).problem(exchange):
            expect = exchange.request.expected if holds(exchange) else None
            return replace(_step(exchange, evidence), expect=expect)
    return None


def _steps(sent: Sequence[Exchange], evidence: Evidence, wrong: set[int]) -> Iterator[Step]:
    previous, busy_until_s, waited_s = None, 0.0, 0.0
    for exchange in sent:
        request = exchange.request
        overlaps = previous is not None and request.sent_at_s < busy_until_s
        if request.kind == "wait":
            waited_s += request.timeout_s
            continue
        if workloads.is_detour(exchange):
            continue
        if request.method == "GET" and not (overlaps or request.number in wrong):
            continue  # It only looked.
        step = replace(_step(exchange, evidence), pause_s=waited_s)
        if says_too_long(exchange) and request.number not in wrong:
            # A run excuses a prompt that is longer than the context.
            step = replace(step, may_refuse=True)
        if previous and overlaps:
            step = _beside(step, request, previous)
        yield step
        previous, busy_until_s, waited_s = exchange, max(busy_until_s, _ended_s(exchange)), 0.0


def _beside(step: Step, request: Request, previous: Exchange) -> Step:
    """Where it can, an overlap is tied to an event. A time would not hold on a board that is slower or faster."""
    lead_s = request.sent_at_s - previous.request.sent_at_s
    first_s = previous.first_token_s if previous.request.kind == "chat" else None
    if first_s is not None and first_s <= lead_s < previous.duration_s:
        return replace(step, overlap="first-chunk", pause_s=0.0)
    return replace(step, overlap=True, pause_s=round(lead_s, 2) if lead_s >= 0.05 else 0.0)


def _step(exchange: Exchange, evidence: Evidence) -> Step:
    request, model, server = exchange.request, evidence.model, evidence.server
    assert model and server
    address = urlsplit(request.url)
    path = request.url.removeprefix(f"{server.origin}{server.prefix}/")
    if path == request.url:
        path = address.path + (f"?{address.query}" if address.query else "")
    named = [request.fields[key] for key in MODEL_KEYS if key in request.fields]
    is_call = request.kind == "call"
    may_refuse = request.may_refuse or (is_call and not request.checked)
    return Step(
        body=None if request.method == "GET" else request.fields or request.body,
        path=path,
        hang_up_after=exchange.body.count(b'"choices"') if _was_left(exchange) else None,
        headers=dict(request.headers),
        files=dict(request.files),
        may_refuse="cleanly" if request.only_cleanly else may_refuse,
        may_be_empty=request.may_be_empty,
        patience=min(max(round(request.timeout_s / evidence.options.timeout_s, 1), 1.0), 1000.0),
        keep_model=any(name not in (model.id, model.own_name) for name in named),
        # Of a model's requests, only a load and an unload go without a look at the backend.
        restarts_backend=is_call and "model_name" in request.fields and exchange.before == Sample(),
        label=f"{request.row} {exchange.step}",
        origin=request.number,
    )
