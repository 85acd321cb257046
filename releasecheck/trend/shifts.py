"""Where a series of measurements really moved.

No run is set against its neighbour alone, which would miss a slow slide and mistake noise for a step. The series
is cut into level and sloping stretches, and each cut and each slope must explain more than its own noise could.
All of it is done on logarithms, where a share is the same distance at any speed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import exp, log, sqrt
from statistics import fmean, median
from typing import Literal, NamedTuple

# A few runs cannot show their own noise, so a usual board's is counted in as if this many runs had shown it.
_USUAL_NOISE, _USUAL_NOISE_WEIGHT, _LEAST_NOISE = 0.04, 2, 0.01
# Three quarters of the differences between two samples of a normal noise are within this many of its deviations.
_QUARTILE_IN_NOISES = 1.63
_LEAST_DIFFERENCES = 3
# No noise excuses half the speed, since the noise may itself be the fault.
_MOST_NOISE = 0.09
_STRAY_NOISES, _NOTABLE_STRAY_NOISES, _LEAST_NOTABLE_STRAY = 3, 7, 0.15
_SHORTEST_SLOPE = 4


@dataclass(frozen=True)
class Shift:
    kind: Literal["step", "slide", "once"]
    since: int
    """The index of the last value before it."""
    until: int
    """The index of the first value that shows all of it."""
    before: float
    after: float


class _Stretch(NamedTuple):
    first: int
    last: int
    start: float
    end: float

    @property
    def slope(self) -> float:
        return (self.end - self.start) / max(1, self.last - self.first)


def noise_of(values: Sequence[float]) -> float:
    """How far a value typically is from where it belongs, as a share. A slide and a few steps do not add to it."""
    differences = [log(later / earlier) for earlier, later in pairwise(values)]
    count = len(differences)
    if count < _LEAST_DIFFERENCES:
        return _USUAL_NOISE
    ends = (count + 1) // 4
    slope = fmean(sorted(differences)[ends : count - ends])
    distances = sorted(abs(each - slope) for each in differences)
    # The quartile is the steadier measure, and the median holds where a short series has several steps.
    seen = min(distances[(count - 1) * 3 // 4] / _QUARTILE_IN_NOISES, 2 * median(distances))
    variance = (count * seen**2 + _USUAL_NOISE_WEIGHT * _USUAL_NOISE**2) / (count + _USUAL_NOISE_WEIGHT)
    return max(sqrt(variance), seen, _LEAST_NOISE)


def shifts(values: Sequence[float], least: float) -> list[Shift]:
    """`values` are speeds. A move of less than the share `least` is told only once several add up to that."""
    logs, noise = [log(value) for value in values], min(noise_of(values), _MOST_NOISE)
    strays = {index: by for index in range(1, len(logs) - 1) if (by := _strays_by(logs, index, noise))}
    kept = [index for index in range(len(logs)) if index not in strays]
    moves = _moves(_stretches([logs[index] for index in kept], noise), least)
    found = [Shift(m.kind, kept[m.since], kept[m.until], exp(m.before), exp(m.after)) for m in moves]
    for index, by in strays.items():
        if logs[index] < logs[index - 1] and by >= max(_LEAST_NOTABLE_STRAY, _NOTABLE_STRAY_NOISES * noise):
            found.append(Shift("once", index - 1, index, values[index - 1], values[index]))
    return sorted(found, key=lambda shift: shift.since)


def _strays_by(logs: Sequence[float], index: int, noise: float) -> float:
    """How far a value lies outside both its neighbours, if that is more than noise; else 0."""
    low, high = sorted((logs[index - 1], logs[index + 1]))
    outside = max(low - logs[index], logs[index] - high)
    return outside if outside > _STRAY_NOISES * noise else 0


def _stretches(logs: Sequence[float], noise: float) -> list[_Stretch]:
    """The cheapest way to cut it up, where the cost is the squared error and a price for each cut and slope."""
    count = len(logs)
    price = (12 + 2 * log(max(count, 1))) * noise**2
    sums = [0.0, *accumulate(logs)]
    moments = [0.0, *accumulate(index * value for index, value in enumerate(logs))]
    best: list[tuple[float, _Stretch]] = [(0.0, _Stretch(0, 0, 0, 0))]
    for stop in range(1, count + 1):
        choices = []
        for first in range(stop):
            size, total = stop - first, sums[stop] - sums[first]
            # The sum of the squares is the same however it is cut, so it is left out.
            cost, rise = best[first][0] + price - total**2 / size, 0.0
            if size >= _SHORTEST_SLOPE:
                spread = size * (size**2 - 1) / 12
                slope = (moments[stop] - moments[first] - total * (first + stop - 1) / 2) / spread
                # A slope between two other stretches has already paid for two cuts.
                slope_price = price * (0.3 if first and stop < count else 0.8)
                if (gain := slope**2 * spread - slope_price) > 0:
                    cost, rise = cost - gain, slope * (size - 1)
            choices.append((cost, first, total / size, rise))
        cost, first, mean, rise = min(choices)
        best.append((cost, _Stretch(first, stop - 1, mean - rise / 2, mean + rise / 2)))
    found = []
    while count:
        found.append(best[count][1])
        count = found[-1].first
    return found[::-1]


def _moves(stretches: Sequence[_Stretch], least: float) -> Iterator[Shift]:
    """Small moves in one direction are gathered into one slide."""
    slide: Shift | None = None
    for move in _every_move(stretches, least):
        is_alike = slide and (move.after - move.before) * (slide.after - slide.before) > 0
        if slide and is_alike and move.kind == "slide":
            slide = replace(slide, until=move.until, after=move.after)
            continue
        if slide and abs(slide.after - slide.before) >= least:
            yield slide
        slide = move if move.kind == "slide" else None
        if move.kind == "step":
            yield move
    if slide and abs(slide.after - slide.before) >= least:
        yield slide


def _every_move(stretches: Sequence[_Stretch], least: float) -> Iterator[Shift]:
    for earlier, stretch in pairwise([None, *stretches]):
        assert stretch
        if earlier:
            jump, slopes = stretch.start - earlier.end, (earlier.slope, stretch.slope)
            if all(abs(jump - slope) >= least for slope in (0, *slopes)):
                yield Shift("step", earlier.last, stretch.first, earlier.end, stretch.start)
            elif abs(jump) > max(map(abs, slopes)) / 2:
                # A small step, or a slope that goes on across the cut at one of its ends.
                yield Shift("slide", earlier.last, stretch.first, earlier.end, stretch.start)
        if stretch.slope:
            yield Shift("slide", stretch.first, stretch.last, stretch.start, stretch.end)
