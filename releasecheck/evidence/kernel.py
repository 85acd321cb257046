"""What the kernel said."""

from dataclasses import dataclass

MAX_ORDINARY_RECORDS = 200
"""In one window, beside those that bear a fault."""


@dataclass(frozen=True)
class KernelRecord:
    """One message of the kernel log, without the prefix that its printer added."""

    text: str
    level: int | None = None
    """Syslog level, 0 (emergency) to 7 (debug), where the source keeps it."""
    uptime_s: float | None = None
    stamp: str = ""
    """The time as the source printed it, for people."""
    from_kernel: bool = True
    """False for a line that the source marks as written by user space."""


@dataclass(frozen=True)
class KernelWindow:
    """The records that appeared between two readings of the log. Each record is in exactly one window."""

    records: tuple[KernelRecord, ...] = ()
    unknown: str | None = None
    """Why records may be missing, and the remedy. None if the window is whole."""
    tdrs_before: int = 0
    """TDRs counted before this window, those from before the run included. It never falls."""
    read_at_s: float = 0.0
    """Seconds into the run at which the window was closed."""
    bookmark: str | None = None
    """Where the reading ended, for a resumed run to go on from. It is opaque, and holds no log text."""
    unproven: str | None = None
    """Why the source may be no kernel log: it has shown no kernel line yet. A later window can clear it."""

    @property
    def has_news(self) -> bool:
        return bool(self.records or self.unknown or self.unproven)
