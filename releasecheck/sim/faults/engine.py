"""Faults in what a backend keeps from one request to the next, and in what it puts into the prompt."""

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

_LONG_TOKENS = 400
_PREFILL_CHUNK = 4096


@fault("chat-npu-disconnect", kind="client disconnect", dialect="fastflowlm", when="boot")
def stock_slot_leak(state: State) -> None:
    """As FastFlowLM ships: each stream that its client closes costs one of ten connection slots."""
    state.faulty.flm_defects.leaks_slots = True


@fault("chat-npu-disconnect", kind="client disconnect", hangs=True)
def resent_request_hangs(state: State, turn: Turn) -> None:
    """A request hangs when it is sent again after its client gave up on it during prefill."""
    last = turn.previous
    if last and last.hung_up and last.stream and not last.sent_chunks and last.messages == turn.messages:
        turn.mishap = ("hang", 0)


@fault("chat-npu-state", kind="state between requests", when="boot")
def stock_sticky_settings(state: State) -> None:
    """As FastFlowLM ships: a request's sampling and thinking settings hold for all later ones."""
    state.faulty.flm_defects.keeps_settings = True


@fault("chat-npu-followup", kind="state between requests", profile="quick")
def cached_turn_tdr(state: State, turn: Turn) -> None:
    """Going on from the cache after a long reply times out on the NPU. Reading the same history afresh does not."""
    if turn.previous and turn.cached_tokens and len(turn.previous.tokens) > _LONG_TOKENS:
        state.machine.log_tdr()
        turn.mishap = ("end", 0)


@fault("chat-npu-lengths", kind="length boundaries", dialect="fastflowlm")
def first_chunk_lost(state: State, turn: Turn) -> None:
    """The second chunk of a prefill overwrites the first."""
    if turn.prompt_tokens > _PREFILL_CHUNK and not turn.error:
        kept = model.tokenize(turn.question)[-(turn.prompt_tokens % _PREFILL_CHUNK) :]
        turn.say(model.answer([{"content": "".join(kept)}]))


@fault("chat-npu-tools", kind="reasoning and tool markup", when="boot")
def tools_dropped(state: State) -> None:
    """The tools never reach the prompt of a model that is labelled tool-calling."""

    def drop(_: State, turn: Turn) -> None:
        if turn.tools:
            turn.tools, turn.prompt_tokens = [], model.prompt_tokens(turn.messages)
            turn.say(model.answer(turn.messages))

    state.faulty.labels += ("tool-calling",)
    state.plant("chat", drop)
