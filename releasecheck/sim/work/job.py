"""One request to a model that does not chat, and the model that answers it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Job:
    """A healthy reply is written first. A fault then changes what it likes."""

    fields: dict[str, Any]
    """The JSON body, or the form. A file of the form is bytes."""
    previous: "Job | None" = field(default=None, repr=False)
    on_npu: bool = True
    status: int = 200
    reply: Any = None
    hangs: bool = False


@dataclass(frozen=True, kw_only=True)
class Worker:
    workload: str
    model: str
    label: str
    backend: str = "fastflowlm"
    device: str = "npu"
    answer: Callable[[Job], Any]
    """Gives the healthy reply. It raises ValueError for a request that it refuses."""
