"""Telling a change of speed from noise."""

from math import exp
from random import Random

import pytest

from releasecheck.trend.shifts import shifts


def found(values):
    return [(shift.kind, shift.since, shift.until) for shift in shifts(values, 0.05)]


def noisy(levels, noise, times):
    random = Random(1)
    return [[17 * level * exp(random.gauss(0, noise)) for level in levels] for _ in range(times)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([17], []),
        ([17, 16], []),
        ([17, 11], [("step", 0, 1)]),
        ([17, 18] * 5, []),
        ([17] * 5 + [16.5] * 5, []),
        ([17] * 3 + [15.3] * 3, [("step", 2, 3)]),
        ([17] * 9 + [15.6], [("step", 8, 9)]),
        ([17] * 4 + [12] * 4 + [17] * 4, [("step", 3, 4), ("step", 7, 8)]),
        ([17, 17, 17, 9, 17, 17], [("once", 2, 3)]),
        ([17, 17, 17, 15.5, 17, 17], []),
        ([17 * 0.92**night for night in range(10)], [("slide", 0, 9)]),
        ([17 * 0.97**night for night in range(10)], [("slide", 0, 9)]),
        ([17] * 4 + [17 * 0.92**night for night in range(6)] + [11.2] * 4, [("slide", 4, 9)]),
        ([17 * 0.96 ** (night // 10) for night in range(40)], [("slide", 9, 30)]),
    ],
)
def test_it_names_where_the_speed_moved(values, expected):
    assert found(values) == expected


@pytest.mark.parametrize(("runs", "noise", "most"), [(5, 0.02, 0), (10, 0.03, 2), (30, 0.05, 4)])
def test_noise_is_seldom_remarked(runs, noise, most):
    assert sum(bool(found(values)) for values in noisy([1] * runs, noise, 200)) <= most


@pytest.mark.parametrize(("loss", "noise"), [(0.08, 0.05), (0.03, 0.02)])
def test_ten_nights_of_loss_are_remarked_through_noise(loss, noise):
    for values in noisy([(1 - loss) ** night for night in range(10)], noise, 200):
        assert any(shift.after < shift.before for shift in shifts(values, 0.05))


def test_a_step_is_laid_on_its_own_run_through_noise():
    assert all(found(values) == [("step", 4, 5)] for values in noisy([1] * 5 + [0.8] * 5, 0.02, 100))
