"""Replies that end properly and hold the wrong text."""

import json
import re
from functools import partial
from random import Random

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

garbage = partial(fault, kind="garbage")
decoding = partial(fault, kind="text decoding")
markup = partial(fault, kind="reasoning and tool markup")

_DECAY_TOKEN, _SALAD_TOKEN = 280, 400
# Characters, by their length in UTF-8.
_TWO_BYTES, _MORE_BYTES = re.compile("[\x80-\u07ff]"), re.compile("[^\x00-\u07ff]")


@garbage("chat-npu", profile="quick")
def slashes(state: State, turn: Turn) -> None:
    """Every reply is ////////."""
    turn.say("/" * turn.max_tokens * 2)


@garbage("chat-npu", profile="quick")
def reserved_tokens(state: State, turn: Turn) -> None:
    """Two good tokens, then a reserved one for ever."""
    turn.tokens = [*turn.tokens[:2], *["<unused49>"] * (turn.max_tokens - 2)]


@garbage("chat-npu", profile="quick")
def bpe_markers(state: State, turn: Turn) -> None:
    """The detokenizer leaves its marker where each space should be."""
    turn.tokens = [token.replace(" ", "Ġ") for token in turn.tokens]


@garbage("chat-npu")
def word_salad(state: State, turn: Turn) -> None:
    """Every reply is made of syllables that match no pattern."""
    turn.say(model.word_salad(turn.question))


@garbage("chat-npu-followup")
def late_decay(state: State, turn: Turn) -> None:
    """A reply starts well and turns to word salad at token 280."""
    if len(turn.tokens) > _DECAY_TOKEN:
        turn.say(f"{''.join(turn.tokens[:_DECAY_TOKEN])} {model.word_salad(turn.question)}")


@garbage("chat-npu-followup", profile="quick")
def late_word_salad(state: State, turn: Turn) -> None:
    """After 400 tokens a reply goes on with its own words, in no order."""
    if len(turn.tokens) > _SALAD_TOKEN:
        words = [token for token in turn.tokens if token.strip().isalpha()]
        shuffled = Random(turn.question).sample(words, len(words))
        turn.say("".join(turn.tokens[:_SALAD_TOKEN] + shuffled))


@garbage("chat-npu-sanity")
def late_loop(state: State, turn: Turn) -> None:
    """After 100 tokens a reply says its last twelve again and again."""
    if len(turn.tokens) > 100:
        turn.say("".join(turn.tokens[:100] + turn.tokens[88:100] * 50))


@decoding("chat-npu-bytes")
def wrong_byte(state: State, turn: Turn) -> None:
    """The tokenizer maps byte 0x9C wrongly: each character that holds it comes out as U+FFFD."""
    turn.tokens = ["".join("\ufffd" if 0x9C in c.encode() else c for c in token) for token in turn.tokens]


@decoding("chat-npu-transcript")
def half_characters(state: State, turn: Turn) -> None:
    """A stream decodes each token alone, so a long character becomes U+FFFD."""
    turn.chunks = [_MORE_BYTES.sub("\ufffd", token) for token in turn.tokens]


@decoding("chat-npu-bytes")
def dropped_accents(state: State, turn: Turn) -> None:
    """Two-byte characters vanish without a trace."""
    turn.tokens = [_TWO_BYTES.sub("", token) for token in turn.tokens]


@decoding("chat-npu-bytes")
def mojibake(state: State, turn: Turn) -> None:
    """Accented letters are read as Latin-1 and encoded again."""
    turn.tokens = [_TWO_BYTES.sub(lambda c: c[0].encode().decode("latin-1"), token) for token in turn.tokens]


@decoding("chat-tokenizer", dialect="llama.cpp", when="boot")
def tokenizer_drops_byte(state: State) -> None:
    """The tokenize route loses byte 0xAD."""
    state.lost_byte = 0xAD


@markup("chat-structured", dialect="llama.cpp")
def stop_token_after_json(state: State, turn: Turn) -> None:
    """Constrained decoding emits the grammar's terminal token: {...}<|endoftext|>."""
    if turn.schema:
        turn.tokens.append("<|endoftext|>")


@markup("chat-npu-reasoning")
def thought_in_answer(state: State, turn: Turn) -> None:
    """An unstreamed reply keeps the thought and its closing tag in the content; a stream splits it off."""
    if turn.thought and not turn.stream:
        turn.tokens, turn.thought = [*turn.thought, "</think>", *turn.tokens], []


@markup("chat-npu-tools")
def tool_call_as_text(state: State, turn: Turn) -> None:
    """A stream gives a tool call as markup in the content."""
    if turn.call and turn.stream and turn.finish == "tool_calls":
        function = turn.call["function"]
        call = {"name": function["name"], "arguments": json.loads(function["arguments"])}
        turn.say(f"<tool_call>{json.dumps(call, ensure_ascii=False)}</tool_call>")


@markup("chat-npu-tools")
def tool_arguments_cut(state: State, turn: Turn) -> None:
    """A streamed tool call loses the end of its arguments."""
    if turn.call and turn.stream:
        turn.call["function"]["arguments"] = turn.call["function"]["arguments"][:-2]


@markup("chat-npu-tools")
def tool_arguments_ascii(state: State, turn: Turn) -> None:
    """Non-ASCII characters drop out of a tool call's arguments."""
    if turn.call:
        function = turn.call["function"]
        function["arguments"] = function["arguments"].encode("ascii", "ignore").decode()


@markup("chat-npu-tools")
def tool_result_error(state: State, turn: Turn) -> None:
    """A history that holds a tool's result breaks the chat template."""
    if any(message.get("role") == "tool" for message in turn.messages):
        turn.error = (200, "[json.exception.type_error.302] type must be string, but is null")
