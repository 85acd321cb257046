"""What a comparison needs of a run. A later run's record holds it, and so needs the earlier file no more."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from releasecheck.evidence.kept_replies import KeptReplies
from releasecheck.evidence.result import Status


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How one check ended."""

    name: str
    row: str
    status: Status
    model: str | None = None
    npu: bool = False


@dataclass(frozen=True, kw_only=True)
class Timing:
    """One step of one row, by our own clock."""

    model: str
    row: str
    label: str
    first_token_s: float
    prefilled_tokens: int
    """The part of the prompt that the server did not take from its cache."""
    tokens_per_s: float | None
    tokens: int
    noise: float | None = None
    """How far the pace of a part of the reply typically is from the usual one: 0.1 is a tenth. Short ones have none."""


@dataclass(frozen=True, kw_only=True)
class EasyReply:
    """What a model's workload keeps of its reply to the easy request."""

    model: str
    kept: Any
    fingerprint: str | None = None


@dataclass(frozen=True, kw_only=True)
class Baseline:
    path: str
    started: datetime
    seed: int = 0
    hostname: str = ""
    boot_id: str = ""
    chip: str | None = None
    standings: tuple[Standing, ...] = ()
    timings: tuple[Timing, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    replies: tuple[KeptReplies, ...] = ()
    easy_replies: tuple[EasyReply, ...] = ()
    stories: tuple[KeptReplies, ...] = ()

    def easy_reply_of(self, model: str) -> EasyReply | None:
        return next((each for each in self.easy_replies if each.model == model), None)
