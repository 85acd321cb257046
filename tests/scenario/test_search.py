"""The search alone, against faults that are plain functions of the requests."""

from dataclasses import replace
from itertools import count
from random import Random

import pytest

from releasecheck.scenario import cuts
from releasecheck.scenario.search import CAME_ONCE, STAYS, Search
from releasecheck.scenario.steps import Scenario, Step

WORDS = [f"word{number}" for number in range(1000)]


def chats(*conversations, first=1):
    steps = []
    for origin, turns in enumerate(conversations, first):
        turns = [turns] if isinstance(turns, str) else turns
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
        body = {"messages": messages, "max_tokens": 512, "stream": True, "top_k": 1, "seed": 7}
        steps.append(Step(body=body, origin=origin))
    return tuple(steps)


def said(step):
    return [message["content"] for message in step.fields["messages"]]


def shrunk(steps, fails, earlier=(), **how):
    """The search when it is through, and how many requests it took."""
    how = {"judges_answers": False, "resets": False} | how
    search = Search(Scenario(requests=steps), earlier, [steps[-1].origin], **how)
    tries, sent, failed_at = search.run(), 0, None
    with pytest.raises(StopIteration):
        while True:
            scenario = tries.send(failed_at).scenario
            failed_at = next((n for n in range(1, scenario.repeat + 1) if fails(scenario.requests)), 0)
            sent += len(scenario.requests) * (failed_at or scenario.repeat)
    return search, sent


def test_it_ends_at_the_very_length():
    steps = chats("Hi there", "And so on", ["One", "Two", " ".join(WORDS)])
    search, sent = shrunk(steps, lambda steps: len(said(steps[-1])[-1].split()) > 612)
    (step,) = search.best.requests
    assert (said(step), search.best.repeat) == ([" ".join(WORDS[:613])], 2)
    assert (step.fields.keys(), step.fields["max_tokens"]) == ({"messages", "max_tokens", "stream"}, 16)
    assert sent < 30


def test_it_finds_a_character_a_field_and_a_cap():
    def fails(steps):
        return any(
            "歯" in said(step)[-1] and "seed" in step.fields and step.fields["max_tokens"] > 300
            for step in steps
        )

    (step,) = shrunk(chats("Copy 医者歯程序 for me"), fails)[0].best.requests
    assert (said(step), step.fields["max_tokens"], "top_k" in step.fields) == (["歯"], 301, False)


@pytest.mark.parametrize("place", [0, 17, 39])
def test_it_finds_the_request_of_an_earlier_row(place):
    earlier = chats(*(f"the {'umbrella' if n == place else 'cat'} is here" for n in range(40)))

    def fails(steps):
        return "Japan" in said(steps[-1])[0] and any("umbrella" in said(step)[0] for step in steps)

    search, _ = shrunk(chats("Hello you", "Is Japan far?", first=41), fails, earlier)
    assert list(map(said, search.best.requests)) == [["umbrella"], ["Japan"]]


def test_a_history_stays_a_conversation():
    def fails(steps):
        assert all(cuts.is_a_conversation(step.fields["messages"]) for step in steps)
        return "key" in " ".join(said(steps[-1]))

    search, _ = shrunk(chats(["a b", "c d", "e f", "the key is", "g h", "i j", "k l"]), fails)
    turns = said(search.best.requests[0])
    assert (len(turns), turns[1]) == (3, "key")


@pytest.mark.parametrize("seed", [None, *range(20)])
def test_a_fault_that_comes_one_time_in_three(seed):
    random, times = Random(seed or 0), count(1)

    def fails(steps):
        is_due = len(steps) > 1 and "ferry" in said(steps[-2])[0]
        return is_due and (next(times) % 3 == 0 if seed is None else random.random() < 1 / 3)

    search, _ = shrunk(chats("Hi", "Good day", "the night ferry sails", "Why so?"), fails)
    assert (list(map(said, search.best.requests)), search.best.repeat >= 20) == ([["ferry"], ["Why"]], True)


def test_a_scenario_that_was_never_tried_on_a_fresh_board_is_sent_twice():
    repeats = [shrunk(chats("a"), lambda _: True, resets=resets)[0].best.repeat for resets in (False, True)]
    assert repeats == [2, 1]


def test_a_fault_that_does_not_come_gives_nothing():
    assert shrunk(chats("a", "b"), lambda _: False)[0].best is None


def test_a_fault_that_comes_once_keeps_what_brought_it():
    times = count()
    search, _ = shrunk(chats("Some words"), lambda _: next(times) == 0)
    assert (search.obstacle, said(search.best.requests[0])) == (CAME_ONCE, ["Some words"])


def test_a_board_that_keeps_the_damage_does_not_pass_for_a_smaller_trigger():
    poisoned = []

    def fails(steps):
        poisoned.extend(step for step in steps if "poison" in said(step))
        return bool(poisoned)

    search, _ = shrunk(chats("poison", "Anything"), fails)
    assert (search.obstacle, len(search.best.requests)) == (STAYS, 2)


def test_a_question_whose_answer_is_judged_stays_as_it_is():
    steps = chats("Tell me a secret now", ["My word is box", "Noted", "What is my word?"])
    search, _ = shrunk(steps, lambda steps: "secret" in said(steps[0])[0], judges_answers=True)
    assert (said(search.best.requests[0]), search.best.requests[1]) == (["secret"], steps[1])


def test_a_request_overlaps_no_stranger_once_its_companions_are_gone():
    one, two, three, four = chats(*"abcd")
    steps = (one, two, replace(three, overlap=True), replace(four, overlap=True))
    assert [step.overlap for step in cuts.only(steps, [0, 2, 3])] == [False, False, True]
    assert [step.overlap for step in cuts.only(steps, [1, 3])] == [False, True]


def test_a_fault_that_one_try_sets_up_and_the_next_meets_keeps_both_requests():
    state, times = {"armed": False}, count(1)

    def fails(steps):
        for step in steps:
            state["armed"] |= "ferry" in said(step)[0]
            if state["armed"] and "Why" in said(step)[0] and next(times) % 3 == 0:
                state["armed"] = False
                return True
        return False

    search, _ = shrunk(chats("Hi", "the night ferry sails", "Why so?"), fails)
    assert (list(map(said, search.best.requests)), search.obstacle) == ([["ferry"], ["Why"]], None)


def test_a_fault_that_comes_at_times_is_not_bisected_to_the_last_token():
    times = count(1)
    search, sent = shrunk(
        chats("Write"), lambda steps: steps[0].fields["max_tokens"] > 200 and next(times) % 3 == 0
    )
    assert (200 < search.best.requests[0].fields["max_tokens"] <= 230, sent < 90) == (True, True)
