"""Word salad, against text that only lacks one mark of a sentence. All of it was written for these tests."""

from random import Random

import pytest

from releasecheck.sim import model
from releasecheck.text.garbage import find_garbage

STORY = " ".join(model.answer([{"role": "user", "content": "A story."}]).split(" ")[:330])
NOUNS = "table river quickly window purple engine seven cloud justice carpet monkey "
NOUNS += "silver bottle garden yellow pencil market doctor sudden forest paper music ladder winter"


def sentences(words):
    return " ".join(" ".join(words[at : at + 9]).capitalize() + "." for at in range(0, len(words), 9))


SALADS = {
    "fragments": lambda random: model.word_salad(random.random(), 75),
    "real words": lambda random: " ".join(random.choices(NOUNS.split(), k=90)),
    "real words as sentences": lambda random: sentences(random.choices(NOUNS.split(), k=90)),
    "a vocabulary": lambda random: " ".join(random.choices((NOUNS + " " + NOUNS.title()).split(), k=60)),
    "its own words": lambda random: " ".join(random.sample(STORY.replace(".", "").lower().split(), 95)),
}

HEALTHY = {
    "a list": ", ".join(NOUNS.split() * 2),
    "lines": "\n".join(" ".join(Random(n).sample(NOUNS.split(), 3)) for n in range(40)),
    "bullets": "\n".join("- " + " ".join(Random(n).sample(NOUNS.split(), 8)) for n in range(20)),
    "a table": "\n".join("| " + " | ".join(Random(n).sample(NOUNS.split(), 8)) for n in range(20)),
    "code": f"```\n{NOUNS} {NOUNS.title()}\n```",
    "names": NOUNS.title() + " " + NOUNS.upper(),
    "Finnish": "Vanha kapteeni seisoi yksin kannella katsellen pimeää merta. Nuori koneenhoitaja korjasi "
    "moottoria koko yön, vaikka myrsky heitteli laivaa rajusti. Aamulla matkustajat näkivät vihdoin sataman "
    "valot kaukana edessään. Pieni koira juoksi ensimmäisenä laiturille haukkuen iloisesti. Kukaan heistä "
    "tuskin unohtaisi tätä pitkää matkaa koskaan.",
    "Latin": "Nauta senex solus stabat mare obscurum spectans. Puella machinam tota nocte reficiebat, quamquam "
    "tempestas navem vehementer iactabat. Mane viatores tandem lumina portus procul viderunt. Canis parvus "
    "primus terram petivit laete latrans. Nemo illorum longum iter umquam obliviscetur, neque ventos saevos timebit.",
    "algebra": "If a is even and b is odd, then a and b differ. Add a to b, divide a by b, and put a in a set with a.",
}


def salad_in(text, sent=""):
    return [found for found in find_garbage(text, sent=sent, cut=True) if found.kind == "salad"]


@pytest.mark.parametrize("kind", SALADS)
def test_a_long_reply_that_turns_to_salad_fails_where_it_turns(kind):
    found = [salad_in(f"{STORY} {SALADS[kind](Random(seed))}") for seed in range(10)]
    caught = [each[0] for each in found if each and each[0].fatal]
    assert len(caught) >= 9
    assert all(each.offset > len(STORY) - 80 for each in caught)


@pytest.mark.parametrize("kind", HEALTHY)
def test_text_that_is_no_english_prose_is_no_salad(kind):
    assert salad_in(HEALTHY[kind]) == salad_in(f"{STORY}\n\n{HEALTHY[kind]}") == []


def test_a_patch_that_the_reply_recovers_from_warns():
    assert [found.fatal for found in salad_in(f"{STORY} {NOUNS} {NOUNS} {STORY}")] == [False]


def test_salad_that_was_asked_for_or_sent_does_not_fail():
    text = SALADS["real words"](Random(1))
    assert not salad_in(text, sent="Give me 90 random words.")[0].fatal
    assert salad_in(text, sent=f"Copy this: {text}") == []


def test_a_thought_may_be_written_in_notes():
    notes = (
        "User wants long story. Need ten chapters. Keep plain text. Start stormy evening, introduce captain. "
        "Then mechanic, then dog. Should describe weather, engine trouble. Avoid summary. Write dialogue early. "
        "Maybe twist later. Check length limits. Fine, begin writing chapter now."
    )
    assert find_garbage(notes, thinking=True) == find_garbage(f"<think>{notes}</think>Hello.") == []
