"""Faults that leave every reply fluent. Only an earlier run of the same model can show them."""

from releasecheck.sim import sentences
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn


@fault("chat-npu-drift", kind="garbage", needs_baseline=True)
def drift(state: State, turn: Turn) -> None:
    """A new kernel library computes wrongly. Facts and counts stay right, but a free choice of words often turns."""
    turn.miscompute(sentences.DAMAGE, "the new library")
