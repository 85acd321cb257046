"""What the run was asked to do. It is saved in the record, so it never holds the API key."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.site import SiteCheck

Profile = Literal["quick", "standard", "release"]
PROFILES: tuple[Profile, ...] = ("quick", "standard", "release")


@dataclass(frozen=True, kw_only=True)
class Waiver:
    row: str
    reason: str
    expires: date
    model: str | None = None
    firmware: str | None = None
    kernel: str | None = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class SpeedFloor:
    model: str | None = None
    min_tokens_per_s: float | None = None
    max_first_token_s: float | None = None


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A site's own rules, from the config file."""

    folder: str = ""
    """Where its commands run and its relative paths start."""
    option_keys: tuple[str, ...] = ()
    """The options of `run` that it sets."""
    expected_models: tuple[str, ...] = ()
    min_firmware: str | None = None
    min_kernel: str | None = None
    speed_floors: tuple[SpeedFloor, ...] = ()
    kernel_fail: tuple[str, ...] = ()
    kernel_ignore: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    checks: tuple[SiteCheck, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Options:
    url: str | None = None
    key_set: bool = False
    models: tuple[str, ...] = ()
    all_models: bool = False
    device: Literal["npu", "gpu", "cpu"] | None = None
    profile: Profile = "standard"
    rows: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()
    hardware: Literal["auto", "require", "skip"] = "auto"
    kernel_log: str = "auto"
    timeout_s: float = 120.0
    ready_wait_s: float = 120.0
    settle_s: float | None = None
    seed: int = 0
    tokenizer: str | None = None
    repeat: int = 1
    soak_requests: int = 200
    soak_s: float = 0.0
    idle_s: float = 15.0
    config: str | None = None
    policy: Policy = field(default_factory=Policy)
    baseline: Baseline | None = None
    speed_ratio: float = 0.5
    """This part of the baseline's speed, or less, fails."""
    self_test: bool = False
    simulated: str | None = None
    """For `demo`: the arguments that set up the simulated board, which may be none."""
