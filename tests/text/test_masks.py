import pytest

from releasecheck.text import VocabMasks
from releasecheck.text.loops import Tokens
from releasecheck_rows.thoughts import Split, closed_mid_word, split_thought

STEPS = "All is well. Step 7 done. Step 14 done. Step 21 done. Step 105 done."


@pytest.mark.parametrize(
    ("reader", "inside", "outside"),
    [
        ("is_numeric", ["7", " 14", "007"], ["", " ", "  7", "7 ", "7\n", "\t7", "7a", "-7", "٣", "²"]),
        (
            "is_boundary",
            [".", "a!", '?")', ". ", "\n", "a\n", ".”", ".\n "],
            ["", " ", ")", ".a", "\n ", "3.1"],
        ),
        ("is_mid_word", ["a", " the", "7", "歯", "é"], ["", "a ", "a.", "_", "\ufffd"]),
    ],
)
def test_each_mask_holds_its_own_tokens(reader, inside, outside):
    holds = getattr(VocabMasks.from_tokens(iter(inside + outside)), reader)
    assert [text for index, text in enumerate(inside + outside) if holds(index)] == inside


def test_an_absent_mask_and_a_strange_id_are_false():
    masks = VocabMasks(numeric=[True, True])
    assert [masks.is_numeric(index) for index in (-1, 0, 1, 2)] == [False, True, True, False]
    assert not masks.is_boundary(0)
    assert not masks.is_mid_word(0)


def test_the_repr_shows_populations():
    masks = VocabMasks(numeric=[True, False, True], mid_word=[])
    assert repr(masks) == "VocabMasks(numeric=2/3, boundary=none, mid_word=0/0)"


@pytest.mark.parametrize("tokens", [Tokens(STEPS), Tokens(STEPS, list(STEPS))], ids=["words", "letters"])
def test_a_loop_is_seen_through_its_numbers(tokens):
    loop = tokens.find_loop()
    assert loop.repeats == 4
    assert "Step 7 done" in loop.unit
    assert tokens.find_loop(counting=True) is None


def test_a_count_is_no_loop_until_it_repeats():
    count = ", ".join(map(str, range(1, 1200)))
    assert Tokens(count, list(count)).find_loop() is None
    assert Tokens("1, 2, 3, " + "4, 5, " * 4).find_loop(counting=True).repeats == 4


def test_a_loop_that_recovers_is_found():
    assert Tokens("So: " + "the cat and the dog and " * 3 + "a bird flew off.").find_loop().repeats == 3


def test_rollback_gives_the_last_whole_sentence():
    loop = "And so" + " on and so" * 5
    assert (
        Tokens(f'Hi. He said "it is Paris."\n\n{loop}').find_loop().sentence_before == 'He said "it is Paris.'
    )
    assert Tokens(loop).find_loop().sentence_before is None


def test_a_thought_that_breaks_off():
    broken = Tokens("It is proba", ["It", " is", " proba"])
    assert closed_mid_word(broken, "4") == "proba"
    for whole in ("It is Paris.", "It is so\n", "It is 4", "It is Paris", ""):
        assert closed_mid_word(Tokens(whole), "Paris.") is None


@pytest.mark.parametrize(
    ("reasoning", "content", "split"),
    [
        ("Hm.", " 4", Split("field", "Hm.", "4", True)),
        ("Hm", "", Split("field", "Hm", "", False)),
        ("", "<think>Hm.</think>\n4", Split("inline", "Hm.", "4", True)),
        ("", "Hm.</think>4", Split("inline", "Hm.", "4", True)),
        ("", "\n<think>Hm", Split("inline", "Hm", "", False)),
        ("\n", "4", Split("none", "", "4", True)),
    ],
)
def test_where_a_thought_is_kept(reasoning, content, split):
    assert split_thought(reasoning, content) == split
