"""A fault is no excuse for a SKIP, nor is it hidden by being common. Each kind has its healthy twin."""

from dataclasses import replace
from random import Random

import pytest

from releasecheck.api import Status, made
from releasecheck.sim import model
from releasecheck_rows import (
    byte_copy,
    disconnect,
    idle,
    lengths,
    overlap,
    repeats,
    sanity,
    state,
    structured,
    transcript,
    wear,
)
from tests.rows.scripted_model import capped, last, run

COUNT = ", ".join(map(str, range(1, 30)))
ERRORS = {
    "500": {"error": "Internal Server Error", "status": 500},
    "400": {"error": "bad request", "status": 400},
    "503, a web page": {"body": b"<html>busy</html>", "status": 503},
    "in the stream": {"error": "runlist failed"},
    "too long": {"error": "Max length reached!", "status": 400},
}


def healthy(fields):
    tokens = model.tokenize(model.answer(fields["messages"]))[: fields["max_tokens"]]
    return {"text": "".join(tokens), "usage": (model.prompt_tokens(fields["messages"]), len(tokens))}


def but(label, reply):
    """A healthy model, but for the steps whose labels start with `label`."""
    return lambda fields: reply if fields["label"].startswith(label) else healthy(fields)


def salad(seed=0):
    return model.word_salad(seed, 30)


def said(verdict):
    return "; ".join((verdict.in_full, *verdict.warnings))


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("most_tokens", [12, 20, 25, 42, 63, 100, 130])
def test_an_error_above_any_length_fails(error, most_tokens):
    def script(fields):
        return ERRORS[error] if model.prompt_tokens(fields["messages"]) > most_tokens else healthy(fields)

    verdict, _ = run(lengths, script)
    assert verdict.status is Status.FAIL, verdict.in_full
    assert " 0 prompt tokens" not in verdict.in_full
    if most_tokens >= 25:
        assert f"fine at {most_tokens} prompt tokens, fails at {most_tokens + 1}" in verdict.in_full


@pytest.mark.parametrize(
    "label", ["control at 0 (0)", "control at 0 (1)", "gauge at 0 (13)", "gauge at 0 (100)"]
)
def test_one_error_before_the_sweep_of_lengths_fails(label):
    verdict, _ = run(lengths, but(label, ERRORS["500"]))
    assert (verdict.status, label in verdict.in_full) == (Status.FAIL, True), verdict.in_full


@pytest.mark.parametrize(("context", "status"), [(64, Status.SKIP), (100, Status.PASS)])
def test_a_context_too_small_for_the_gauge_is_no_fault(context, status):
    def script(fields):
        return ERRORS["too long"] if model.prompt_tokens(fields["messages"]) >= context else healthy(fields)

    verdict, _ = run(lengths, script, replace(made.NPU_MODEL, context_tokens=context))
    assert verdict.status is status, verdict.in_full


def ten_runs(reply):
    return run(repeats, lambda fields: reply(int(fields["label"].split()[1])))[0]


@pytest.mark.parametrize("start", ["", "1, 2, 3, 4, 5, 6, "], ids=["at once", "after a good start"])
@pytest.mark.parametrize("bad", range(1, 11))
def test_salad_in_any_number_of_repeats_fails(bad, start):
    for first in range(10):
        runs = {(first + step) % 10 + 1 for step in range(bad)}
        verdict = ten_runs(lambda number, runs=runs: start + salad() if number in runs else COUNT)
        assert f"{bad} of 10 runs" in verdict.in_full
        assert verdict.status is Status.FAIL


@pytest.mark.parametrize(
    "bad", ["ta ma PT", "of the and blue is it to", "1, 2, 3, 4, 5, 6, ta ma", "7 ma 90 3 12 5"]
)
@pytest.mark.parametrize("good", [COUNT, "1\n2\n3\n4\n5\n6", "One, two, three, four, five, six."])
def test_one_good_repeat_convicts_the_others(good, bad):
    assert ten_runs(lambda number: good if number == 4 else bad).status is Status.FAIL


def test_repeats_may_word_the_count_in_any_way():
    ways = [
        COUNT,
        "1,2,3,4,5,6,7",
        "1\n2\n3\n4\n5\n6",
        "13, 14, 15, 16, 17",
        "Sure! One, two, three, four, five, six, seven.",
        "Number 1. Number 2. Number 3. Number 4. Number 5.",
        "1, 2, 3, 4, 5, 6, 7, 8, 9, 10 **Eleven to twenty** 11, 12, 13",
        "1, 2, 3, ..., 399, 400",
    ]
    verdict = ten_runs(lambda number: ways[number % len(ways)])
    assert (verdict.status, "with no fault" in verdict.in_full) == (Status.PASS, True)


@pytest.mark.parametrize(
    "reply",
    [
        "That is too long.",
        "Sorry, but listing four hundred separate values would make a very long, rather dull answer.",
        "```python\nfor number in range(1, 401):\n    print(number)\n```",
        "数到400太长了，我可以先数到20。",
    ],
)
def test_repeats_without_a_count_pass_and_say_that_the_text_was_not_checked(reply):
    verdict = ten_runs(lambda _: reply)
    assert verdict.status is Status.PASS
    assert "not checked" in verdict.in_full


def test_a_thought_may_leave_no_room_for_the_count_only_in_a_model_that_thinks():
    def status_beside(good):
        def script(fields):
            is_cut = int(fields["label"].split()[1]) % 3
            return capped(fields, reasoning="The user wants", text="1, 2") if is_cut else good

        return run(repeats, script)[0].status

    assert status_beside({"reasoning": "The user wants a count.", "text": COUNT}) is Status.PASS
    assert status_beside(COUNT) is Status.FAIL


def test_repeats_that_are_all_thought_do_not_pass():
    far_below_the_cap = ten_runs(lambda _: {"reasoning": "The user wants", "finish": "length"})
    assert (far_below_the_cap.status, "hidden cap" in far_below_the_cap.message) == (Status.FAIL, True)
    at_the_cap, _ = run(repeats, lambda fields: capped(fields, text="", reasoning="The user wants"))
    assert (at_the_cap.status, "still thinking" in at_the_cap.in_full) == (Status.UNKNOWN, True)


@pytest.mark.parametrize("share", [0.3, 0.7, 0.9])
def test_salad_from_the_start_of_the_wear_fails(share):
    for seed in range(3):
        random = Random(seed)

        def script(fields, random=random):
            return "ta ma PT" if random.random() < share else healthy(fields)

        assert run(wear, script, soak_requests=200)[0].status is Status.FAIL


def test_a_model_may_waver_on_the_hard_requests_of_the_wear():
    def script(fields):
        number = int(fields["label"].split()[1].rstrip(":"))
        wavers = ("document" in fields["label"] or "history" in fields["label"]) and number % 20 < 10
        return "I am not sure." if wavers else healthy(fields)

    verdict, _ = run(wear, script, soak_requests=100)
    assert (verdict.status, "only at times" in said(verdict)) == (Status.PASS, True)


@pytest.mark.parametrize("module", [wear, overlap, idle])
def test_a_row_whose_answers_are_all_wrong_says_that_it_checked_none(module):
    verdict, _ = run(module, lambda _: "I like that.", soak_requests=40)
    assert (verdict.status, "not checked" in said(verdict)) == (Status.PASS, True), verdict.in_full


def test_a_server_that_was_never_right_is_not_still_right_after_hang_ups():
    verdict, _ = run(
        disconnect, lambda f: {"finish": None, "ending": "abandoned"} if "hang" in f["label"] else "Hi."
    )
    assert (verdict.status, "still right" in verdict.in_full) == (Status.PASS, False)


def test_an_error_on_the_request_that_overlap_sends_alone_fails():
    def script(fields):
        return ERRORS["500"] if fields["label"].startswith("alone") else but("burst", "ta ma PT")(fields)

    assert run(overlap, script)[0].status is Status.FAIL


@pytest.mark.parametrize(("module", "label"), [(overlap, "pair, long"), (sanity, "count")])
def test_salad_for_a_count_fails(module, label):
    assert run(module, but(label, salad()))[0].status is Status.FAIL
    assert run(module, but(label, "That is too long."))[0].status is Status.PASS


@pytest.mark.parametrize("wrong", ["2", "23", "1", "12", "13"])
def test_an_easy_question_that_is_right_only_at_times_fails_state(wrong):
    def script(fields, questions=("A1", "A2")):
        question, _, number = fields["label"].partition(".")
        return "ta ma PT" if question in questions and number in wrong else healthy(fields)

    assert run(state, script)[0].status is Status.FAIL
    once, _ = run(state, lambda fields: script(fields, ["A1"]))
    assert (once.status, len(once.warnings)) == (Status.PASS, 1)


def test_state_does_not_call_replies_the_same_that_vary():
    def script(fields):
        return f"{fields['label']}: Paris" if fields["label"].startswith("A") else healthy(fields)

    verdict, _ = run(state, script)
    assert (verdict.status, "is the same after" in verdict.in_full) == (Status.PASS, False)


def test_one_thought_does_not_excuse_wrong_answers_to_the_other_easy_questions():
    def script(fields):
        thinks = fields["label"].startswith(("question 1", "count"))
        return capped(fields, reasoning="The user asks") if thinks else "ta ma PT"

    assert run(sanity, script)[0].status is Status.FAIL


@pytest.mark.parametrize(("mode", "shown"), [("streamed", "streamed"), ("whole", "unstreamed")])
def test_copies_that_come_in_one_mode_only_fail(mode, shown):
    verdict, _ = run(byte_copy, lambda f: "ta ma PT" if f["label"].startswith(mode) else last(f))
    assert (verdict.status, verdict.details[0]) == (Status.FAIL, f"in {shown} replies")


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ERRORS["500"], Status.FAIL),
        (ERRORS["in the stream"], Status.FAIL),
        (ERRORS["400"], Status.PASS),
        ({"error": "logprobs is not supported with stream", "status": 500}, Status.PASS),
    ],
)
def test_only_a_refusal_excuses_an_error_beside_logprobs(error, status):
    verdict, _ = run(transcript, lambda f: error if "logprobs" in f else last(f), made.CPU_MODEL)
    assert verdict.status is status


@pytest.mark.parametrize(
    ("error", "status"),
    [("the grammar stack is empty", Status.FAIL), ("json_schema is not supported", Status.SKIP)],
)
def test_an_error_without_a_status_must_say_no_to_excuse_a_schema(error, status):
    assert run(structured, lambda _: {"error": error}, made.CPU_MODEL)[0].status is status
