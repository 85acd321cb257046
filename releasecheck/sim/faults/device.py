"""Faults of the board's set-up, and of the NPU itself."""

import threading
from functools import partial

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

device = partial(fault, kind="device hang or loss", profile="quick")
set_up = partial(fault, kind="set-up", profile="quick", when="boot")

_LONG_TOKENS = 400


def _has_long_history(turn: Turn) -> bool:
    replies = [message for message in turn.messages if message.get("role") == "assistant"]
    return any(model.prompt_tokens([reply]) > _LONG_TOKENS for reply in replies)


def _follows_long_reply(turn: Turn) -> bool:
    return turn.previous is not None and len(turn.previous.tokens) > _LONG_TOKENS


@device("chat-npu-followup")
def followup_tdr(state: State, turn: Turn) -> None:
    """The second turn of a chat returns 0 chunks and a made-up [DONE], and the kernel logs a TDR."""
    if _has_long_history(turn) and state.once():
        state.machine.log_tdr()
        turn.mishap = ("end", 0)


@device("chat-npu-followup")
def tdr_with_answer(state: State, turn: Turn) -> None:
    """The request after a long reply is answered well, but the NPU was reset on the way."""
    if _follows_long_reply(turn):
        state.machine.log_tdr()


@device("chat-npu-followup")
def old_driver_tdr(state: State, turn: Turn) -> None:
    """A long reply trips the timeout of an older driver, whose line does not say TDR."""
    if len(turn.tokens) > _LONG_TOKENS:
        state.machine.log_npu("aie2_tdr_work: Device isn't making progress... Count 1")


@device("kernel-log")
def late_tdr(state: State, turn: Turn) -> None:
    """Every reply is good; a TDR is logged once the traffic has stopped."""

    def log_when_quiet() -> None:
        last_busy = None
        while not state.stopping.wait(0.3):
            if last_busy == state.last_busy and not any(hosted.running for hosted in state.models):
                state.machine.log_tdr()
                return
            last_busy = state.last_busy

    if state.once():
        threading.Thread(target=log_when_quiet, daemon=True).start()


@device("chat-npu")
def iommu_fault(state: State, turn: Turn) -> None:
    """The NPU writes outside its mappings, and the job still succeeds."""
    state.machine.log_npu(
        "AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0001 address=0x7f001000 flags=0x0007]"
    )


@device("chat-npu-followup")
def hidden_restart(state: State, turn: Turn) -> None:
    """The backend dies on a long history; Lemonade reloads it and replays the request without a word."""
    if _has_long_history(turn) and state.once():
        turn.mishap = ("crash", 0)


@device("chat-npu-followup", dialect="lemonade-10.7")
def made_up_done(state: State, turn: Turn) -> None:
    """The backend dies in a long reply, and Lemonade 10.7 ends the stream with [DONE] anyway."""
    if len(turn.tokens) > 200:
        turn.mishap = ("crash", 200)


@device("chat-npu-followup", dialect="fastflowlm")
def oom_kill(state: State, turn: Turn) -> None:
    """The kernel kills `flm serve` in a long reply."""
    if len(turn.tokens) > 300 and (process := state.faulty.process):
        state.machine.log(f"Out of memory: Killed process {process.pid} ({process.name}) total-vm:9000000kB")
        turn.mishap = ("crash", 300)


@device("chat-npu-followup", hangs=True)
def stall(state: State, turn: Turn) -> None:
    """A long reply stops after 100 tokens, and keep-alive pings come for ever."""
    if len(turn.tokens) > 100:
        turn.mishap = ("hang", 100)


@device("chat-npu-followup")
def prefill_error(state: State, turn: Turn) -> None:
    """A long history times out on the NPU; the error comes under HTTP 200, glued to [DONE]."""
    if _has_long_history(turn):
        turn.error = (200, "runlist failed execution (ERT_CMD_STATE_TIMEOUT)")


@device("chat-npu-repeats", profile="release")
def one_in_three(state: State, turn: Turn) -> None:
    """One in three runs of the same longer request ends in a TDR."""
    previous = turn.previous
    if previous and previous.fields == turn.fields and not previous.hung_up and len(turn.tokens) >= 64:
        state.counts["same"] += 1
        if state.counts["same"] % 3 == 0:
            state.machine.log_tdr()


@set_up("lemonade")
def server_down(state: State) -> None:
    """The image's server did not start."""
    state.stop_listening()


@set_up("npu")
def npu_absent(state: State) -> None:
    """The NPU is switched off in the firmware."""
    state.machine.unplug_npu()


@set_up("npu")
def npu_unbound(state: State) -> None:
    """The image lacks the NPU's firmware, so the driver did not bind."""
    state.machine.log_npu(
        "[drm] *ERROR* aie2_init: failed to request_firmware amdnpu/17f0_11/npu.sbin, ret -2", uptime_s=3.5
    )
    state.machine.bind(None)


@set_up("npu")
def npu_vfio(state: State) -> None:
    """The NPU is reserved for a VM."""
    state.machine.bind("vfio-pci")


@set_up("models")
def npu_model_vanished(state: State) -> None:
    """FastFlowLM is not ready, so Lemonade lists none of its models."""
    state.models.remove(state.faulty)


@set_up("models")
def load_fails(state: State) -> None:
    """The NPU model does not load."""
    state.load_error = "FLM NPU validation failed: memlock limit too low"


@set_up("models")
def loads_on_cpu(state: State) -> None:
    """The NPU model loads, and health says that it is on the CPU."""
    state.faulty.device = "cpu"


@set_up("chat-npu-proof", when="chat", profile="standard")
def cpu_fallback(state: State, turn: Turn) -> None:
    """Health says NPU, the answers are right, and the NPU sleeps through them."""
    turn.on_npu = False
