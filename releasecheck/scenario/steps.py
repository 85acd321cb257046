"""What a scenario is. The fields of both classes are the keys of its file, so they are a promise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from releasecheck import workloads
from releasecheck.evidence.exchange import Upload

CHAT_PATH = "chat/completions"
MODEL_KEYS = ("model", "model_name")
"""Where a body names its model. Lemonade's own routes use the second."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One request."""

    body: dict[str, Any] | str | None
    """Text is sent as it is, and None makes the request a GET."""
    path: str = CHAT_PATH
    """With a leading slash it starts at the server's root, and otherwise at its API prefix."""
    expect: str | None = None
    pause_s: float = 0.0
    overlap: bool | Literal["first-chunk"] = False
    """It does not wait for earlier replies: it follows the sending of the request before, or its first chunk."""
    hang_up_after: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Upload] = field(default_factory=dict)
    may_refuse: bool | Literal["cleanly"] = False
    """A chat that may be refused cleanly must not get an error such as a plain HTTP 500."""
    may_be_empty: bool = False
    patience: float = 1.0
    """It multiplies --timeout."""
    keep_model: bool = False
    """The body's own model is the point of it, so the model under test does not replace that."""
    restarts_backend: bool = False
    label: str = ""
    origin: int = field(default=0, compare=False)
    """Its number in the record that it was taken from. No file holds this."""

    @property
    def fields(self) -> dict[str, Any]:
        return self.body if isinstance(self.body, dict) else {}

    @property
    def workload(self) -> str | None:
        return "chat" if "messages" in self.fields else workloads.name_at(self.path)

    @property
    def is_chat(self) -> bool:
        return self.path == CHAT_PATH and isinstance(self.body, dict)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    about: str = ""
    requests: tuple[Step, ...]
    repeat: int = 1
    """All the requests are sent so often, for a fault that does not come each time."""
    watch_s: float = 0.0
    """How long the kernel log and the backend are watched after the last request."""
    needs_kernel_log: bool = False
    """The fault shows nowhere else, so without the log there is no pass."""
    row: str | None = None
    """For a fault that only a row can see: it runs after the requests, and has the last word on the answers."""
    seed: str = ""
    """What makes that row send the same requests as when it failed."""

    @property
    def workload(self) -> str:
        """The kind of model that it runs on."""
        asked = [step.workload for step in self.requests if step.workload and not step.keep_model]
        return "chat" if "chat" in asked or not asked else asked[0]
