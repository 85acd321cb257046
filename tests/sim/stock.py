"""A simulated board with FastFlowLM as it ships, and a model of a real family."""

from contextlib import contextmanager

from releasecheck import run_gate
from releasecheck.sim import Fault, SimulatedBoard
from releasecheck.sim.flm import Defects


@contextmanager
def stock_board(dialect, tag="llama3.2:1b", also=None, key=None):
    """Its model is loaded. `also` is a further fault, as a hook on each chat."""
    board = SimulatedBoard(dialect, also and Fault("also", "", "", "", also, dialect=dialect), key)
    state = board.state
    del state.models[1:]
    hosted = state.models[0]
    hosted.id = tag if dialect == "fastflowlm" else f"{tag.replace(':', '-')}-FLM"
    hosted.flm_defects = Defects(leaks_slots=True, keeps_settings=True)
    with board:
        state.load(hosted)
        yield board


def gate(board, **keys):
    keys = {"url": board.url, "kernel_log": board.kernel_log, "settle": 0, "device": "npu", "seed": 1} | keys
    return run_gate(hardware="require", skip=["npu", "chat-npu-proof"], **keys)
