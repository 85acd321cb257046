"""What a verdict function returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from releasecheck.errors import ReleasecheckError
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.result import Status
from releasecheck.wire import Reply

_MOST_NAMED = 5


@dataclass(frozen=True)
class KnownDefect:
    """A failure that a backend has as it ships."""

    summary: str
    """Users' waivers quote it, so it never changes."""
    issue: str | None = None
    mend: Callable[[Exchange], Reply] | None = None
    """A reply as it would be without the defect. A defect that has none is named by the row that looks for it."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    message: str
    """Of a failure, the cause in one plain sentence. What does not fit a line is moved below it."""
    warnings: tuple[str, ...] = ()
    requests: tuple[int, ...] = ()
    """The numbers of the requests to blame."""
    parts: tuple[str, ...] = ()
    """Of a failure that is made of separate ones, each of which needs its own waiver."""
    defect: KnownDefect | None = None
    details: tuple[str, ...] = ()
    """Steps, figures and where to look next, each on a line below the message."""
    reworded: str = ""
    """The message that `headed` replaced. A waiver may still quote it."""

    @property
    def in_full(self) -> str:
        return "; ".join((self.message, *self.details))

    @property
    def account(self) -> str:
        """What was seen, without the sentence that `headed` put above it."""
        return self.reworded or self.in_full

    def headed(self, cause: str, details: Iterable[str] | None = None) -> Self:
        """With a new first line. Unless `details` are given, all that it said until now goes below that."""
        below = (self.message, *self.details) if details is None else tuple(details)
        return replace(self, message=cause, details=below, reworded=self.account)


class NoVerdict(ReleasecheckError):
    """Raised by `Evidence` when a step is missing or unusable, so that a verdict need not check each one."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


def passed(message: str, *, warnings: Iterable[str] = (), details: Iterable[str] = ()) -> Verdict:
    return Verdict(Status.PASS, message, tuple(warnings), details=_lines(details))


def failed(
    message: str, *blamed: Exchange, warnings: Iterable[str] = (), details: Iterable[str] = ()
) -> Verdict:
    numbers = tuple(exchange.request.number for exchange in blamed)
    return Verdict(Status.FAIL, message, tuple(warnings), numbers, details=_lines(details))


def _lines(details: Iterable[str]) -> tuple[str, ...]:
    """One string is one line, and not a line for each of its characters."""
    return (details,) if isinstance(details, str) else tuple(map(str, details))


def all_failed(parts: Sequence[str], lead: str = "") -> Verdict:
    named = "; ".join(parts[:_MOST_NAMED])
    if len(parts) > _MOST_NAMED:
        named += f"; and {len(parts) - _MOST_NAMED:,} more"
    return Verdict(Status.FAIL, lead + named, parts=tuple(lead + part for part in parts))


def skipped(reason: str) -> Verdict:
    return Verdict(Status.SKIP, reason)


def unknown(reason: str) -> Verdict:
    return Verdict(Status.UNKNOWN, reason)
