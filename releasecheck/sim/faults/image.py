"""Faults of an image with several models, in which the smallest one is sound."""

from functools import partial

from releasecheck.sim.fault import fault
from releasecheck.sim.state import Hosted, State
from releasecheck.sim.turn import Turn

at_boot = partial(fault, kind="set-up", when="boot", needs_all_models=True)


def _refuse(state: State, turn: Turn) -> None:
    turn.error = (500, {"message": "Failed to allocate the buffer object", "type": "server_error"})


@at_boot("chat-npu[sim-3b-NPU]", profile="quick")
def other_recipe_dead(state: State) -> None:
    """The smallest NPU model answers. Those of the other NPU recipe load, and fail each chat."""
    state.plant(
        "chat", _refuse, Hosted("sim-3b-NPU", "ryzenai", "npu", 2), Hosted("sim-7b-NPU", "ryzenai", "npu", 5)
    )


@at_boot("chat-npu[sim-8b-FLM]")
def large_model_dead(state: State) -> None:
    """Only the larger model of the same recipe fails."""
    state.plant("chat", _refuse, Hosted("sim-8b-FLM", "fastflowlm", "npu", 5.6))


@at_boot("models", profile="quick")
def gpu_unused(state: State) -> None:
    """The GPU build finds no GPU and computes on the CPU. The server still says `gpu`."""
    hosted = state.models[-1]
    hosted.device = "gpu"
    state.plant("load", lambda state: hosted.options.update(llamacpp_backend="vulkan"), hosted)
