"""What every source of the kernel log has in common."""

from collections.abc import Iterator

from releasecheck.errors import ReleasecheckError

CHUNK_BYTES = 1 << 18
ACCESS_REMEDY = "run as root or with CAP_SYSLOG, or set the sysctl kernel.dmesg_restrict=0"


class LogUnreadable(ReleasecheckError):
    """A source cannot be read now. The message says why, and how to get access."""


class Source:
    """A log that can be read again and again, each time from where the last reading ended."""

    name = "none"
    lag_s = 0.0
    begins_at_boot = True
    """Whether its first good reading, however late it comes, holds records from before the run."""

    def __init__(self) -> None:
        self.losses: list[str] = []
        """Why records may be missing. Whoever reads them empties the list."""

    def read(self) -> Iterator[bytes]:
        """Blocks of whole, clean lines. The first reading gives the past. May raise LogUnreadable."""
        return iter(())

    def unfinished_line(self) -> bytes:
        """What has come of a line whose end has not."""
        return b""

    def drop_unfinished_line(self) -> None:
        """Leave that much of the line out of later readings."""

    def close(self) -> None:
        pass
