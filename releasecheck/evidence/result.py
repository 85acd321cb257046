"""What was decided."""

from dataclasses import dataclass
from enum import StrEnum

from releasecheck.evidence.machine import Model


class Status(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    UNKNOWN = "UNKNOWN"
    SKIP = "SKIP"
    WAIVED = "WAIVED"


@dataclass(frozen=True, kw_only=True)
class Check:
    """One line of the result: a row, on a model if it needs one."""

    name: str
    row: str
    """The row's own name, which has no `-npu` and no `[MODEL]`."""
    model: Model | None = None
    npu: bool = False
    """A row on an NPU model, or on the NPU model that is missing."""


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
    waivers: tuple[str, ...] = ()
    """Those that cover its failure, each in words."""
    duration_s: float = 0.0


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
    def exit_code(self) -> int:
        return {Status.PASS: 0, Status.FAIL: 1}.get(self.status, 3)
