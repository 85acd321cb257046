"""A long message becomes a short first line and the lines below, with nothing lost."""

import pytest

from releasecheck.text.first_line import LONGEST, first_line

FILLER = "word " * 29 + "end"


def test_a_short_message_stays_one_line():
    assert first_line("a; b. C") == ("a; b. C", ())


def test_the_clauses_that_fit_come_first():
    assert first_line(f"the cause; a figure; {FILLER}; a hint") == ("the cause; a figure", (FILLER, "a hint"))


def test_a_sentence_ends_a_line_too():
    assert first_line(f"It failed on the second try. Then {FILLER}") == (
        "It failed on the second try.",
        (f"Then {FILLER}",),
    )


def test_a_sentence_may_open_with_a_quote():
    assert first_line(f"Two answers are wrong. 'Why?' {FILLER}")[0] == "Two answers are wrong."


@pytest.mark.parametrize("aside", ["'a; b'", '"it\'s; b"', "(a; b)"])
def test_no_break_falls_inside_a_quote_or_a_bracket(aside):
    assert first_line(f"the model's cause; it said {aside} {FILLER}") == (
        "the model's cause",
        (f"it said {aside} {FILLER}",),
    )


@pytest.mark.parametrize("message", [FILLER * 3, "x" * 5000, f"{FILLER * 2}; more", "a; " * 999 + "z"])
def test_nothing_is_lost(message):
    first, below = first_line(message)
    assert 0 < len(first) <= LONGEST and len(below) <= 30
    assert message in "; ".join((first, *below))
