"""A fault that can be planted in the simulated board."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from releasecheck.evidence.options import Profile
from releasecheck.sim.turn import Turn

if TYPE_CHECKING:
    from releasecheck.sim.state import State

Dialect = Literal["lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp"]


@dataclass(frozen=True)
class Fault:
    """It acts on what a request is like (its length, its order, what runs beside it), never on a row's words."""

    name: str
    kind: str
    """The class of field fault that it stands for."""
    row: str
    """The row that should be the first to fail."""
    story: str
    act: "Callable[[State, Turn], None] | Callable[[State], None]"
    when: Literal["chat", "boot", "load", "unload"] = "chat"
    profile: Profile = "standard"
    """The lowest profile that catches it."""
    dialect: Dialect = "lemonade"
    hangs: bool = False
    config: str = ""
    """A config file that the gate needs to see it."""
