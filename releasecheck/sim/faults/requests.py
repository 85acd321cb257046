"""Faults that show only in requests as clients send them: sampled, uncapped, with a system prompt or tools."""

import json
from collections.abc import Sequence
from functools import partial

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.model import Message
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

ignored = partial(fault, kind="false metadata, ignored parameters")
markup = partial(fault, kind="reasoning and tool markup")

_HIDDEN_CAP = 128


def model_sees(turn: Turn, messages: Sequence[Message]) -> None:
    """The counts and the reply are those of these messages."""
    turn.prompt_tokens += model.prompt_tokens(messages) - model.prompt_tokens(turn.messages)
    sent, turn.messages = turn.messages, list(messages)
    turn.write_healthy_reply()
    turn.messages = sent


@fault("chat-npu-sampling", kind="garbage")
def sampling_nan(state: State, turn: Turn) -> None:
    """Any temperature above 0 gives "!!!!"."""
    if turn.fields.get("temperature", 0) > 0:
        turn.tokens, turn.finish = ["!"] * turn.max_tokens, "length"


@ignored("chat-npu-sampling")
def temperature_ignored(state: State, turn: Turn) -> None:
    """Every reply is greedy, whatever the temperature."""
    if turn.fields.get("temperature", 0) > 0 and turn.said:
        state.sample_with(turn, turn.fields | {"temperature": 0})


@ignored("chat-npu-sampling")
def hidden_cap(state: State, turn: Turn) -> None:
    """A request with no max_tokens is cut after 128 tokens."""
    if "max_tokens" not in turn.fields and turn.said:
        turn.max_tokens = _HIDDEN_CAP
        turn.say(turn.said)


@ignored("chat-npu-messages")
def system_dropped(state: State, turn: Turn) -> None:
    """A system prompt never reaches the model."""
    kept = [message for message in turn.messages if message.get("role") != "system"]
    if kept != turn.messages and turn.said:
        model_sees(turn, kept)


@fault("chat-npu-messages", kind="state between requests")
def refusal_loses_history(state: State, turn: Turn) -> None:
    """A refused request empties the cache, and the next turn goes on as if the cache still held the history."""
    if turn.previous and turn.previous.error and len(turn.messages) > 2 and turn.said:
        model_sees(turn, turn.messages[-1:])


@markup("chat-npu-messages")
def tool_result_cut(state: State, turn: Turn) -> None:
    """A tool's result loses its last three tokens."""
    if turn.said and turn.messages[-1].get("role") == "tool":
        kept = "".join(model.tokenize(turn.question)[:-3])
        model_sees(turn, [*turn.messages[:-1], {"role": "tool", "content": kept}])


@markup("chat-npu-messages")
def turn_never_ends(state: State, turn: Turn) -> None:
    """The end token does not stop a short answer, and the model goes on as "assistant" until the cap."""
    if 0 < len(turn.tokens) < 8 and turn.finish == "stop" and len(turn.messages) == 1 and not turn.schema:
        turn.say(f"{turn.said}assistant\n\n{model.answer([{'content': 'Tell a story.'}])}")


@fault("chat-npu-messages", kind="length boundaries")
def words_missed(state: State, turn: Turn) -> None:
    """The model misses the fifth word of a message of nine or ten. The counts are right, and the reply is fluent."""
    words = turn.question.split(" ")
    if turn.said == turn.question and len(words) in (9, 10) and turn.question.isascii():
        turn.say(" ".join(words[:4] + words[5:]))


@markup("chat-npu-tools")
def call_name_garbled(state: State, turn: Turn) -> None:
    """A call's name keeps a piece of the markup around it."""
    if turn.call:
        turn.call["function"]["name"] += "<|channel|>commentary"


@markup("chat-npu-tools")
def call_not_offered(state: State, turn: Turn) -> None:
    """Every call names a tool that was never offered."""
    if turn.call:
        turn.call["function"]["name"] = "tool_call"


@markup("chat-npu-tools")
def call_finish_unknown(state: State, turn: Turn) -> None:
    """An unstreamed call ends with `tool_calling`, as in FastFlowLM before 0.9.40."""
    if turn.finish == "tool_calls" and not turn.stream:
        turn.finish = "tool_calling"


@markup("chat-npu-tools")
def call_only_streamed(state: State, turn: Turn) -> None:
    """Only a stream has a call. An unstreamed reply has the words that came before it."""
    if turn.call and not turn.stream:
        turn.say("I will do that now.")


@markup("chat-npu-tools")
def call_values_as_strings(state: State, turn: Turn) -> None:
    """Numbers and objects in a call's arguments are turned into strings."""
    if turn.call and turn.finish == "tool_calls":
        function = turn.call["function"]
        given = json.loads(function["arguments"])
        spelt = {name: json.dumps(value) for name, value in given.items() if not isinstance(value, str)}
        function["arguments"] = json.dumps(given | spelt)


@markup("chat-npu-tools")
def cut_call_finished(state: State, turn: Turn) -> None:
    """As FastFlowLM ships: an unstreamed call that the cap cut ends with `tool_calls`."""
    if turn.call and not turn.stream:
        turn.finish = "tool_calls"


@markup("chat-npu-tools")
def cut_call_as_markup(state: State, turn: Turn) -> None:
    """A call that the cap cut is left in the content as markup."""
    if turn.call and turn.finish == "length":
        function = turn.call["function"]
        turn.say(f'<tool_call>{{"name": "{function["name"]}", "arguments": {function["arguments"]}')
