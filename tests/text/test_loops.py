"""Which loops fail a reply, and which a healthy model can write."""

import pytest

from releasecheck.text.garbage import find_garbage

STORY = "Write a long story called The Night Ferry. Begin with Chapter 1."


def numbered(pattern, times):
    return "".join(pattern.format(n, n + 1, 7 * n, n * n % 97) for n in range(1, times + 1))


def fatal(text, sent=STORY):
    return [found.kind for found in find_garbage(text, sent=sent, cut=True) if found.fatal]


@pytest.mark.parametrize(
    "text",
    [
        "They went " + "step by " * 1749,
        "The sea was " + "northern, " * 30,
        "Era " + "muy muy bueno y " * 25,
        "Это " + "очень, " * 40,
        "The hull was made of oak. " * 200,
        "```python\n" + "pass; " * 400,
        "It began. " + numbered("Step {2} done. ", 40),
        numbered("In {0} he won the prize again. ", 30),
        "Compare them.\n" + numbered("Part {0} and {1}:\n", 8),
    ],
    ids=lambda text: text[:24],
)
def test_a_loop_that_no_healthy_model_writes_fails(text):
    assert fatal(text) == ["loop"]


@pytest.mark.parametrize(
    "text",
    [
        "The hull was made of oak. " * 70,
        numbered("{0}. The captain slept.\n", 60),
        numbered("Chapter {0}: The Night Ferry\n", 50),
        numbered("7 x {0} = {2}\n", 40),
        numbered("| Year {0} | {2} |\n", 60),
        numbered("Town {0}: {3} people\n", 30),
        numbered("Day {0}:\n- Rest\n", 7),
        "```\n" + numbered("case {0}: return {2};\n", 60),
        "[" + "0, 1, " * 60,
    ],
    ids=lambda text: text[:24],
)
def test_a_small_model_s_loop_and_a_series_do_not_fail(text):
    assert fatal(text) == []


def test_what_was_asked_for_does_not_fail():
    assert fatal("sorry, " * 50, sent="Write sorry 50 times.") == []
    assert fatal("sorry " * 50, sent="Write sorry 50 times.") == []
    assert fatal("again, " * 50, sent="Write sorry 50 times.") == ["loop"]
    assert fatal("- Lion\n" * 170, sent="List 100 animals.") == []
    assert fatal(numbered("Number {0}. ", 200), sent="Count from 1 to 400.") == []


def test_a_harmless_loop_hides_no_later_one():
    assert fatal("I like it. " * 5 + "So it went " + "on and " * 60) == ["loop"]
