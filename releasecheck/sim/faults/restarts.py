"""Crashes that Lemonade covers up by starting the backend again."""

from functools import partial

from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

hidden = partial(fault, kind="device hang or loss", profile="quick")


@hidden("models", when="load")
def aborts_while_loading(state: State) -> None:
    """The backend aborts on one start in eight, and Lemonade's second try succeeds without a word."""
    state.aborts_at_start = state.counts["loads"] % 8 == 1


@hidden("chat-npu-followup", when="boot")
def back_with_defaults(state: State) -> None:
    """A model that was loaded with a larger context dies between two requests, and comes back with the default."""

    def die_before_a_long_reply(state: State, turn: Turn) -> None:
        if turn.max_tokens >= 512 and state.once():
            state.die(state.faulty)
            state.load(state.faulty)

    state.load(state.faulty, options={"ctx_size": 8192})
    state.plant("chat", die_before_a_long_reply)
