"""The row interface."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from releasecheck.evidence.options import PROFILES, Profile
from releasecheck.evidence.result import Status
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.verdict import Verdict

if TYPE_CHECKING:
    from releasecheck.board.board import Board

_NAME = re.compile(r"[^\W_][\w.-]*")
_SCOPES = ("model", "npu-model", "machine", "run")


@dataclass(frozen=True)
class Case:
    """Evidence, and the status that it must get."""

    name: str
    evidence: Evidence
    status: Status
    says: str = ""
    """Words that the message or a warning must hold."""


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    """A row on a model is `chat` or `chat-X`; on an NPU model it is shown as `chat-npu-X`."""
    catches: str
    verdict: Callable[[Evidence], Verdict]
    cases: Callable[[], Iterable[Case]]
    probe: "Callable[[Board], Awaitable[None]] | None" = None
    profile: Profile = "standard"
    """The lowest profile that holds it."""
    scope: Literal["model", "npu-model", "machine", "run"] = "model"
    """It runs on each model, on each NPU model, or once; a `run` row goes last and sees every exchange."""
    order: int = 50
    """Low runs first. Rows that can wedge a server take 80 or more."""
    stressful: bool = False
    """A short sentinel request goes before and after it."""
    diagnoses: bool = False
    """The verdict is also asked when a shared check failed, to word that failure. It cannot overrule it."""
    hardware: bool = False
    """A machine row that needs the NPU, and so skips in a VM."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"a row's name is letters, digits, '-', '_' and '.', not {self.name!r}")
        if self.profile not in PROFILES or self.scope not in _SCOPES:
            raise ValueError(f"{self.name}: the profile is one of {PROFILES}, the scope one of {_SCOPES}")
        if self.per_model and self.name != "chat" and not self.name.startswith("chat-"):
            object.__setattr__(self, "name", f"chat-{self.name}")

    @property
    def per_model(self) -> bool:
        return self.scope in ("model", "npu-model")

    @property
    def npu_name(self) -> str:
        return self.name.replace("chat", "chat-npu", 1)
