import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import releasecheck.text
from releasecheck.text import spells
from releasecheck_rows.differences import Difference, compare_texts


def obviously_spells(reference, text):
    pattern = "".join("[^\\x00-\\x7f]*" if char == "\ufffd" else re.escape(char) for char in text)
    return re.fullmatch(pattern, reference.decode(errors="replace")) is not None


def test_the_public_names():
    assert sorted(releasecheck.text.__all__) == ["VocabMasks", "spells"]


@pytest.mark.parametrize(
    ("reference", "text", "expected"),
    [
        ("**⌈m/2⌉**", "**\ufffd⌈m/2\ufffd⌉**", True),
        ("**⌈m/2⌉**", "**\ufffdm/2\ufffd\ufffd**", True),
        ("歯医者", "\ufffd", True),
        ("hello", "hel\ufffdlo", True),
        ("", "\ufffd", True),
        ("", "", True),
        ("hello", "h\ufffdllo", False),
        ("hello", "hello\ufffd!", False),
        ("é a é", "\ufffd", False),
        ("歯医者", "歯者", False),
        ("歯医", "医\ufffd歯", False),
        ("歯", "歯\ufffd歯", False),
        ("a\n", "a", False),
    ],
)
def test_examples(reference, text, expected):
    assert spells(reference.encode(), text) is expected


def test_only_a_run_stands_for_broken_bytes():
    assert spells(b"a\xe6\xad", "a\ufffd")
    assert not spells(b"a\xe6\xad", "a歯")
    assert not spells(b"a\xe6b", "a\ufffd")


@pytest.mark.parametrize(
    ("got", "cut", "kind"),
    [
        ("a 歯 b", False, "none"),
        ("a \ufffd歯 b", False, "beside"),
        ("a \ufffd b", False, "replaced"),
        ("a  b", False, "other"),
        ("a \ufffd", False, "other"),
        ("a \ufffd", True, "none"),
        ("", True, "other"),
    ],
)
def test_how_two_versions_differ(got, cut, kind):
    assert compare_texts("a 歯 b", got, cut=cut).kind == kind
    assert compare_texts(got, "a 歯 b", cut=cut).kind == kind


def test_a_difference_quotes_only_its_surroundings():
    wanted, got = "x" * 99 + "abc" + "y" * 99, "x" * 99 + "ac" + "y" * 99
    assert compare_texts(wanted, got) == Difference("other", "xxxxxxxabcyyyyyyyyyy", "xxxxxxxacyyyyyyyyyyy")


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(st.sampled_from([b"a", b"\n", "é".encode(), "歯".encode(), b"\xe6"]), max_size=8), st.data())
def test_it_agrees_with_a_regular_expression(parts, data):
    reference = b"".join(parts)
    # Each character is kept, hidden, flanked, dropped or changed, so that both outcomes are common.
    text = "".join(
        data.draw(st.sampled_from([char, char, char, "\ufffd", "\ufffd" + char, char + "\ufffd", "", "é"]))
        for char in reference.decode(errors="replace")
    )
    assert spells(reference, text) is obviously_spells(reference, text)


@pytest.mark.parametrize("unit", ["é" * 9, "ééééaéééé"])
def test_ten_thousand_runs_end_either_way(unit):
    reference = ((unit + "é") * 10_000).encode()
    text = (unit + "\ufffd") * 10_000
    assert spells(reference, text)
    assert not spells(reference, text + "歯")
    assert not spells(reference, text + "歯\ufffd")
