"""A board that is slow from the start. Every reply is right, so only a config's floor can tell."""

from releasecheck.sim.fault import Fault
from releasecheck.sim.faults.group import Group
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

FAULTS: list[Fault] = []
_FLOORS = '[[speed]]\nmodel = "*-FLM"\nmin_tokens_per_s = 150\nmax_first_token_s = 0.5'
speed = Group(FAULTS, "speed", profile="quick", config=_FLOORS)


@speed("chat-npu-speed")
def slow_decode(state: State, turn: Turn) -> None:
    """A leftover power mode decodes at a fifth of the speed. The demo's config sets a floor."""
    turn.slowness = 5


@speed("chat-npu-speed")
def slow_first_token(state: State, turn: Turn) -> None:
    """Each prompt waits 0.7 s for its first token. The demo's config allows 0.5 s."""
    turn.prefill_s = 0.7
