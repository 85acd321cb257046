"""All that a verdict gets to see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.judge.findings import Findings, examine
from releasecheck.judge.gaps import known_gap
from releasecheck.judge.verdict import NoVerdict, skipped, unknown
from releasecheck.kernel import Rules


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
    rules: Rules = field(default_factory=Rules)

    @cached_property
    def findings(self) -> Findings:
        return examine(self.exchanges, self.model, self.rules)

    def find(self, label: str) -> Exchange | None:
        return next((exchange for exchange in self.exchanges if exchange.label == label), None)

    def step(self, label: str) -> Exchange:
        """The exchange with this label. If there is none, the row is UNKNOWN."""
        if exchange := self.find(label):
            return exchange
        raise NoVerdict(unknown(f"the step {label!r} is missing from the evidence"))

    def steps(self, prefix: str) -> Iterator[Exchange]:
        return (exchange for exchange in self.exchanges if exchange.label.startswith(prefix))

    def answer(self, step: str | Exchange) -> str:
        """A step's answer, less any thinking. If the model only thought, the row is a SKIP."""
        exchange = self.step(step) if isinstance(step, str) else step
        if exchange.reply.only_thought:
            reason = (
                f"{exchange.label}: the model spent its tokens on thinking, so there is no answer to check"
            )
            raise NoVerdict(skipped(reason))
        return exchange.reply.answer

    def problem(self, exchange: Exchange) -> str | None:
        """What the shared checks hold against this exchange."""
        verdict = self.findings.problems.get(exchange.request.number)
        return verdict.message if verdict else None

    def lacks(self, feature: str) -> str | None:
        """The reason, if this backend is known to lack a feature."""
        return known_gap(feature, self.model, self.server)
