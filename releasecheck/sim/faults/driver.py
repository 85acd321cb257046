"""Faults that only the NPU's driver can show. The lab plants the same ones under the real amdxdna."""

from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn


@fault("chat-npu-proof", kind="set-up")
def fallback_beside_monitor(state: State, turn: Turn) -> None:
    """The backend computes on the CPU, while a monitor keeps the NPU awake. The driver has no busy time."""
    turn.on_npu = False
    state.machine.use_mainline_driver()
    state.machine.monitor_asked(times=50)


@fault("npu-memory", kind="wear")
def buffer_leak(state: State, turn: Turn) -> None:
    """Each request leaves an NPU buffer of 2 MB behind, which is no part of the backend's own memory."""
    if state.faulty.process:
        state.faulty.process.npu_memory_kb += 2048


@fault("chat-npu", kind="device hang or loss", profile="quick")
def failed_job(state: State, turn: Turn) -> None:
    """A job ends in error. The driver counts it as done and logs nothing, so only the reply tells."""
    if state.once():
        turn.error = (200, "runlist failed execution (ERT_CMD_STATE_ERROR)")
