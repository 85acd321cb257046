"""What the server wrote to its own log."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ServerLog:
    """What appeared between two readings of the log. No line is in two of these, and none is from before the run."""

    lines: tuple[str, ...] = ()
    """Those that tell what became of a backend, some before each, and the last few."""
    left_out: int = 0
    unread: str | None = None
    """Why lines are missing for good, or have not been read yet."""


@dataclass(frozen=True)
class Meaning:
    """What one line of a server's log tells."""

    kind: Literal["failed-start", "crash", "found-dead", "load", "unload"]
    """`found-dead` may come long after the death. `load` and `unload` are orderly, and somebody asked for them."""
    summary: str = ""
    model: str | None = None
    """The model that the line names, if it names one."""

    @property
    def is_fault(self) -> bool:
        return self.kind not in ("load", "unload")
