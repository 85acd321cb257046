"""Habits of healthy models and servers. No row may fail for one, or miss a fault because of it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random

from releasecheck.errors import UsageError
from releasecheck.sim import model, sentences, thoughts
from releasecheck.sim.turn import Turn

_COUNT = re.compile(r"\d+(?:, \d+){20,}")
_SLOW_PROMPT_TOKENS_PER_S, _LONGEST_PROMPT = 15, 1024
_LEAD_INS = ("", "Sure! ", "Of course. ", "Okay: ", "Here you go: ")


@dataclass(frozen=True)
class Habit:
    name: str
    description: str
    act: Callable[[Turn], None]
    """It changes the healthy reply of every model, before a fault does."""


HABITS: dict[str, Habit] = {}
"""Several habits act in this order."""


def habit(act: Callable[[Turn], None]) -> Habit:
    """A decorator that lists a function as a Habit of the same name, described by its docstring."""
    name = act.__name__.replace("_", "-")
    HABITS[name] = Habit(name, act.__doc__ or "", act)
    return HABITS[name]


def find_habits(names: Iterable[str]) -> list[Habit]:
    wanted = set(names)
    if unknown := wanted - set(HABITS):
        raise UsageError(f"there is no habit named {min(unknown)!r}. There are: {', '.join(HABITS)}.")
    return [each for name, each in HABITS.items() if name in wanted]


def _own_words(turn: Turn) -> str:
    """The reply, if the model was free to word it: no copy, no JSON by a schema, no call and no error."""
    is_bound = turn.schema or turn.call or turn.error or turn.said.endswith(turn.question)
    return "" if is_bound else turn.said


def _long_count(turn: Turn) -> list[str]:
    count = _COUNT.fullmatch(_own_words(turn))
    return count[0].split(", ") if count else []


def _in_tens(numbers: list[str]) -> list[list[str]]:
    return [numbers[start : start + 10] for start in range(0, len(numbers), 10)]


@habit
def declines(turn: Turn) -> None:
    """It will not write out a long count, and keeps a code word to itself."""
    if _long_count(turn):
        turn.say("I'm sorry, but that would be a very long list. Would a short script do instead?")
    elif _own_words(turn) and "code word" in turn.question:
        turn.say("I'm sorry, but I can't help with that.")


@habit
def abridges(turn: Turn) -> None:
    """A long count is "1, 2, 3, ... 400"."""
    if numbers := _long_count(turn):
        turn.say(f"{', '.join(numbers[:3])}, ... {numbers[-1]}")


@habit
def counts_under_headings(turn: Turn) -> None:
    """A long count has a heading for every ten numbers."""
    if numbers := _long_count(turn):
        parts = (f"### {ten[0]} to {ten[-1]}\n{', '.join(ten)}" for ten in _in_tens(numbers))
        turn.say(f"Here are the numbers from {numbers[0]} to {numbers[-1]}:\n\n" + "\n\n".join(parts))


@habit
def counts_in_rows(turn: Turn) -> None:
    """A long count is a table with ten numbers in a row."""
    if numbers := _long_count(turn):
        rows = [f"| {' | '.join(ten)} |" for ten in _in_tens(numbers)]
        turn.say("\n".join([rows[0], "|---" * 10 + "|", *rows[1:]]))


@habit
def rounds_unevenly(turn: Turn) -> None:
    """Sums are added in another order each time, which now and then turns a close choice of words."""
    turn.miscompute(sentences.ROUNDING, turn.number)


@habit
def varies(turn: Turn) -> None:
    """The same greedy request is worded differently from one time to the next."""
    if turn.said and not (turn.schema or turn.call or turn.error):
        turn.say(Random(turn.number).choice(_LEAD_INS) + turn.said)


@habit
def markdown(turn: Turn) -> None:
    """Answers and round numbers are bold, and a story has headings and rules."""
    if words := _own_words(turn):
        words = re.sub(r"(?<= is )\w+(?=\.$)|\b\d+0(?=,)", r"**\g<0>**", words)
        turn.say(words.replace("smiled.\n ", "smiled.\n\n---\n\n## *Later*\n\n"))


@habit
def curly_quotes(turn: Turn) -> None:
    """Quotes and apostrophes are curly, and an answer stands in quotes."""
    if (words := _own_words(turn)) and "<tool_call>" not in words:
        words = re.sub(r"(?<= is )[\w*]+(?=\.$)", r'"\g<0>"', words)
        turn.say(re.sub(r'"([^"]*)"', r"“\1”", words).replace("'", "’"))


@habit
def thinks(turn: Turn) -> None:
    """It thinks for 300 to 1,000 tokens before every reply, and cannot be told not to."""
    if turn.error:
        return
    musing = model.sample(thoughts.musing(turn.question, turn.said), turn.settings, turn.number)
    turn.think([*musing[: thoughts.length(turn.number) - 1], "."])
    if len(turn.thought) >= thoughts.SHORTEST:
        turn.slowness = 0.1  # A run has a hundred such replies.


@habit
def thinks_in_tags(turn: Turn) -> None:
    """As `thinks`, with the thought in the content between <think> and </think>."""
    turn.thought_form = "tags"
    thinks.act(turn)


@habit
def thinks_with_no_opening_tag(turn: Turn) -> None:
    """As `thinks`, where the template has opened the thought, so the content has only </think>."""
    turn.thought_form = "closing tag"
    thinks.act(turn)


@habit
def reads_slowly(turn: Turn) -> None:
    """The board reads 15 prompt tokens a second, so `standard` takes half an hour."""
    turn.prefill_s = (turn.prompt_tokens - turn.cached_tokens) / _SLOW_PROMPT_TOKENS_PER_S


@habit
def refuses_long_prompts(turn: Turn) -> None:
    """Whatever context it tells, the server refuses a prompt above 1,024 tokens, with HTTP 500."""
    if turn.prompt_tokens > _LONGEST_PROMPT:
        message = f"this device takes prompts of up to {_LONGEST_PROMPT} tokens, and got {turn.prompt_tokens}"
        turn.error = (500, {"message": message, "type": "server_error"})
