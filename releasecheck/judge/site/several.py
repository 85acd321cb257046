"""A failure made of separate ones, each of which needs its own waiver."""

from collections.abc import Sequence
from dataclasses import dataclass

from releasecheck.evidence.result import Status
from releasecheck.judge.verdict import Verdict

_MOST_NAMED = 5


@dataclass(frozen=True)
class Several(Verdict):
    parts: tuple[str, ...] = ()


def all_failed(parts: Sequence[str], lead: str = "") -> Verdict:
    more = [f"and {len(parts) - _MOST_NAMED:,} more"] if len(parts) > _MOST_NAMED else []
    return Several(Status.FAIL, lead + "; ".join([*parts[:_MOST_NAMED], *more]), parts=tuple(parts))
