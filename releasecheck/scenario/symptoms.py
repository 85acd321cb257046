"""The kind of a shared check's failure, without the figures and quotations that vary from one time to the next."""

import re
from typing import NamedTuple

from releasecheck.checks.cause import Cause
from releasecheck.rowkit.evidence import Evidence

_QUOTATION = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\.\.\.)?""")
_FIGURE = re.compile(r"\w*\d[\w,.]*")


class Symptoms(NamedTuple):
    """With none at all, it stands for a failure of any kind."""

    kernel: frozenset[str] = frozenset()
    """The kinds of the faults that it logged."""
    crashed: bool = False
    reply: str | None = None

    @classmethod
    def of(cls, cause: Cause) -> "Symptoms":
        reply = _kind_of(f"{cause.symptom.clause} {cause.symptom.sample}") if cause.symptom else None
        return cls(frozenset(event.fault.kind for event in cause.faults), cause.backend is not None, reply)

    @property
    def only_of_the_kernel(self) -> bool:
        return bool(self.kernel) and not (self.crashed or self.reply)

    def show_in(self, other: "Symptoms", *, log_is_read: bool) -> bool:
        if self.kernel and log_is_read:
            # What a client sees of a fault in the kernel depends on the moment at which it strikes.
            return bool(self.kernel & other.kernel) and bool(self.reply) == bool(other.reply)
        if self.reply:
            return self.reply == other.reply or (self.crashed and other.crashed)
        return other.crashed if self.crashed else not self.kernel


def symptoms_in(evidence: Evidence) -> dict[int, Symptoms]:
    """By the number of each request that fails a shared check."""
    return {number: Symptoms.of(cause) for number, cause in evidence.findings.causes.items()}


def _kind_of(message: str) -> str:
    words = re.findall(r"[^\W\d]+", _FIGURE.sub("", _QUOTATION.sub("", message)))
    # One chunk is the same trouble as two chunks.
    return " ".join(word.removesuffix("s") for word in words)
