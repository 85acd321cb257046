"""The text rows' probes and verdicts together, on a model whose reply is a function of the request."""

import json
from random import Random

import pytest

from releasecheck.api import Status, made
from releasecheck.judge.self_test import self_test
from releasecheck_rows import byte_copy, reasoning, sanity, structured, tokenizer, transcript
from releasecheck_rows.copying import CONTINUATION_BYTES, CONTROL
from tests.rows.scripted_model import capped, last, run

ROWS = [module.ROW for module in (sanity, transcript, byte_copy, tokenizer, structured, reasoning)]


def copier(change):
    return lambda fields: "".join(char if char.isascii() else change(char) for char in last(fields))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_the_self_test_cases_hold(row):
    result = self_test(row)
    assert result.status is Status.PASS, result.in_full


@pytest.mark.parametrize("fate", ["", "\ufffd", "?", "口"], ids=["lost", "U+FFFD", "?", "misread"])
def test_any_guilty_byte_is_named(fate):
    for byte in sorted(CONTINUATION_BYTES - set(fate.encode() if fate == "口" else b"")):
        verdict, _ = run(byte_copy, copier(lambda char, byte=byte: fate if byte in char.encode() else char))
        assert verdict.status is Status.FAIL, hex(byte)
        assert f"holds byte 0x{byte:02X} " in verdict.in_full


@pytest.mark.parametrize("fate", ["", "口"], ids=["left out", "mistaken"])
def test_any_one_miscopied_character_is_the_models_doing(fate):
    for slip in [char for char in "".join(byte_copy.PROBES) if not char.isascii()]:
        verdict, _ = run(byte_copy, copier(lambda char, slip=slip: fate if char == slip else char))
        assert verdict.status is Status.PASS, verdict.in_full
        assert slip in verdict.warnings[0]


@pytest.mark.parametrize("error_rate", [0.05, 0.15, 0.5])
def test_a_model_that_mistakes_characters_at_random_fails_nothing(error_rate):
    mistakes = {2: "ø", 3: "口", 4: "🙂"}
    for seed in range(60):

        def change(char, seed=seed):
            return mistakes[len(char.encode())] if Random(f"{seed}{char}").random() < error_rate else char

        verdict, _ = run(byte_copy, copier(change))
        assert verdict.status is not Status.FAIL, (seed, verdict.in_full)


@pytest.mark.parametrize(
    ("script", "says"),
    [
        (copier(lambda char: ""), "every 2-byte character was lost"),
        (copier(lambda char: "?" if ord(char) > 0xFFFF else char), "every 4-byte character"),
        (copier(lambda char: json.dumps(char)[1:-1]), "the escape \\u00e9"),
        (copier(lambda char: char.encode().decode("cp1252", "replace")), "mojibake"),
        (copier(lambda char: char.encode().decode("cp437")), "every 4-byte character"),
        (lambda fields: last(fields).encode("ascii", "replace").decode().split("?")[0], "stops at its first"),
    ],
)
def test_other_damage_is_told_apart(script, says):
    verdict, _ = run(byte_copy, script)
    assert (verdict.status, says in verdict.in_full) == (Status.FAIL, True), verdict.in_full


@pytest.mark.parametrize("module", [transcript, byte_copy])
@pytest.mark.parametrize("how", [{"reasoning": "The user wants"}, {"text": "Sure, I can repeat"}])
def test_a_model_that_runs_to_the_cap_is_sent_only_ascii(module, how):
    verdict, sent = run(module, lambda fields: capped(fields, **how))
    assert verdict.status in (Status.PASS, Status.SKIP) or "still thinking" in verdict.message
    assert {last(fields) for fields in sent} == {CONTROL}


@pytest.mark.parametrize("module", [transcript, byte_copy])
def test_a_copy_ends_before_its_cap_at_one_token_a_byte(module):
    _, sent = run(module, copier(lambda char: "" if char == "歯" else char))
    for fields in sent:
        non_ascii_bytes = sum(byte > 0x7F for byte in last(fields).encode())
        assert fields["max_tokens"] > non_ascii_bytes + 2 * len(last(fields).split())


def test_no_copy_follows_one_that_reached_the_cap_on_fastflowlm():
    def script(fields):
        return CONTROL if last(fields) == CONTROL else capped(fields, text=f"{last(fields)}, which means")

    verdict, sent = run(byte_copy, script)
    assert (verdict.status, len(sent)) == (Status.PASS, 2)
    assert "ran to its cap" in verdict.warnings[-1]
    assert len(run(byte_copy, script, made.CPU_MODEL)[1]) == 7


def test_a_refusal_of_logprobs_is_no_failure_but_any_other_error_is():
    refusal = {"error": "logprobs is not supported", "status": 400}
    verdict, _ = run(transcript, lambda f: refusal if "logprobs" in f else last(f), made.CPU_MODEL)
    assert verdict.status is Status.PASS
    assert run(transcript, lambda _: refusal, made.CPU_MODEL)[0].status is Status.FAIL


def test_a_wordy_model_gets_room_to_come_to_the_point():
    def script(fields):
        preface = "What a lovely question, and one that I am glad to help with"
        return f"{preface}: Paris." if fields["max_tokens"] > 20 else capped(fields, text=preface)

    assert run(sanity, script)[0].status is Status.PASS


def test_a_long_thought_gets_room_to_end():
    def script(fields):
        return (
            {"reasoning": "Easy.", "text": "4"}
            if fields["max_tokens"] > 500
            else capped(fields, reasoning="Hm")
        )

    verdict, sent = run(reasoning, script)
    assert (verdict.status, [fields["stream"] for fields in sent]) == (Status.PASS, [True, True, False])


def test_ids_without_pieces_go_back_through_detokenize():
    def script(fields, lost=None):
        if "content" in fields:
            return {"tokens": [byte for byte in fields["content"].encode() if byte != lost]}
        return {"content": bytes(fields["tokens"]).decode()}

    assert run(tokenizer, script, made.CPU_MODEL)[0].status is Status.PASS
    assert "byte 0x7E" in run(tokenizer, lambda fields: script(fields, 0x7E), made.CPU_MODEL)[0].in_full


def test_the_longest_path_through_every_row_keeps_to_the_budget():
    def differs(fields):
        return last(fields) if fields["stream"] else "Hello."

    paths = [
        run(sanity, lambda fields: capped(fields, text="Well")),
        run(transcript, differs),
        run(byte_copy, copier(lambda char: "" if char in "歯医者程序水果快" else char)),
        run(structured, lambda _: "Paris"),
        run(reasoning, lambda _: {"reasoning": "Easy.", "text": "4"}),
    ]
    sent = [fields for _, requests in paths for fields in requests]
    assert [len(requests) for _, requests in paths] == [5, 5, 8, 2, 2]
    assert sum(fields["max_tokens"] for fields in sent) <= 1500
    # At worst a token for each non-ASCII byte, one for two other characters, and 40 for a template.
    texts = ["".join(message["content"] for message in fields["messages"]) for fields in sent]
    assert sum(40 + sum(1 if byte > 0x7F else 0.5 for byte in text.encode()) for text in texts) <= 4500
