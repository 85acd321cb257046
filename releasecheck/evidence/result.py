"""What was decided."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

from releasecheck.evidence.machine import Model
from releasecheck.evidence.thinking import Thinking


class Status(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    UNKNOWN = "UNKNOWN"
    SKIP = "SKIP"
    WAIVED = "WAIVED"


EXIT_CODES = {Status.PASS: 0, Status.FAIL: 1, Status.UNKNOWN: 3}
"""By a run's status."""
SCENARIO_PREFIX = "scenario-"
"""A scenario's row is named for its file, on an NPU model as on any other."""


class Key(NamedTuple):
    """Which check this is, whatever it is called. With the number of a round, it names one run of it."""

    row: str
    model: str | None = None
    npu: bool = False

    @property
    def name(self) -> str:
        """The name of its line, without the model."""
        if self.row.startswith(SCENARIO_PREFIX):
            return self.row
        workload, dash, rest = self.row.partition("-")
        return f"{workload}-npu{dash}{rest}" if self.npu else self.row


@dataclass(frozen=True, kw_only=True)
class Check:
    """One line of the result: a row, on a model if it needs one."""

    name: str
    row: str
    """The row's own name, which has no `-npu` and no `[MODEL]`."""
    model: Model | None = None
    npu: bool = False
    """A row on an NPU model, or on the NPU model that is missing."""

    @classmethod
    def of(cls, row: str, model: Model | None = None, *, npu: bool = False) -> Self:
        return cls(name=Key(row, npu=npu).name, row=row, model=model, npu=npu)

    @property
    def key(self) -> Key:
        return Key(self.row, self.model.id if self.model else None, self.npu)

    def with_model_in_name(self) -> Self:
        return replace(self, name=f"{self.key.name}[{self.model.id}]") if self.model else self


@dataclass(frozen=True, kw_only=True)
class Result:
    name: str
    status: Status
    message: str
    model: str | None = None
    hardware: bool = False
    warnings: tuple[str, ...] = ()
    requests: tuple[int, ...] = ()
    """The numbers of the requests to blame."""
    kernel_lines: tuple[str, ...] = ()
    repeat_command: str | None = None
    waiver_to_paste: str | None = None
    """For a known defect of the backend: the lines of a config that waive it, and nothing else."""
    waivers: tuple[str, ...] = ()
    """Those that cover its failure, each in words."""
    duration_s: float = 0.0
    server_lines: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    """Steps, figures and where to look next, each on a line below the message."""

    @property
    def in_full(self) -> str:
        return "; ".join((self.message, *self.details))

    @property
    def log_lines(self) -> tuple[str, ...]:
        """The lines of both logs, each after the name of its own."""
        kernel = (f"kernel: {line}" for line in self.kernel_lines)
        return (*kernel, *(f"server: {line}" for line in self.server_lines))


@dataclass(frozen=True, kw_only=True)
class Speed:
    """One model's speed, as medians over its plain streamed replies, and what the run cost on it."""

    model: str
    first_token_s: float | None
    tokens_per_s: float | None
    timed_replies: int
    requests: int
    generated_tokens: int
    prompt_tokens: int
    thinking: Thinking | None = None
    thought_tokens: int = 0
    """About so many of the generated tokens were thoughts."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: Status
    summary: str
    """What stands in brackets on the RESULT line."""
    results: tuple[Result, ...]
    speeds: tuple[Speed, ...] = ()
    notes: tuple[str, ...] = ()
    """The footer: what this run did not look at."""

    @property
    def result(self) -> Status:
        """The status, by the name that it has in the JSON report."""
        return self.status

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]
