"""chat-drift on scripted models: what it asks, what it concludes, and how often it is wrong."""

import asyncio
import json
from dataclasses import asdict, replace
from random import Random

import pytest

from releasecheck.api import made
from releasecheck.board.live_board import LiveBoard
from releasecheck.evidence.kept_replies import MOST_MODELS, KeptReply
from releasecheck.evidence.options import Options
from releasecheck.judge.decide import decide
from releasecheck.record.limits import check_line
from releasecheck.sim.sentences import DAMAGE, ROUNDING, sentence
from releasecheck.text.first_line import first_line
from releasecheck_rows import drift
from releasecheck_rows.drift_measures import FALSE_ALARMS, WORD_ALLOWANCE, Drift, Pair, first_differences
from tests.rows.scripted_model import ScriptedRecorder, capped, last

OPENING = "Okay, so the user wants me to write this:"
DIGEST, OTHER_DIGEST = "a" * 64, "b" * 64


def gather(script, model=made.NPU_MODEL, seed=0):
    recorder = ScriptedRecorder(script)
    place = {"machine": made.BOARD, "server": made.LEMONADE, "model": model}
    board = LiveBoard(recorder, row="chat-drift", round=0, random=Random(seed), options=Options(), **place)
    asyncio.run(drift.probe(board))
    return made.evidence(*recorder.exchanges, **place)


def judged(new, old=None):
    baseline = old and made.baseline(old)
    verdict = decide(drift.ROW, replace(new, options=Options(baseline=baseline)))
    return verdict.status, "; ".join((verdict.in_full, *verdict.warnings))


def writer(error=0.0, *, noisy=False, opening="", form=lambda text: {"text": text}):
    def script(fields):
        text = f"{opening} {sentence(last(fields), error, fields['label'] if noisy else 'build')}"
        return capped(fields, **form(" ".join(text.split()[: fields["max_tokens"]])))

    return script


def with_logprobs(shift):
    def script(fields):
        words = [f" {word}" for word in sentence(last(fields)).split()]
        tokens = [{"token": word, "logprob": -1 - shift} for word in words]
        choice = {"message": {"content": "".join(words)}, "finish_reason": "length"}
        return {"body": json.dumps({"choices": [choice | {"logprobs": {"content": tokens}}]}).encode()}

    return script


@pytest.fixture(scope="module")
def healthy():
    return gather(writer())


@pytest.fixture(scope="module")
def damaged():
    return gather(writer(DAMAGE))


def test_the_requests_are_fixed_uncached_and_within_the_budget():
    first, other = (gather(writer(), made.CPU_MODEL, seed).exchanges for seed in (1, 2))
    assert [each.request.body for each in first] == [each.request.body for each in other]
    assert sum(each.request.fields["max_tokens"] for each in first) == 560
    assert {(each.request.fields["cache_prompt"], each.request.streamed) for each in first} == {
        (False, False)
    }


def test_without_a_baseline_it_claims_no_comparison(damaged):
    said = "recorded 48 replies for a later --baseline; 8 of 8 asked twice came back the same"
    assert judged(damaged) == ("PASS", f"{said}; nothing was compared")


def test_other_kernels_pass_and_damage_fails_with_the_first_differing_words(healthy, damaged):
    assert judged(gather(writer(2 * ROUNDING)), healthy)[0] == "PASS"
    status, said = judged(damaged, healthy)
    assert status == "FAIL"
    assert said.count(" it said ") == 3


@pytest.mark.parametrize(
    ("error", "status", "says"), [(ROUNDING, "PASS", "no drift of"), (DAMAGE, "SKIP", "too noisy to decide")]
)
def test_a_noisy_board_does_not_fail(healthy, error, status, says):
    noisy = gather(writer(error, noisy=True))
    for verdict in (judged(noisy, healthy), judged(healthy, noisy)):
        assert (verdict[0], verdict[1][: len(says)]) == (status, says)


def test_noise_at_the_first_word_leaves_few_words_to_compare_and_is_still_no_pass(healthy):
    noisy = gather(lambda fields: writer(opening=fields["label"].split()[-1])(fields))
    assert judged(noisy, healthy)[0] == "SKIP"


def test_a_little_noise_hides_no_damage(damaged):
    assert judged(damaged, gather(writer(ROUNDING, noisy=True)))[0] == "FAIL"


@pytest.mark.parametrize(("shift", "status"), [(0.04, "PASS"), (0.2, "FAIL")])
def test_logprobs_show_what_the_words_do_not(shift, status):
    old, new = (gather(with_logprobs(each), made.CPU_MODEL) for each in (0, shift))
    assert judged(new, old)[0] == status


def test_a_pass_with_logprobs_fits_its_line_and_says_each_figure_once():
    old, new = (gather(with_logprobs(each), made.CPU_MODEL) for each in (0, 0.04))
    line, below = first_line(judged(new, old)[1])
    printed = "\n".join((line, *below))
    assert [printed.count(part) for part in ("own noise", "(median 0.040 nats)", "...")] == [1, 1, 0]


def test_logprobs_that_are_all_zero_or_absent_are_not_compared():
    old = gather(with_logprobs(0), made.CPU_MODEL)
    for script in (with_logprobs(-1), writer()):
        status, said = judged(gather(script, made.CPU_MODEL), old)
        assert (status, "logprobs" in said) == ("PASS", False)


THOUGHTS = {
    "field": lambda text: {"reasoning": text},
    "inline": lambda text: {"text": f"<think>\n{text}"},
    "twice": lambda text: {"text": text, "reasoning": text},
    "untagged": lambda text: {"text": text},
}


@pytest.mark.parametrize("form", THOUGHTS)
def test_a_thought_is_judged_past_its_opening(form):
    old, same, new = (gather(writer(e, opening=OPENING, form=THOUGHTS[form])) for e in (0, ROUNDING, DAMAGE))
    assert (judged(same, old)[0], judged(new, old)[0]) == ("PASS", "FAIL")
    if form == "untagged":
        assert sum(each.request.fields["max_tokens"] for each in old.exchanges) <= 560


def test_a_server_that_moves_the_thought_has_not_drifted():
    old, new = (gather(writer(opening=OPENING, form=THOUGHTS[form])) for form in ("inline", "twice"))
    assert "0 of 48 replies differ" in judged(new, old)[1]


def test_a_model_that_has_begun_to_think_is_not_compared(healthy):
    status, said = judged(gather(writer(opening=OPENING, form=THOUGHTS["field"])), healthy)
    assert (status, "drift was not checked: the model thinks" in said) == ("PASS", True)


def test_one_reply_to_every_prompt_shows_little_and_says_so():
    old = gather(lambda _: {"text": "No.", "usage": (9, 3)})
    status, said = judged(old, old)
    assert (status, "no drift" in said, "too short or too alike" in said) == ("PASS", False, True)


@pytest.mark.parametrize(
    ("before", "now", "status", "says"),
    [
        (("org/m:Q8_0", None), ("org/m:Q4_0", None), "PASS", "changed (org/m:Q8_0 -> org/m:Q4_0)"),
        (("org/m", 1.0), ("org/tuned", 1.0), "PASS", "changed (org/m -> org/tuned)"),
        ((DIGEST, 1.0), (OTHER_DIGEST, 0.6), "PASS", "changed (1 -> 0.6 GB)"),
        ((DIGEST, 1.0), (OTHER_DIGEST, 1.0), "FAIL", "another one of the same size"),
        (("/a/m.gguf size=1.0", 1.0), ("/b/m.gguf size=1.0", 1.0), "FAIL", "another one of the same size"),
        (("size=9", 1.0), ("size=9", 1.0), "FAIL", "compare its checksum"),
        ((None, None), ("org/m", 1.0), "FAIL", "compare its checksum"),
    ],
)
def test_only_another_size_or_published_name_excuses_other_replies(
    healthy, damaged, before, now, status, says
):
    old, new = (
        replace(run, model=replace(run.model, fingerprint=fingerprint, size_gb=size))
        for run, (fingerprint, size) in ((healthy, before), (damaged, now))
    )
    verdict = judged(new, old)
    assert (verdict[0], says in verdict[1]) == (status, True), verdict


@pytest.mark.parametrize(
    ("fingerprint", "status", "says"),
    [("size=9", "FAIL", "was named a.gguf"), ("size=5", "PASS", "model changed")],
)
def test_a_renamed_file_is_known_by_its_fingerprint(healthy, damaged, fingerprint, status, says):
    old = replace(healthy, model=replace(healthy.model, id="a.gguf", fingerprint="size=9"))
    verdict = judged(
        replace(damaged, model=replace(damaged.model, id="b.gguf", fingerprint=fingerprint)), old
    )
    assert (verdict[0], says in verdict[1]) == (status, True), verdict


@pytest.mark.parametrize(
    ("error", "subject", "status"),
    [
        ("[json.exception.type_error.316] incomplete UTF-8 string; last byte: 0x98", "goat", "PASS"),
        ("[json.exception.type_error.316] incomplete UTF-8 string; last byte: 0x98", "about", "FAIL"),
        ("out of memory", "goat", "FAIL"),
    ],
)
def test_fastflowlm_may_refuse_a_few_replies_whose_cap_cuts_a_character(healthy, error, subject, status):
    new = gather(lambda fields: {"error": error} if subject in last(fields) else writer()(fields))
    assert judged(new, healthy)[0] == status


@pytest.mark.parametrize(("http", "status"), [(400, "PASS"), (409, "UNKNOWN"), (500, "FAIL")])
def test_a_server_may_refuse_logprobs(http, status):
    def script(fields):
        return {"error": "cannot", "status": http} if "logprobs" in fields else writer()(fields)

    assert judged(gather(script, made.CPU_MODEL))[0] == status


@pytest.mark.parametrize(
    ("old", "new", "is_cut", "counts"),
    [
        ("a b c d", "a x c y", True, (1, 2)),
        ("a dist", "a distant", True, (0, 2)),
        ("a b", "a b c", True, (0, 2)),
        ("a b", "a b c", False, (1, 3)),
        ("今天下雨", "今天下雪", True, (1, 4)),
    ],
)
def test_words_count_up_to_the_first_difference(old, new, is_cut, counts):
    pair = Pair(*(KeptReply(prompt="", text=text, is_cut=is_cut) for text in (old, new)))
    assert first_differences([pair]) == counts


def test_the_replies_of_the_most_models_fit_in_a_records_first_line():
    tokens = [{"token": "," * 500, "logprob": -1 / 3}] * 200
    choice = {"message": {"content": "," * 9000}, "logprobs": {"content": tokens}}
    endless = made.chat("prompt", body=json.dumps({"choices": [choice]}).encode(), stream=False)
    kept = made.evidence(*[endless] * 70).kept_replies
    assert check_line(json.dumps([asdict(kept)] * MOST_MODELS).encode())


def share_that_fails(runs, between, old_noise=0.0, new_noise=0.0):
    """Each word turns by chance: by `between` in the new build, and by a run's noise in each of its replies."""
    random = Random(0)

    def turns(chance):
        return [random.random() < chance for _ in range(9)]

    def replies(build, noise):
        for index in [*range(48), *range(3, 48, 6)]:
            words = (f"w{index}_{a:d}{b:d}" for a, b in zip(build[index], turns(noise), strict=True))
            yield KeptReply(prompt=str(index), text=" ".join(words))

    def fails():
        old = list(replies([turns(0)] * 48, old_noise))
        return Drift(old, list(replies([turns(between) for _ in range(48)], new_noise))).has_drifted

    return sum(fails() for _ in range(runs)) / runs


@pytest.mark.slow
@pytest.mark.parametrize("noises", [(0, 0), (0.02, 0.02), (0, 0.05), (0.1, 0.1), (0, 0.3)])
def test_false_alarms_are_as_rare_as_stated(noises):
    assert share_that_fails(4000, WORD_ALLOWANCE, *noises) <= FALSE_ALARMS


@pytest.mark.slow
@pytest.mark.parametrize(("between", "least"), [(0.15, 0.9), (0.2, 0.99)])
def test_drift_is_found_as_often_as_stated(between, least):
    assert share_that_fails(1000, between) >= least
