"""What a row, and a planned run, will cost the board. The figures are measured ones, from cost_table.py."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median

from releasecheck.checks.replies import response_problem
from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check
from releasecheck.judge.cost_table import COSTS
from releasecheck.judge.rounds import not_applicable, rounds_wanted
from releasecheck.rowkit.row import Row

USUAL_TOKENS_PER_S = 17.0
_PROMPT_TOKENS_PER_S = 400.0
_EACH_REQUEST_S, _SETTLE_S = 0.1, 6.0
# The length of these two is an option.
_SOAK_ROW, _IDLE_ROW = "chat-wear", "chat-idle"


@dataclass(frozen=True)
class Cost:
    requests: int = 0
    generated_tokens: int = 0
    prompt_tokens: int = 0
    seconds: float = 0.0

    def times(self, factor: float) -> "Cost":
        return Cost(
            round(self.requests * factor),
            round(self.generated_tokens * factor),
            round(self.prompt_tokens * factor),
            self.seconds * factor,
        )


@dataclass(frozen=True)
class Planned:
    check: Check
    cost: Cost | None
    """None for a row that was never measured, such as a site's own."""
    left_out: str | None = None
    """Why it would send nothing."""


@dataclass(frozen=True)
class Forecast:
    started: RunStarted
    server: str
    problem: str | None
    """Why the server's models are not known."""
    rows: tuple[Planned, ...]
    tokens_per_s: Mapping[str, float]
    """By model, where a baseline tells."""

    @property
    def total(self) -> Cost:
        costs = [each.cost for each in self.rows if each.cost]
        return Cost(
            sum(cost.requests for cost in costs),
            sum(cost.generated_tokens for cost in costs),
            sum(cost.prompt_tokens for cost in costs),
            sum(cost.seconds for cost in costs),
        )


def cost_of(
    row: Row, options: Options, backend: str = "", tokens_per_s: float = USUAL_TOKENS_PER_S
) -> Cost | None:
    """Of one round, on one model that does not think."""
    if row.probe is None and row.name not in COSTS:
        return Cost()
    measured = COSTS.get(row.name, {})
    # The table has a further entry only where the profile or the backend makes a difference.
    for case in (f"{options.profile} {backend}", options.profile, backend, ""):
        if case in measured:
            break
    else:
        return None
    requests, generated, prompted = measured[case]
    seconds = generated / tokens_per_s + prompted / _PROMPT_TOKENS_PER_S + requests * _EACH_REQUEST_S
    cost = Cost(requests, generated, prompted, seconds)
    if row.name == _SOAK_ROW:
        by_time, by_count = options.soak_s / cost.seconds, options.soak_requests / Options.soak_requests
        return cost.times(by_time or by_count)
    if row.name == _IDLE_ROW:
        return replace(cost, seconds=cost.seconds + options.idle_s)
    if row.phase == "settle":
        return Cost(seconds=_SETTLE_S if options.settle_s is None else options.settle_s)
    return cost


def forecast(record: Record, rows: Mapping[str, Row]) -> Forecast:
    """`record` is of a run that has found its server and made its plan."""
    server, speeds = record.server, _speeds_in_baseline(record.options)
    assert server
    problem = None
    if not server.usable:
        problems = filter(None, map(response_problem, record.exchanges))
        problem = next(problems, "it gives no list of models")
    return Forecast(
        started=record.started,
        server=" ".join(filter(None, (server.kind, server.version, "at", server.origin))),
        problem=problem and f"{server.origin}: {problem}",
        rows=tuple(_planned(record, rows, speeds)),
        tokens_per_s={model.id: speeds[model.id] for model in record.models if model.id in speeds},
    )


def _planned(record: Record, rows: Mapping[str, Row], speeds: Mapping[str, float]) -> Iterable[Planned]:
    for check in record.checks:
        row, model = rows[check.row], check.model
        if reason := not_applicable(check, row, record.machine, record.options):
            yield Planned(check, Cost(), f"skipped: {reason}")
        elif row.per_model and model is None:
            yield Planned(check, Cost(), "there is no model for it")
        elif model and not (model.listed and model.downloaded):
            yield Planned(check, Cost(), f"{model.id} is not downloaded")
        elif model:
            cost = cost_of(row, record.options, model.backend, speeds.get(model.id, USUAL_TOKENS_PER_S))
            yield Planned(check, cost and cost.times(rounds_wanted(record, row)))
        else:
            yield Planned(check, cost_of(row, record.options))


def _speeds_in_baseline(options: Options) -> dict[str, float]:
    rates: dict[str, list[float]] = {}
    for timing in options.baseline.timings if options.baseline else ():
        if timing.tokens_per_s:
            rates.setdefault(timing.model, []).append(timing.tokens_per_s)
    return {model: median(each) for model, each in rates.items()}
