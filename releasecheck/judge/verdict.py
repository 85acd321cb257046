"""What a verdict function returns."""

from collections.abc import Iterable
from dataclasses import dataclass

from releasecheck.errors import ReleasecheckError
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.result import Status


@dataclass(frozen=True)
class Verdict:
    status: Status
    message: str
    warnings: tuple[str, ...] = ()
    requests: tuple[int, ...] = ()
    """The numbers of the requests to blame."""


class NoVerdict(ReleasecheckError):
    """Raised by `Evidence` when a step is missing or unusable, so that a verdict need not check each one."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


def passed(message: str, *, warnings: Iterable[str] = ()) -> Verdict:
    return Verdict(Status.PASS, message, tuple(warnings))


def failed(message: str, *blamed: Exchange, warnings: Iterable[str] = ()) -> Verdict:
    return Verdict(Status.FAIL, message, tuple(warnings), tuple(e.request.number for e in blamed))


def skipped(reason: str) -> Verdict:
    return Verdict(Status.SKIP, reason)


def unknown(reason: str) -> Verdict:
    return Verdict(Status.UNKNOWN, reason)


def quote(text: str, limit: int = 60) -> str:
    """A server's text, short enough for a message."""
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
