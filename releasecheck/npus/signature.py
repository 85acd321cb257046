"""The form in which a kernel line is described, and the lines that several drivers share.

A pattern matches the message and not the function that printed it, because function names move between
driver versions. It keeps to the syntax of `grep -E`, which the benchmark compares a scan with.
"""

from enum import Enum, auto
from typing import NamedTuple


class Scope(Enum):
    """Whose trouble a line must be for its signature to apply."""

    NPU = auto()
    """The line names an NPU's driver or address. For wording that other drivers use too."""
    NPU_OR_UNNAMED = auto()
    """Also a line that names no device at all, as in a paste that was trimmed by hand."""
    BACKEND = auto()
    """The groups `name`, `pid` or `binary` are the backend's. Another process gives a warning."""
    MACHINE = auto()
    RUN = auto()
    """Normal in a boot log, and so of interest only while the gate is running."""


class Signature(NamedTuple):
    kind: str
    summary: str
    pattern: str
    scope: Scope = Scope.NPU
    needles: tuple[str, ...] = ()
    """A line that names no NPU is tried only if it holds one of these. They are what makes a scan quick."""
    fatal: bool = True
    repeats: bool = False
    """It may come many times in an event that an earlier line began."""
    bursts: bool = False
    """It may come many times in an event that it began itself."""


Event = tuple[Signature, ...]
"""The lines that one event may print, in their order. Any of them may be absent, so the first that is seen
counts, and those after it belong to it."""

# Kinds of fault, with their summaries.
TDR = ("tdr", "NPU timeout (TDR)")
JOB_TIMEOUT = ("job-timeout", "NPU job timeout")
JOB_FAILED = ("job-failed", "failed NPU job")
RECOVERY = ("npu-recovery", "NPU recovery")
SILENT = ("firmware-silent", "unresponsive NPU firmware")
COMMAND = ("firmware-command", "NPU firmware command failure")
HARDWARE = ("npu-hardware", "hardware error of the NPU")
LOST = ("npu-lost", "loss of the NPU from its bus")
START = ("npu-start", "NPU start or resume failure")
SUSPEND = ("npu-suspend", "NPU suspend failure")
PROBE = ("probe", "NPU driver probe failure")
OPEN = ("npu-open", "NPU open failure")
REFUSED = ("context-refused", "NPU context refused")
MEMORY = ("npu-memory", "failure to get or map memory for the NPU")
IOMMU = ("iommu", "IOMMU fault of the NPU")

# Kinds of warning.
CORRECTED = ("npu-corrected", "recoverable error of the NPU or its link")
SIDE_SERVICE = ("npu-query", "failed query, setting or logging of the NPU")

RESUME_FAILED = Signature(*START, r"[Rr]esume failed|[Ff]ailed to resume")
PROBE_FAILED = Signature(*PROBE, r"probe (with driver|of) \S+ failed with error")
SUSPEND_FAILED = Signature(*SUSPEND, r"PM: .{0,99}(returns -\d|failed to suspend)", bursts=True)


def driver_load(pattern: str) -> Event:
    return (Signature("driver-load", "load of the NPU driver", pattern, Scope.RUN, fatal=False),)
