import pytest

from releasecheck.api import holds_expected, made
from releasecheck.checks.sentinel import AFTER, BEFORE, damage


@pytest.mark.parametrize(
    ("expected", "answer", "holds"),
    [
        ("tiger and lemon", "**Tiger** and “lemon”", True),
        ("3, 4, 5", "| 3 | 4 | 5 |", True),
        ("3, 4, 5", "345", False),
        ("it's", "It’s here.", True),
        ("a 😀", "a ", False),
        ("***", "a b", False),
    ],
)
def test_layout_does_not_change_what_an_answer_holds(expected, answer, holds):
    assert holds_expected(made.chat("step", answer, expected=expected)) is holds


@pytest.mark.parametrize(
    ("after", "finish", "damaged"),
    [
        ("Well, the capital of France is **", "length", False),
        ("The capital of France is", "stop", True),
        ("ta ma", "length", True),
    ],
)
def test_a_wordy_answer_that_the_cap_cut_is_no_damage(after, finish, damaged):
    steps = [
        made.chat(BEFORE, "Paris", expected="Paris"),
        made.chat(AFTER, after, expected="Paris", finish=finish),
    ]
    assert (damage(steps) is not None) is damaged
