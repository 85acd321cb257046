"""A simulated board with planted faults, for `demo` and the tests. `run` never falls back to it."""

from releasecheck.sim.board import SimulatedBoard
from releasecheck.sim.fault import Fault
from releasecheck.sim.faults import FAULTS, find_fault

__all__ = ["FAULTS", "Fault", "SimulatedBoard", "find_fault"]
