"""Servers that count tokens in other ways hide no fault, and a weak model is none."""

import re
from random import Random

import pytest

from releasecheck.sim import FAULTS, Fault, SimulatedBoard, model
from tests.command import gate_options, releasecheck

COUNTERS = {
    "characters": lambda text: len(text) // 4,
    "words, with gaps": lambda text: int(len(text.split()) * 1.3),
    "split words": lambda text: len(re.findall(r" ?\w{1,5}|\S|\n", text)),
}


def run(fault, *rows):
    with SimulatedBoard(fault=fault) as board:
        chosen = [word for row in rows for word in ("--row", row)]
        return releasecheck(
            *gate_options(board), "--profile", "standard", "--seed", 3, "--timeout", 3, *chosen
        )


def behaving(act):
    return Fault("odd", "", "", "", act)


@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("hang-at-513", "fine at 512 prompt tokens, hangs at 513"),
        ("salad-past-1024", "fine at 1024 prompt tokens; at 102"),
    ],
)
def test_a_length_fault_is_found_however_tokens_are_counted(monkeypatch, counter, fault, says):
    def prompt_tokens(messages):
        return 20 + sum(5 + COUNTERS[counter](model.text_of(message)) for message in messages)

    monkeypatch.setattr(model, "prompt_tokens", prompt_tokens)
    ran = run(FAULTS[fault], "chat-npu-lengths")
    assert (ran.code, says in ran.messages["chat-npu-lengths"]) == (1, True), ran


def goes_on_with_prose(state, turn):
    if sentence := re.search(r"The \w+ \w+ the .*?\.", turn.question):
        turn.say(sentence[0])


def fades(state, turn):
    if Random(turn.question).random() < turn.prompt_tokens / 1500:
        turn.say(f"It is number {Random(turn.question).randrange(1000)}.")


@pytest.mark.parametrize("act", [goes_on_with_prose, fades])
def test_a_model_that_loses_the_thread_passes(act):
    ran = run(behaving(act), "chat-npu-lengths")
    assert ran.code == 0, ran


@pytest.mark.parametrize(("silent_on", "code"), [(r'^\{"folder', 0), ("", 1)], ids=["one wording", "all"])
def test_silence_after_a_tool_fails_only_if_no_wording_helps(silent_on, code):
    def act(state, turn):
        if turn.messages[-1].get("role") == "tool" and re.search(silent_on, turn.question):
            turn.say("")

    ran = run(behaving(act), "chat-npu-tools")
    assert ran.code == code, ran
