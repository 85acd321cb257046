"""A fault that can be planted in the simulated board."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from releasecheck.evidence.options import Profile
from releasecheck.sim.state import Dialect, Hook, Moment


@dataclass(frozen=True)
class Fault:
    """It acts on what a request is like (its length, its order, what runs beside it), never on a row's words."""

    name: str
    kind: str
    """The class of field fault that it stands for."""
    row: str
    """The row that should be the first to fail."""
    description: str
    act: Hook
    when: Moment = "chat"
    profile: Profile = "standard"
    """The lowest profile that catches it."""
    dialect: Dialect = "lemonade"
    hangs: bool = False
    needs_all_models: bool = False
    """It lies in another model than the smallest one on the NPU."""
    needs_baseline: bool = False
    """The gate sees it only against a run of the healthy board."""
    workload: str | None = None
    """It lies in a model of this workload, which the board then has."""
    config: str = ""
    """A config file that the gate needs to see it."""


def fault(row: str, *, kind: str, **details: Any) -> Callable[[Hook], Fault]:
    """A decorator that makes a function into a Fault of the same name, described by its docstring."""
    return lambda act: Fault(act.__name__.replace("_", "-"), kind, row, act.__doc__ or "", act, **details)
