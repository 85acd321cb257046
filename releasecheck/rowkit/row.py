"""The row interface."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from releasecheck import workloads
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.options import PROFILES, Profile
from releasecheck.evidence.result import SCENARIO_PREFIX, Key, Status
from releasecheck.evidence.verdict import Verdict
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.evidence import Evidence

Phase = Literal["discover", "load", "settle"]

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
    """A row on a model is `chat` or `chat-X`; on an NPU model it is shown as `chat-npu-X`. So for each workload."""
    catches: str
    verdict: Callable[[Evidence], Verdict]
    cases: Callable[[], Iterable[Case]]
    probe: Callable[[Board], Awaitable[None]] | None = None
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
    on_larger_models: Literal["standard", "release", "never"] = "release"
    """From which profile on a quick row also runs on the NPU models that a smaller one stands in for."""
    workload: str = "chat"
    """The kind of model that it runs on: `chat`, `embedding`, `reranking` or `transcription`."""
    applies: Callable[[Model, Server], bool] | None = None
    """Whether the image has what the row tests. Where it has not, the row is not planned, and gets no line."""
    phase: Phase | None = None
    """For built-in rows only: it has no probe, and judges what the engine sent in this phase of the run."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"a row's name is letters, digits, '-', '_' and '.', not {self.name!r}")
        if self.profile not in PROFILES or self.scope not in _SCOPES:
            raise ValueError(f"{self.name}: the profile is one of {PROFILES}, the scope one of {_SCOPES}")
        if self.workload not in workloads.KNOWN:
            raise ValueError(f"{self.name}: the workload is one of {tuple(workloads.KNOWN)}")
        stem = workloads.KNOWN[self.workload].row
        if (
            self.per_model
            and self.name.partition("-")[0] != stem
            and not self.name.startswith(SCENARIO_PREFIX)
        ):
            object.__setattr__(self, "name", f"{stem}-{self.name}")

    @property
    def per_model(self) -> bool:
        return self.scope in ("model", "npu-model")

    @property
    def npu_name(self) -> str:
        return Key(self.name, npu=self.per_model).name
