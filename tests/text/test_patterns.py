import re
import warnings

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from releasecheck.text import patterns

SPELLED = r"""
    a B i k s ß é . \w \W \s \S \d \D \b \. \[ \\ ] } { {e} {s<2} {} (?#[) \1 ^ $ \Z | (a|B) (?=a) (?<!\w)
    [a-c] [^a] [\w-] [^\W_] [\s\S] [\w\W] [a[:digit:]] []a] [^]\s] [\b] [a&b] [{]
"""
ATOMS = [*SPELLED.split(), " ", r"\N{MICRO SIGN}"]
REPEATS = ["", "", "", "*", "+", "?", "*?", "++", "{2}", "{,2}", "{1,}", "{,}", "{1, 2}"]
written = st.builds(
    lambda flags, parts: flags + "".join(map("".join, parts)),
    st.sampled_from(["", "", "(?i)", "(?s)", "(?x)", "(?a)"]),
    st.lists(st.tuples(st.sampled_from(ATOMS), st.sampled_from(REPEATS)), min_size=1, max_size=3),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    written, st.lists(st.text("aABbkse1_ \n:[]{}&.\\ßéÉµ²\u0301\xa0", max_size=5), min_size=5), st.booleans()
)
def test_a_pattern_means_what_it_does_to_re(pattern, texts, multiline):
    try:
        with warnings.catch_warnings(action="error"):
            compiled = re.compile(pattern, re.MULTILINE if multiline else 0)
    except (re.error, Warning):
        assume(False)
    for text in texts:
        assert patterns.search(pattern, text, multiline) is bool(compiled.search(text)), text


@pytest.mark.parametrize("pattern", [r"^(\w+ ?)+:$", r"(a|aa)+$", r"(\d+)*[xy]", r"(?:a{1000}){1000}"])
def test_a_catastrophic_pattern_shows_itself(pattern, little_time):
    assert patterns.is_catastrophic(pattern, [])
    assert repr(pattern) in patterns.gave_up(pattern)


@pytest.mark.parametrize(
    "pattern", [r".*\w+.*\d+.*:$", r"(\w+ )+fail", r"linked in: (\w+ ?)+", r"[0-9a-f]{64} [0-9a-f]{64} \d{9}"]
)
def test_a_sound_pattern_does_not(pattern):
    assert not patterns.is_catastrophic(pattern, [])


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999}", "a{4000000000}", "(" * 5000 + ")" * 5000])
def test_a_pattern_that_no_config_checked_is_unknown(pattern):
    assert patterns.search(pattern, "a") is None


def test_searches_that_each_keep_to_the_limit_share_a_total(little_time):
    found = [patterns.search("^(a|aa)+$", "a" * 21 + f"!{number}") for number in range(300)]
    assert found[0] is False
    assert found.count(None) > 200
    assert patterns.search("an ordinary pattern", "still works with an ordinary pattern")
