"""Faults of a model's thought."""

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

_LOOP = (
    "But wait, I have not yet looked at this from the other side, so let me start over from the question. "
)


@fault("chat-npu", kind="reasoning and tool markup", profile="quick")
def thought_loops(state: State, turn: Turn) -> None:
    """The model thinks though it is told not to, and its thought goes round in a circle until the cap."""
    if turn.said:
        turn.think(
            model.tokenize(f"The answer may be: {turn.said[:40]} {_LOOP * (turn.max_tokens // 20 + 1)}")
        )
