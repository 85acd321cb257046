"""Faults that need a certain length, order or overlap of requests."""

import re
from functools import partial

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

lengths = partial(fault, kind="length boundaries")
carried = partial(fault, kind="state between requests")
overlap = partial(fault, kind="overlapping requests")
disconnect = partial(fault, kind="client disconnect")


def _is_overlapped(turn: Turn) -> bool:
    """A request that has sent its last byte may not have been taken off the list yet."""
    streams = [other for other in turn.beside if other.stream and not other.hung_up]
    return any(stream.sent_chunks < len(stream.thought + stream.tokens) for stream in streams)


def _abandoned_before(turn: Turn) -> Turn | None:
    """The previous request, if its client hung up."""
    return turn.previous if turn.previous and turn.previous.hung_up else None


@lengths("chat-npu-lengths", hangs=True)
def hang_at_513(state: State, turn: Turn) -> None:
    """A prompt that leaves one token for its last block of 512 hangs."""
    if turn.prompt_tokens % 512 == 1 and not turn.error:
        turn.mishap = ("hang", 0)


@lengths("chat-npu-lengths")
def garbage_past_900(state: State, turn: Turn) -> None:
    """Above 900 prompt tokens the logits turn to NaN."""
    if turn.prompt_tokens > 900 and not turn.error:
        turn.say("!" * 200)


@lengths("chat-npu-lengths")
def salad_past_1024(state: State, turn: Turn) -> None:
    """Above 1024 prompt tokens the replies are word salad."""
    if turn.prompt_tokens > 1024 and not turn.error:
        turn.say(model.word_salad(turn.question))


@lengths("chat-npu-lengths")
def tail_lost(state: State, turn: Turn) -> None:
    """Only whole blocks of 1024 tokens are prefilled; the rest of a longer prompt is dropped."""
    if turn.prompt_tokens > 1024 and not turn.error:
        kept = model.tokenize(turn.question)[: -(turn.prompt_tokens % 1024 + 64)]
        turn.say(model.answer([{"content": "".join(kept)}]))


@lengths("chat-npu-lengths", dialect="fastflowlm")
def crash_past_2048(state: State, turn: Turn) -> None:
    """The first prompt above 2048 tokens kills the server."""
    if turn.prompt_tokens > 2048 and not turn.error:
        turn.mishap = ("crash", 0)


@carried("chat-npu-state")
def prompt_leak(state: State, turn: Turn) -> None:
    """The rarest word of one conversation turns up in the reply to the next."""
    if turn.previous and not turn.error:
        rare = re.search(r"\b(?=\w*[0-9])(?=\w*[A-Za-z])\w{10,}", turn.previous.question)
        if rare:
            turn.say(f"{rare[0]} {turn.text}")


@carried("chat-npu-state")
def stale_prefix_cache(state: State, turn: Turn) -> None:
    """A prompt that shares a long start with the last one is answered from the last one's cache."""
    is_long = len(turn.question) > 1000 and not turn.error
    if is_long and turn.previous and turn.previous.question[:1000] == turn.question[:1000]:
        turn.say(turn.previous.text)


@carried("chat-npu-state")
def warm_cache_forgets(state: State, turn: Turn) -> None:
    """On a prompt-cache hit only the newest message is seen."""
    if turn.previous and turn.previous.messages == turn.messages[:-2]:
        turn.say(model.answer(turn.messages[-1:]))


@carried("chat-state", dialect="llama.cpp")
def stop_string_lingers(state: State, turn: Turn) -> None:
    """One request's stop strings stay in force for the next."""
    if turn.previous and not turn.stops and not turn.error and (stops := turn.previous.fields.get("stop")):
        turn.stops = stops
        turn.say(turn.text)
        turn.tokens = turn.tokens or ["."]


@overlap("chat-npu-overlap")
def overlap_crash(state: State, turn: Turn) -> None:
    """A second request while one is running kills the backend."""
    if _is_overlapped(turn) or len(turn.beside) > 1:
        turn.mishap = ("crash", 0)


@overlap("chat-npu-overlap")
def replies_swapped(state: State, turn: Turn) -> None:
    """With three requests waiting, one gets another's reply."""
    if len(turn.beside) >= 2:
        turn.say(model.answer(turn.beside[-1].messages))


@overlap("chat-npu-overlap")
def overlap_damage(state: State, turn: Turn) -> None:
    """A burst is answered well, and every reply after it is word salad."""
    if len(turn.beside) >= 2:
        state.counts["bursts"] += 1
    if state.counts["bursts"] and not turn.beside and not turn.error:
        turn.say(model.word_salad(turn.number))


@disconnect("chat-npu-disconnect", hangs=True)
def slot_leak(state: State, turn: Turn) -> None:
    """Each abandoned stream keeps its slot; after ten, nothing is served."""
    if _abandoned_before(turn):
        state.counts["leaked"] += 1
    if state.counts["leaked"] >= 10:
        turn.mishap = ("hang", 0)


@disconnect("chat-npu-disconnect")
def leftover_text(state: State, turn: Turn) -> None:
    """The rest of an abandoned reply opens the next one."""
    if abandoned := _abandoned_before(turn):
        unsent = abandoned.tokens[max(0, abandoned.sent_chunks - len(abandoned.thought)) :]
        turn.say("".join(unsent[:6]) + f" {turn.text}")


@disconnect("chat-npu-disconnect")
def prefill_abort_tdr(state: State, turn: Turn) -> None:
    """A client that leaves during prefill leaves a job stuck on the NPU."""
    abandoned = _abandoned_before(turn)
    if abandoned and abandoned.stream and abandoned.sent_chunks == 0:
        state.machine.log_tdr()


@disconnect("chat-npu-disconnect")
def whole_abort_crash(state: State, turn: Turn) -> None:
    """A client that does not wait for its unstreamed reply takes the backend down."""
    abandoned = _abandoned_before(turn)
    if abandoned and not abandoned.stream:
        turn.mishap = ("crash", 0)
