"""A server that says untrue things about its replies, or frames them wrongly."""

from functools import partial

from releasecheck.sim import model, replies
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import CONTEXT_TOKENS, Turn

metadata = partial(fault, kind="false metadata, ignored parameters")
framing = partial(fault, kind="stream framing and error delivery")


@metadata("chat-npu-limits")
def cap_ignored(state: State, turn: Turn) -> None:
    """An unstreamed reply is generated in blocks of 16 tokens, whatever max_tokens says."""
    if not turn.stream and not turn.error and turn.max_tokens < 16:
        turn.max_tokens = 16
        turn.say(model.answer(turn.messages))


@metadata("chat-npu-limits")
def cut_says_stop(state: State, turn: Turn) -> None:
    """A stream that the cap cut says `stop`."""
    if turn.finish == "length":
        turn.finish = "stop"


@metadata("chat-npu-limits")
def usage_wrong(state: State, turn: Turn) -> None:
    """total_tokens leaves the prompt out."""
    turn.usage["total_tokens"] = len(turn.tokens)


@metadata("chat-limits", dialect="llama.cpp")
def stop_ignored(state: State, turn: Turn) -> None:
    """Stop strings have no effect on a stream."""
    if turn.stops and turn.stream:
        turn.stops = []
        turn.say(turn.said)


@metadata("chat-npu-limits", when="boot")
def any_name_answers(state: State) -> None:
    """A request for an unknown model is answered by another one."""
    state.answers_any_name = True


@metadata("chat-structured", dialect="llama.cpp")
def schema_ignored(state: State, turn: Turn) -> None:
    """A backend that should enforce a JSON schema answers in prose."""
    if turn.schema:
        turn.say(model.answer(turn.messages))


@framing("chat-npu-limits")
def overflow_silent(state: State, turn: Turn) -> None:
    """A prompt that is too long gets an empty stream and no error."""
    if turn.prompt_tokens >= CONTEXT_TOKENS:
        turn.error, turn.mishap = None, ("end", 0)


@framing("chat-limits", dialect="llama.cpp")
def error_unframed(state: State, turn: Turn) -> None:
    """A stream's error comes under HTTP 200 and outside any event, where a client drops it."""
    turn.unframed_error = True


@framing("chat-npu-limits")
def two_finishes(state: State, turn: Turn) -> None:
    """A stream ends twice."""
    turn.extra_event = replies.event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})


@framing("chat-npu-followup", profile="quick")
def broken_event(state: State, turn: Turn) -> None:
    """An event is not JSON when the reply holds a quotation mark."""
    if '"' in turn.text:
        turn.extra_event = b'data: {"choices":[{"delta":{"content":"""}}]}\n\n'


@framing("chat-npu-transcript")
def last_chunk_lost(state: State, turn: Turn) -> None:
    """A stream never flushes its last token."""
    if turn.tokens[1:]:
        turn.chunks = [*turn.tokens[:-1], ""]
