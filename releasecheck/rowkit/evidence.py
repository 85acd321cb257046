"""All that a verdict gets to see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

from releasecheck import workloads
from releasecheck.backends import Stack, known_gap, stack_of
from releasecheck.checks.cause import Cause, step_words, symptom_of
from releasecheck.checks.findings import Findings, examine
from releasecheck.checks.replies import response_problem
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.kept_replies import KeptReplies, keep_replies
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Exchanges
from releasecheck.evidence.thinking import LEARNING
from releasecheck.evidence.verdict import NoVerdict, Verdict, skipped, unknown
from releasecheck.kernel.timeline import Timeline


@dataclass(frozen=True, kw_only=True)
class Evidence:
    exchanges: Sequence[Exchange] = ()
    """Read from the journal on demand: iterate, and keep no list of a long run."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    model: Model | None = None
    """The model under test; None in a machine row."""
    models: tuple[Model, ...] = ()
    """Every model chosen for the run."""
    server: Server | None = None
    machine: Machine = field(default_factory=Machine)
    options: Options = field(default_factory=Options)
    whole_run: Timeline | None = None
    """The timeline of the run that this is a part of. Made-up evidence stands alone, and has none."""

    @cached_property
    def timeline(self) -> Timeline:
        return self.whole_run or Timeline.of_exchanges(self.exchanges, self.machine, self.options)

    @cached_property
    def findings(self) -> Findings:
        return examine(self.exchanges, self.model, self.timeline, self.server)

    @property
    def hardware_skip(self) -> str | None:
        """Why no NPU is tested in this run, if none is."""
        return hardware_skip(self.machine, self.options)

    @property
    def stack(self) -> Stack:
        """For the built-in rows, and no part of the stable interface."""
        return stack_of(self.server, self.model)

    @cached_property
    def kept_replies(self) -> KeptReplies:
        """For the built-in rows: the replies in the form in which a baseline holds them."""
        assert self.model
        return keep_replies(self.model, self.exchanges)

    def of_the_rows_steps(self) -> Self:
        """For the engine: without the requests that learnt how the model thinks, which no probe knows of."""
        chats = (each for each in enumerate(self.exchanges) if each[1].request.kind == "chat")
        # There are two at most, and at most one comes before them.
        learning = [index for index, exchange in islice(chats, 3) if exchange.label.startswith(LEARNING)]
        if not learning:
            return self
        steps = Exchanges(self.exchanges.__getitem__)
        steps.places.extend(index for index in range(len(self.exchanges)) if index not in learning)
        without = replace(self, exchanges=steps)
        vars(without)["findings"] = self.findings
        return without

    def find(self, label: str) -> Exchange | None:
        return next((exchange for exchange in self.steps(label) if exchange.label == label), None)

    def step(self, label: str) -> Exchange:
        """The exchange with this label. If there is none, the row is UNKNOWN."""
        if exchange := self.find(label):
            return exchange
        raise NoVerdict(unknown(f"the step {label!r} is missing from the evidence"))

    def steps(self, prefix: str) -> Iterator[Exchange]:
        named = (exchange for exchange in self.exchanges if exchange.label.startswith(prefix))
        return (exchange for exchange in named if not workloads.is_detour(exchange))

    def answer(self, step: str | Exchange) -> str:
        """A step's answer, less any thinking. If the model only thought, the row is a SKIP."""
        exchange = self.step(step) if isinstance(step, str) else step
        if exchange.reply.only_thought:
            reason = (
                f"{exchange.step}: the model spent its tokens on thinking, so there is no answer to check"
            )
            raise NoVerdict(skipped(reason))
        return exchange.reply.answer

    def problem(self, exchange: Exchange) -> str | None:
        """What the shared checks hold against this exchange."""
        verdict = self.findings.problems.get(exchange.request.number)
        return verdict.message if verdict else None

    def cause(self, exchange: Exchange, step: str = "", then: str = "") -> str | None:
        """For the built-in rows: what the shared checks hold against this exchange, or else the error that it got,
        as a failure's first line.

        `step` is what to call it after "on", and `then` a short sentence to end with.
        """
        cause = self.findings.causes.get(exchange.request.number)
        if cause is None and (problem := response_problem(exchange)):
            cause = Cause(symptom=symptom_of(exchange, problem))
        return cause.sentence(step or step_words(exchange, self.exchanges), then) if cause else None

    def lay_on(self, defect: str, failure: Verdict) -> Verdict:
        """For the built-in rows: marks a failure as this defect, if the backend is known to have it."""
        known = self.stack.backend.defects(self.model) if self.model else {}
        return replace(failure, defect=known.get(defect))

    def lacks(self, feature: str) -> str | None:
        """The reason, if this backend is known to lack a feature."""
        return known_gap(feature, self.model, self.server)
