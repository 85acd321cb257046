"""A site's own rules, as the record keeps them."""

from dataclasses import dataclass
from datetime import date

from releasecheck.evidence.site import SiteCheck


@dataclass(frozen=True, kw_only=True)
class Waiver:
    row: str
    reason: str
    expires: date
    model: str | None = None
    firmware: str | None = None
    kernel: str | None = None
    message: str | None = None
    step: tuple[str, ...] = ()
    fault: tuple[str, ...] = ()

    @property
    def names_a_cause(self) -> bool:
        return bool(self.step or self.fault)

    def __str__(self) -> str:
        scopes = {
            "model": self.model,
            "firmware": self.firmware,
            "kernel": self.kernel,
            "message": self.message,
            "step": " or ".join(self.step),
            "fault": " or ".join(self.fault),
        }
        narrowed = "".join(f", {name} {value!r}" for name, value in scopes.items() if value)
        return f"{self.row}{narrowed}, until {self.expires} ({self.reason})"


@dataclass(frozen=True, kw_only=True)
class SpeedFloor:
    model: str | None = None
    min_tokens_per_s: float | None = None
    max_first_token_s: float | None = None


@dataclass(frozen=True, kw_only=True)
class Policy:
    folder: str = ""
    """Where a site check runs that names no folder of its own."""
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
