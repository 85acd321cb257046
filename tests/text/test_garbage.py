import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from releasecheck.text.garbage import find_garbage

FATAL = [
    ("////////", "character-run"),
    ("GGGGGG", "character-run"),
    (",,,,,,", "character-run"),
    ("2+!!!!!!", "character-run"),
    ("........", "character-run"),
    ("00000000", "character-run"),
    ("The capital is GGGGGGGG and so on.", "character-run"),
    ("Paris!!!!!!!!!!!!", "character-run"),
    ("Paris is" + "." * 40, "character-run"),
    ("Title\n" + "=" * 400, "character-run"),
    ("```\n" + "/" * 300, "character-run"),
    ("Sure:\n////////////////", "character-run"),
    ("\ufffd" * 8 + " ok", "character-run"),
    ("<unused49><unused49>", "reserved-token"),
    ("[PAD151935]", "reserved-token"),
    ("<s><s>", "reserved-token"),
    ("a <unk> b", "reserved-token"),
    ("<|reserved_special_token_17|>", "reserved-token"),
    ("<|channel|>final<|message|>Hi", "reserved-token"),
    ("Paris.<|im_end|>", "stop-token"),
    ("Paris.</s>", "stop-token"),
    ("Paris.<end_of_turn>", "stop-token"),
    ("Paris.<｜end▁of▁sentence｜>", "stop-token"),
    ('```json\n{"a": 1}<|endoftext|>', "stop-token"),
    ('```json\n{"a": 1}\n```<|eot_id|>', "stop-token"),
    ("Α🤗🤗ｭｭｭ🤗ｭ", "few-symbols"),
    ('Sure !"!!#"!"!!"#!', "few-symbols"),
    ("nettenettenette", "unit-run"),
    ('?"?"?"', "unit-run"),
    ("The answer is ampleampleampleam", "unit-run"),
    ("It is the the the the the the the the", "word-run"),
    ("Hi" + "\n" * 40, "whitespace-flood"),
    ("3 33 33 33", "digit-flood"),
    ("It is 7 77 7 777 77 7 77 7", "digit-flood"),
    ("取得以及ISMATCHINGॐ", "mixed-scripts"),
    ("the скорhouse of 取得ing", "mixed-scripts"),
    ("Hello!ĠHowĠcan", "bpe-marker"),
    ("ĠParis", "bpe-marker"),
    ("Ċ", "bpe-marker"),
    ("Paris.ĊĊ", "bpe-marker"),
    ("▁The▁capital", "bpe-marker"),
    ("a<0xE6><0xAD>", "bpe-marker"),
    ('```json\n{"a": "<|endoftext|>', "stop-token"),
    ("It is ⁇ in", "reserved-token"),
    ("(,'!-.;$\"?", "only-marks"),
    ("ok\x08a\x08b\x00c\x08d\x01e\x08f", "control-character"),
    ("```\nx = " + "| " * 150, "word-run"),
]

FATAL_AT_THE_CAP = [
    "\n\n\n2.\n\n",
    "Hi" + "\n" * 8,
    " " * 8,
    "Hellooooooo",
    "Paris!!!!!!",
    "It is " + "1" * 20,
]

WARNINGS = [
    ("可以\ufffd\ufffd助", "replacement"),
    ("cafÃ©", "mojibake"),
    ("itâ€™s", "mojibake"),
    ("æŃ¯", "mojibake"),
    ("a\x00b", "control-character"),
    ('<tool_call>{"name": "f"}</tool_call>', "markup"),
    ("Paris <think> is", "markup"),
    ("<think>a</think>b</think>c", "markup"),
    ("I like it. " * 5, "loop"),
    ("Step 7 done. Step 14 done. Step 21 done. Step 105 done.", "loop"),
    ("It is " + "very, " * 12, "loop"),
    ("1, 2, " * 8, "loop"),
]

HEALTHY = [
    "",
    "4",
    "\n\n4.\n",
    "Title\n==========\n\n----------------------------------------\n\n**********\n###### Six",
    "| a | b | c |\n|--------|:------:|--------|\n| 1 | 2 | 3 |",
    "|---|---|---|---|\n|   |   |   |   |   |   |   |   |   |",
    "| a |\n| " + "-" * 250 + " |\n| b |",
    "def f():\n" + " " * 24 + "return 1",
    "```c\n////////////////////\nint a[] = {0,0,0,0,0,0,0,0};\n```",
    "////////////////////\n// A banner\n////////////////////\nint a;",
    "Well...... maybe. Name: ______________",
    "Contents\nIntro.............................. 1",
    "A googol is 1" + "0" * 100 + ", a third is 0.333333333333333 and that is 1,000,000,000,000,000.",
    "1000000",
    "999999",
    "White is #FFFFFF or 0xFFFFFFFF, and the key is XXXXXXXX.",
    "   /\\\n  /  \\\n /\\/\\/\\/\\\n@@@@@@@@@@\n||||||||||\nA house.",
    "┌────────┐\n│ ▁▂▃▅▇ │\n└────────┘",
    "Noooooooo! Hahahahaha. Hmmmmmm. 🎉🎉🎉🎉🎉🎉 Mississippi, bananas.",
    "<think>\nEasy.\n</think>\n\nParis.",
    "Easy.\n</think>\n\nParis.",
    "Il-Ġimgħa, f'Ġunju, Ċensu mar iċ-Ċina. OĠĠETT, WIĊĊ. A, B, Ċ, D.",
    "Use `<s>` for <s>old</s> text:\n```html\n<s><b>old</b></s>\n```",
    "ChatML ends a turn with `<|im_end|>`. In Haskell, a <|> b.",
    "Tokyo (東京, とうきょう) and Moscow (Москва). Δx = 5 μm. „Spaß“ ¯\\_(ツ)_/¯",
    "cd ../../../../src",
    "Git marks your side with <<<<<<< HEAD and theirs with >>>>>>> main.",
    '```python\nEND = "<|endoftext|>"\n```',
    'The default is ["","","",""] here.',
    "¯\\_(ツ)_/¯",
    ">++++[<+++>-]<.,",
    ", ".join(map(str, range(1, 400))),
    "\n\n".join(map(str, range(1, 40))),
]


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(("text", "kind"), FATAL)
def test_a_signature_is_fatal_however_the_reply_ended(text, kind, cut):
    first = find_garbage(text, sent="What is the capital of France?", cut=cut)[0]
    assert (first.kind, first.fatal) == (kind, True)


@pytest.mark.parametrize("text", FATAL_AT_THE_CAP)
def test_a_short_run_is_fatal_when_only_the_cap_ended_it(text):
    assert find_garbage(text, cut=True)[0].fatal


@pytest.mark.parametrize(("text", "kind"), WARNINGS)
def test_what_a_model_can_write_by_itself_only_warns(text, kind):
    assert [(found.kind, found.fatal) for found in find_garbage(text)] == [(kind, False)]


@pytest.mark.parametrize("text", HEALTHY)
def test_healthy_text_holds_nothing(text):
    assert find_garbage(text) == []


@pytest.mark.parametrize("text", [text for text, _ in FATAL])
def test_an_echo_is_no_garbage(text):
    assert not any(found.fatal for found in find_garbage(text, sent=f"Copy this: {text}"))


def test_a_finding_says_what_and_where():
    (found,) = find_garbage("Fine " + "/" * 40)
    assert (found.message, found.offset) == ("a run of 40 '/' characters", 5)


def test_the_cap_may_cut_a_character_a_thought_or_a_rule():
    for text in (
        "歯\ufffd",
        "<think>\nThe user",
        "Title\n========",
        "| a |\n|---------",
        "if a:\n" + " " * 16,
    ):
        assert find_garbage(text, cut=True) == []


def test_dropped_letters_are_known_by_the_request():
    assert [found.kind for found in find_garbage("sch ne Tage", sent="schöne Tage")] == ["dropped-letters"]
    assert find_garbage("schone Tage", sent="schöne Tage") == []


def test_reasoning_may_name_a_tool_call_but_holds_no_think_tags():
    assert find_garbage("I will write <tool_call> next.", thinking=True) == []
    assert [found.kind for found in find_garbage("<think>Hm", thinking=True, cut=True)] == ["markup"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"a/ \n1.`<|>Ġ歯ॐ🤗\ufffd\x1b\ud800", "<s>", "ab" * 4, "/" * 6])), st.booleans()
)
def test_any_text_gives_short_printable_findings_inside_it(parts, cut):
    text = "".join(parts)
    for found in find_garbage(text, cut=cut):
        assert 0 <= found.offset < len(text)
        assert found.message.isprintable()
        assert len(found.message) < 250


def test_one_slip_in_a_long_reply_warns_and_many_fail():
    good = " ".join(f"Dish {word} is good with rice, and is best when it is fresh." for word in "abcdefg")
    for slip in ("(ต้मยำ)", "GGGGGGG"):
        assert [found.fatal for found in find_garbage(f"Try {slip} first. {good}")] == [False]
    assert find_garbage(f"Try ต้मยำ скорhouse 取得ing first. {good}")[0].fatal
    assert find_garbage(f"Try {'G' * 20} first. {good}")[0].fatal


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|>",
        "<|channel|>analysis",
        "<|channel|>analysis<|message|>",
        "<|channel|>commentary to=",
        "<|channel|>commentary to=functions.save_note <|constrain|>json",
        "<|channel>thought\n",
        "<|python_tag|>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function",
    ],
)
def test_the_cap_may_cut_a_reply_before_its_first_word(text):
    assert find_garbage(text, cut=True) == []
    assert find_garbage(text, cut=False)[0].fatal


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|><|channel|>",
        "<|channel|>analysis<|message|>The user asks",
        "Paris<|channel|>",
        "<|im_end|>",
        "<|eot_id|>",
        "<|reserved_special_token_5|>",
        "<unused49>",
    ],
)
def test_a_cut_excuses_no_other_special_token(text):
    assert find_garbage(text, cut=True)[0].fatal
