"""Faults that only an everyday client meets: one that leaves settings out, does not stream, or chats for long."""

import json
from functools import partial

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.faults.requests import model_sees
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

carried = partial(fault, kind="state between requests")
markup = partial(fault, kind="reasoning and tool markup")

_HIDDEN_CAP = 256
_LONG_TOKENS = 30
_GOOD_TOKENS = 380


@carried("chat-npu-sanity")
def reply_lags(state: State, turn: Turn) -> None:
    """A short question that follows another of the same kind gets that one's answer."""
    last = turn.previous
    is_alike = last and last.question.split()[-3:] == turn.question.split()[-3:]
    if last and is_alike and len(turn.messages) == 1 and turn.prompt_tokens < 24 and turn.said:
        turn.say(model.answer(last.messages))


@carried("chat-state", dialect="llama.cpp")
def temperature_lingers(state: State, turn: Turn) -> None:
    """A request that names no temperature gets the last one that was named."""
    if "temperature" not in turn.fields and turn.previous and turn.said:
        state.sample_with(turn, turn.fields | {"temperature": turn.previous.settings.get("temperature", 0)})


@carried("chat-state", dialect="llama.cpp")
def zero_keeps_temperature(state: State, turn: Turn) -> None:
    """A temperature of 0 is taken for none, and leaves the last one in force."""
    if not turn.fields.get("temperature") and turn.previous:
        state.sample_with(turn, turn.fields | {"temperature": turn.previous.settings.get("temperature", 0)})


@carried("chat-npu-messages")
def system_lingers(state: State, turn: Turn) -> None:
    """A chat without a system prompt gets that of the request before it."""
    roles = [message.get("role") for message in turn.messages]
    if turn.previous and roles == ["user"] and turn.said:
        earlier = [message for message in turn.previous.messages if message.get("role") == "system"]
        if earlier:
            model_sees(turn, [*earlier, *turn.messages])


@carried("chat-npu-messages")
def own_turns_dropped(state: State, turn: Turn) -> None:
    """Of the model's earlier replies, only the last reaches it."""
    kept = [message for message in turn.messages[:-2] if message.get("role") != "assistant"]
    if kept != turn.messages[:-2] and turn.said:
        model_sees(turn, [*kept, *turn.messages[-2:]])


@fault("chat-npu-sampling", kind="garbage")
def sampled_salad(state: State, turn: Turn) -> None:
    """The sampler draws from the wrong end, so any temperature above 0 gives word salad."""
    if turn.fields.get("temperature", 0) > 0 and turn.said:
        turn.say(model.word_salad(turn.number, words=8))


@fault("chat-npu-followup", kind="garbage", profile="quick", needs_baseline=True)
def sentence_loop(state: State, turn: Turn) -> None:
    """After 380 tokens a story says one sentence again and again, as a healthy small model might."""
    if len(turn.tokens) > _GOOD_TOKENS and "." in turn.tokens:
        good = "".join(turn.tokens[:_GOOD_TOKENS])
        turn.say(good + " The deck was made of oak." * 100)


@fault("chat-npu-sanity", kind="false metadata, ignored parameters")
def cap_lowered(state: State, turn: Turn) -> None:
    """No reply gets more than 256 tokens, whatever max_tokens says."""
    if turn.max_tokens > _HIDDEN_CAP and turn.said:
        turn.max_tokens = _HIDDEN_CAP
        turn.say(turn.said)


@markup("chat-npu-messages")
def tool_result_dropped(state: State, turn: Turn) -> None:
    """The tools reach the prompt, and their results do not."""
    if turn.said and turn.messages[-1].get("role") == "tool":
        model_sees(turn, [*turn.messages[:-1], {"role": "tool", "content": ""}])


@markup("chat-npu-messages")
def unstreamed_turn_runs_on(state: State, turn: Turn) -> None:
    """Only a stream stops at the end token. An unstreamed answer goes on as "assistant"."""
    if not turn.stream and 0 < len(turn.tokens) < 8 and turn.finish == "stop" and len(turn.messages) == 1:
        turn.say(f"{turn.said}assistant\n\n{turn.said}")


@markup("chat-npu-tools")
def call_arguments_lost(state: State, turn: Turn) -> None:
    """Every finished call has `{}` for its arguments."""
    if turn.call and turn.finish == "tool_calls":
        turn.call["function"]["arguments"] = "{}"


@markup("chat-npu-tools")
def call_number_as_string(state: State, turn: Turn) -> None:
    """A call's objects are parsed, and its numbers are left as strings."""
    if turn.call and turn.finish == "tool_calls":
        function = turn.call["function"]
        function["arguments"] = json.dumps(json.loads(function["arguments"], parse_int=str))


@fault("chat-limits", kind="text decoding", dialect="llama.cpp")
def cut_character_error(state: State, turn: Turn) -> None:
    """An unstreamed reply that the cap cuts inside a character is an error."""
    if turn.finish == "length" and not turn.stream and turn.text[-1:] > "\uffff":
        turn.error = (500, {"message": "incomplete UTF-8 string; last byte: 0x9D", "type": "server_error"})


@fault("chat-npu-limits", kind="length boundaries", profile="release")
def context_end_crash(state: State, turn: Turn) -> None:
    """A reply that runs into the end of the context kills the backend."""
    if turn.said and turn.prompt_tokens + len(turn.thought + turn.tokens) > turn.context_tokens:
        turn.mishap = ("crash", turn.context_tokens - turn.prompt_tokens)


@fault("chat-npu-overlap", kind="overlapping requests")
def queue_behind_unstreamed(state: State, turn: Turn) -> None:
    """A request that meets a long unstreamed one in the queue gets an empty reply."""
    long = [each for each in (turn, *turn.beside) if not each.stream and len(each.tokens) > _LONG_TOKENS]
    if long and turn.beside:
        turn.say("")
    elif long:
        turn.slowness = 20  # So that the others are sure to come in time.
