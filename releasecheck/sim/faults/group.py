"""Declares faults: the function is the act, its name the fault's, and its docstring the story."""

from collections.abc import Callable
from typing import Any, TypeVar

from releasecheck.sim.fault import Fault

_Act = TypeVar("_Act", bound=Callable[..., None])


class Group:
    """The faults of one class."""

    def __init__(self, faults: list[Fault], kind: str, **defaults: Any) -> None:
        self._faults, self._kind, self._defaults = faults, kind, defaults

    def __call__(self, row: str, **details: Any) -> Callable[[_Act], _Act]:
        def declare(act: _Act) -> _Act:
            name, story = act.__name__.replace("_", "-"), act.__doc__ or ""
            self._faults.append(Fault(name, self._kind, row, story, act, **(self._defaults | details)))
            return act

        return declare
