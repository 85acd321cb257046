"""An axis with round ticks. Places are percentages, so a chart stretches to any screen and its text does not."""

from dataclasses import dataclass
from math import ceil, floor, log10

_PLOT_STEPS = 6


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    unit: str = ""
    most_steps: int = 10

    @staticmethod
    def from_zero(highest: float, unit: str = "") -> "Axis":
        step = _round_step(highest / (_PLOT_STEPS - 1)) if highest > 0 else 1
        return Axis(0, step * (floor(max(highest, 0) / step) + 1), unit, _PLOT_STEPS)

    def percent(self, value: float) -> float:
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1) * 100, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        span = self.high - self.low
        scale, unit = (60, "min") if self.unit == "s" and span > 600 else (1, self.unit)
        step = _round_step(span / scale / self.most_steps)
        digits = max(0, -floor(log10(step)))
        counts = range(ceil(self.low / scale / step), floor(self.high / scale / step + 1e-9) + 1)
        return [(self.percent(n * step * scale), f"{n * step:,.{digits}f} {unit}".strip()) for n in counts]


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least * (1 - 1e-9))
