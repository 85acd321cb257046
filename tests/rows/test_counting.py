import pytest

from releasecheck_rows.counting import follow_count


def count(first, last, separator=", "):
    return separator.join(map(str, range(first, last + 1)))


@pytest.mark.parametrize("separator", [", ", ",", " ", "\n", ".\n", ",\n", "\n- "])
def test_a_count_may_be_cut_anywhere(separator):
    text = "Here is 1 to 400:\n\n" + count(1, 120, separator)
    for end in range(len(text) - 150, len(text)):
        found = follow_count(text[:end])
        assert (found.broken, found.slip) == (False, None), text[:end]
        assert found.numbers > 60


@pytest.mark.parametrize(
    "ending",
    [
        "",
        ".",
        ", ..., 399, 400.",
        ", and so on.",
        "... and on it goes, all the way to 400!",
        "\n\nLet me know if you would like me to continue.",
        " (I will stop here)",
    ],
)
def test_a_model_may_give_up(ending):
    found = follow_count(count(1, 50) + ending)
    assert (found.numbers, found.last, found.broken) == (50, 50, False)


@pytest.mark.parametrize(
    "decay",
    [
        " A TA, PT A PTma.",
        ". A TA, PT A PTma orb.",
        ", of the and blue",
        ", 70, 70, 70, 70",
        ", " + count(1, 20),
        ", 68, 69, 70, 68, 69, 70",
        ", 12, 907, 33, 5",
        "\n12\n907\n33",
    ],
)
def test_decay_is_placed_after_the_last_right_number(decay):
    found = follow_count(count(1, 70) + decay)
    assert (found.last, found.end, found.broken) == (70, len(count(1, 70)), True)


@pytest.mark.parametrize("middle", [", ", ", 30, ", ", 13, "])
def test_one_slip_is_forgiven_and_a_second_is_not(middle):
    text = count(1, 30) + middle + count(32, 60)
    found = follow_count(text)
    assert (found.last, found.slip, found.broken) == (60, len(count(1, 30)) + 2, False)
    assert follow_count(text + ", " + count(70, 80)).broken


def test_a_model_that_cannot_count_proves_nothing():
    for text in ("", "1, 2, 3, ..., 400", "one, two, three", "9" * 5000):
        assert follow_count(text).numbers == 0


def in_tens(row):
    return "".join(
        row.format(n=n + 1, a=10 * n + 1, b=10 * n + 10, ten=count(10 * n + 1, 10 * n + 10))
        for n in range(12)
    )


LAYOUTS = {
    "rows": in_tens("{ten},\n"),
    "bold": count(1, 120, "**, **"),
    "headings": in_tens("### {a} to {b}\n{ten}\n\n"),
    "bold ranges": in_tens("**{a}–{b}:** {ten}\n"),
    "bare ranges": in_tens("{a}-{b}:\n{ten}\n\n"),
    "named rows": in_tens("Row {n}: {ten}\n"),
    "numbered rows": in_tens("{n}. {ten}\n"),
    "worded headings": in_tens("**Numbers {a} through {b}**\n\n{ten}.\n\n---\n\n"),
    "table": in_tens("| {ten} |\n").replace(",", " |").replace("10 |\n", "10 |\n" + "|---" * 10 + "|\n", 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_count_is_followed_through_any_layout_and_cut(layout):
    text = LAYOUTS[layout]
    assert follow_count(text).last == 120
    for end in range(40, 260):
        found = follow_count(text[:end])
        assert (found.broken, found.slip) == (False, None), text[:end]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("decay", [" A TA, PT A PTma.", ", 12, 907, 33, 5", ", 31, 32, 33, 34, 35, 36"])
def test_no_layout_hides_decay(layout, decay):
    found = follow_count(LAYOUTS[layout].partition("75")[0] + "75" + decay)
    assert (found.last, found.broken) == (75, True)
