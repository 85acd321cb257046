"""Faults that come only while two models are at work. Each model is sound alone."""

from functools import partial

from releasecheck.sim.fault import fault
from releasecheck.sim.state import Hosted, State
from releasecheck.sim.turn import Turn
from releasecheck.sim.work import find_worker
from releasecheck.sim.work.job import Job

beside = partial(fault, "chat-npu-contention", kind="overlapping requests", when="boot")
# Models that share the memory bus are slower. It also keeps two requests overlapping on a busy machine.
_SLOWNESS = 8
_NEVER = 1e6


def with_a_gpu_model(state: State, *, max_models: int = 2) -> Hosted:
    """The healthy board. Lemonade's own default is one chat model at a time."""
    hosted = Hosted("sim-3b-GGUF", "llama.cpp", "gpu", 2)
    state.models.append(hosted)
    state.default_build, state.max_models = "vulkan", max_models
    # It is the only one of its recipe, since the recipe's build decides the device.
    state.models[:] = [each for each in state.models if each.device != "cpu"]
    return hosted


@beside()
def tdr_beside_gpu(state: State) -> None:
    """The NPU times out on a chat that starts while the iGPU is generating."""
    on_npu, on_gpu = state.faulty, with_a_gpu_model(state)

    def on_chat(state: State, turn: Turn) -> None:
        if state.faulty is on_gpu:
            turn.slowness = _SLOWNESS if on_npu.process else 1
        elif on_gpu.running:
            state.machine.log_tdr()
            turn.mishap = ("end", 0)

    state.plant("chat", on_chat, on_npu, on_gpu)


@beside(hangs=True)
def hangs_beside_npu_work(state: State) -> None:
    """A chat stops for good when a second NPU model gets a job in the middle of it."""
    chat = state.faulty
    state.serve(find_worker("embedding"))

    def on_chat(state: State, turn: Turn) -> None:
        # The second model has worked since the chat before.
        if state.counts.pop("jobs", 0) and turn.previous:
            turn.slowness = _SLOWNESS

    def on_work(state: State, job: Job) -> None:
        state.counts["jobs"] += 1
        for turn in chat.running:
            turn.slowness = _NEVER

    state.faulty_workload, state.hooks["work"] = "embedding", on_work
    state.plant("chat", on_chat)
