"""Where a healthy model can do what a fault does, the gate must tell the two apart."""

import json
import shutil
from random import Random

import pytest

from releasecheck.sim import FAULTS, Fault, SimulatedBoard, model
from tests.engine.simulated import gate
from tests.in_process import releasecheck

slow = pytest.mark.slow
LOOP = " The deck was made of oak." * 100


def run(row, *options, hook=None, fault=None, habits=(), keep=None):
    fault = FAULTS[fault] if fault else hook and Fault("made up", "", "", "", hook)
    with SimulatedBoard(fault=fault, habits=habits) as board:
        ran = gate(board, "--model", board.state.models[0].id, "--row", row, "--speed-ratio", 0, *options)
        if keep:
            shutil.copy(board.root / "run.jsonl", keep)
    return ran


def stories(rounding, loops):
    """Other rounding parts a story from the usual one. `loops` says whether this one ends in a loop."""

    def act(state, turn):
        if "story" in turn.question:
            other = model.tokenize(model.answer([{"content": f"{turn.question} {rounding}"}]))
            start = "".join([*turn.tokens[:22], *other[:200]])
            turn.say(start + (LOOP if loops(turn) else "".join(other[200:])))
            turn.slowness = 0.1

    return act


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    record = tmp_path_factory.mktemp("loops") / "clean.jsonl"
    assert run("chat-npu-followup", keep=record).code == 0
    return record


def test_a_loop_only_warns_until_a_baseline_decides_also_offline(clean, tmp_path):
    record = tmp_path / "loops.jsonl"
    ran = run("chat-npu-followup", fault="sentence-loop", keep=record)
    assert (ran.code, "times in a row" in ran.out) == (0, True), ran
    judged = releasecheck("judge", record, "--baseline", clean)
    assert judged.statuses["chat-npu-followup"] == "FAIL", judged


def test_other_rounding_may_tip_one_story_into_a_loop_but_not_every_story(clean):
    one = stories(1, lambda turn: "Ferry" in turn.question)
    ran = run("chat-npu-followup", "--baseline", clean, hook=one)
    assert (ran.code, "times in a row" in ran.out) == (0, True), ran
    ran = run("chat-npu-followup", "--baseline", clean, hook=stories(1, lambda turn: True))
    assert (ran.failed[0], "3 other stories loop too" in ran.out) == ("chat-npu-followup", True), ran


@slow
@pytest.mark.parametrize("seed", range(1, 11))
def test_a_model_that_always_looped_passes_on_any_seed(seed, tmp_path):
    record = tmp_path / "baseline.jsonl"
    run("chat-npu-followup", "--seed", 0, hook=stories(0, lambda turn: True), keep=record)
    now = stories(seed, lambda turn: Random(f"{seed} {turn.question}").random() < 0.9)
    ran = run("chat-npu-followup", "--seed", seed, "--baseline", record, hook=now)
    assert ran.code == 0, ran


def test_a_model_may_put_a_number_in_quotes_where_it_words_the_call_itself():
    def quotes_numbers(state, turn):
        if turn.call and turn.finish == "tool_calls" and '"priority"' not in turn.question:
            function = turn.call["function"]
            arguments = json.loads(function["arguments"], parse_int=str)
            function["arguments"] = json.dumps(arguments, ensure_ascii=False)

    ran = run("chat-npu-tools", hook=quotes_numbers)
    assert (ran.code, "once, streamed: the integer" in ran.out) == (0, True), ran


@pytest.mark.parametrize("habit", ["varies", pytest.param("rounds-unevenly", marks=slow)])
def test_settings_that_linger_are_seen_where_greedy_replies_vary(habit):
    ran = run("chat-npu-state", "--seed", 1, fault="stock-sticky-settings", habits=[habit])
    assert "linger" in ran.messages["chat-npu-state"], ran
    assert ran.failed == ["chat-npu-state"], ran


@slow
@pytest.mark.parametrize("seed", range(20))
def test_replies_that_vary_are_not_taken_for_settings_that_linger(seed):
    def varies(state, turn):
        if turn.said:
            turn.say(Random(f"{seed} {turn.number}").choice(("", "", "Sure! ", "Okay: ")) + turn.said)

    ran = run("chat-npu-state", "--seed", seed, hook=varies)
    assert ran.code == 0, ran


def test_a_long_story_in_place_of_a_count_is_written_once():
    with SimulatedBoard(habits=["declines"]) as board:
        ran = gate(board, "--model", board.state.models[0].id, "--row", "chat-npu-sampling")
        stories = [body for _, body in board.state.requests if "Write a story" in str(body)]
    assert (ran.code, len(stories)) == (0, 1), ran
