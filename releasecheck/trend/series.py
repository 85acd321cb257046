"""One measure of one model over a board's runs.

Runs differ in their profile, and a failed one stops early, so their medians are not of the same requests.
Each is therefore set against one of them, step by step, as `--baseline` does it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from releasecheck.evidence.baseline import Timing
from releasecheck.evidence.result import Speed
from releasecheck.policy.baseline_speed import speed_changes
from releasecheck.trend.runs import Run
from releasecheck.trend.shifts import Shift, shifts

_LEAST_LOST_WAIT_S = 0.05
"""A busy scheduler can add less than this to any first token."""


@dataclass(frozen=True)
class Measure:
    name: str
    """As a SpeedChange has it."""
    field: str
    """Of a Speed and of a Timing."""
    unit: str
    digits: int
    least_share: float
    is_a_wait: bool = False

    def of(self, found: Speed | Timing) -> float | None:
        value: float | None = getattr(found, self.field)
        return value

    def turned(self, value: float) -> float:
        """From its own unit to one in which more is faster, and back."""
        return 1 / value if self.is_a_wait else value

    def shown(self, value: float) -> str:
        return f"{value:.{self.digits}f}"


MEASURES = (
    Measure("decoding", "tokens_per_s", "tokens/s", 1, 0.05),
    Measure("first token", "first_token_s", "s", 2, 0.1, is_a_wait=True),
)


@dataclass(frozen=True, eq=False)
class Series:
    model: str
    measure: Measure
    values: dict[Run, float]
    """In the measure's unit, for the runs that could be timed."""

    @property
    def speeds(self) -> list[float]:
        return [self.measure.turned(value) for value in self.values.values()]

    def shifts(self) -> Iterator[Shift]:
        for shift in shifts(self.speeds, self.measure.least_share):
            if not self.measure.is_a_wait or abs(1 / shift.after - 1 / shift.before) >= _LEAST_LOST_WAIT_S:
                yield shift


def series_of(runs: Sequence[Run]) -> Iterator[Series]:
    for model in dict.fromkeys(timing.model for run in runs for timing in run.timings):
        standard = _most_like_the_others(runs, model)
        changes = {run: list(speed_changes(standard.timings, run.timings, model, None)) for run in runs}
        for measure in MEASURES:
            ratios = {
                run: measure.turned(change.ratio)
                for run in runs
                for change in changes[run]
                if change.measure == measure.name
            }
            if ratios:
                scale = median(_own_figure(run, model, measure) / ratio for run, ratio in ratios.items())
                yield Series(model, measure, {run: ratio * scale for run, ratio in ratios.items()})


def _most_like_the_others(runs: Sequence[Run], model: str) -> Run:
    steps = {run: {(each.row, each.label) for each in run.timings if each.model == model} for run in runs}
    uses = Counter(step for own in steps.values() for step in own)
    return max(runs, key=lambda run: (sum(uses[step] - 1 for step in steps[run]), len(steps[run])))


def _own_figure(run: Run, model: str, measure: Measure) -> float:
    """What the run's `speed:` line says, if it says it. It gives the ratios their unit."""
    printed = [value for speed in run.speeds if speed.model == model and (value := measure.of(speed))]
    return median(
        printed or [value for each in run.timings if each.model == model and (value := measure.of(each))]
    )
