"""Faults that need time: wear, idling, reloading, and speed."""

from functools import partial

from releasecheck.sim import model
from releasecheck.sim.fault import fault
from releasecheck.sim.machine import AUTOSUSPEND_S
from releasecheck.sim.state import State
from releasecheck.sim.turn import Turn

wear = partial(fault, kind="wear", profile="release")
cycles = partial(fault, kind="load, unload and idle", profile="release")
speed = partial(fault, kind="speed")

# More requests than the standard profile sends.
_WORN = 300
_LONG_IDLE_S = AUTOSUSPEND_S + 0.8
# On a board that is slow from the start every reply is right, so only a config's floor can tell.
_FLOORS = '[[speed]]\nmodel = "*-FLM"\nmin_tokens_per_s = 150\nmax_first_token_s = 0.5'


@wear("chat-npu-wear")
def memory_leak(state: State, turn: Turn) -> None:
    """The backend grows by 2 MB with each request."""
    if state.faulty.process:
        state.faulty.process.memory_kb += 2048


@wear("chat-npu-wear")
def file_leak(state: State, turn: Turn) -> None:
    """Each stream leaves a file open."""
    if turn.stream and state.faulty.process:
        state.faulty.process.open_file("anon_inode:dmabuf")


@wear("chat-npu-wear")
def thread_leak(state: State, turn: Turn) -> None:
    """Every fifth request leaves a thread behind."""
    if state.faulty.process and turn.number % 5 == 0:
        state.faulty.process.threads += 1


@wear("chat-npu-wear")
def worn_empty(state: State, turn: Turn) -> None:
    """After 300 requests, one reply in twenty is empty."""
    if turn.number > _WORN and turn.number % 20 == 0:
        turn.say("")


@wear("chat-npu-wear")
def worn_salad(state: State, turn: Turn) -> None:
    """After 300 requests the replies turn to word salad."""
    if turn.number > _WORN:
        turn.say(model.word_salad(turn.question))


@cycles("chat-npu-idle")
def wake_tdr(state: State, turn: Turn) -> None:
    """The first job after autosuspend times out."""
    if turn.idle_s > _LONG_IDLE_S:
        state.machine.log_tdr()


@cycles("chat-npu-idle")
def wake_forgets(state: State, turn: Turn) -> None:
    """Autosuspend loses the cached conversation, and the backend goes on as if it had not."""
    if turn.idle_s > _LONG_IDLE_S and len(turn.messages) > 1:
        turn.say(model.word_salad(turn.question))


@cycles("chat-npu-reload", when="load")
def third_load_fails(state: State) -> None:
    """An unload does not free its NPU context, and the third load finds none."""
    if state.counts["loads"] >= 3:
        state.load_error = "DRM_IOCTL_AMDXDNA_CREATE_HWCTX failed: Invalid argument"


@cycles("chat-npu-reload", when="unload")
def unload_oops(state: State) -> None:
    """Closing the device a second time crashes the driver."""
    if state.counts["loads"] >= 2:
        state.machine.log(
            "Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP"
        )


@cycles("chat-npu-reload", when="load")
def reloads_on_cpu(state: State) -> None:
    """The second load falls back to the CPU."""
    if state.counts["loads"] >= 2:
        state.faulty.device = "cpu"


@speed("chat-npu-wear", profile="release")
def slows_down(state: State, turn: Turn) -> None:
    """After 300 requests the board decodes at a quarter of its speed."""
    if turn.number > _WORN:
        turn.slowness = 4


@speed("chat-npu-speed", profile="quick", config=_FLOORS)
def slow_decode(state: State, turn: Turn) -> None:
    """A leftover power mode decodes at a fifth of the speed. The demo's config sets a floor."""
    turn.slowness = 5


@speed("chat-npu-speed", profile="quick", config=_FLOORS)
def slow_first_token(state: State, turn: Turn) -> None:
    """Each prompt waits 0.7 s for its first token. The demo's config allows 0.5 s."""
    turn.prefill_s = 0.7
