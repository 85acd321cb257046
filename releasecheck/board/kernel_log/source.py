"""What every source of the kernel log has in common."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from releasecheck.errors import ReleasecheckError

CHUNK_BYTES = 1 << 18
# It is short, so that it fits on the first line of a result.
ACCESS_REMEDY = "needs root, CAP_SYSLOG or kernel.dmesg_restrict=0"


class LogUnreadable(ReleasecheckError):
    """A source cannot be read now. The message says why, and how to get access."""


class Past(NamedTuple):
    """A first reading, cut at the place where an earlier run stopped."""

    before: list[bytes]
    after: list[bytes]
    gap: str | None = None
    """Why `after` may not be all that came since."""


class Source:
    """A log that can be read again and again, each time from where the last reading ended.

    This base class is the source `none`, which is always empty.
    """

    name = "none"
    kind = "none"
    lag_s = 0.0
    begins_at_boot = True
    """Whether its first good reading, however late it comes, holds records from before the run."""
    place = ""
    """Where the latest reading ended, in a form that `resume` takes."""
    unproven: str | None = None
    """Why it may be no kernel log, until it has shown a kernel line."""

    def __init__(self) -> None:
        self.losses: list[str] = []
        """Why records may be missing. Whoever reads them empties the list."""

    def read(self) -> Iterator[bytes]:
        """Blocks of whole, clean lines. The first reading gives the past. May raise LogUnreadable."""
        return iter(())

    def resume(self, place: str) -> Past:
        """Takes the place of the first reading. What it leaves unread comes with the next one."""
        return Past([], [])

    def unfinished_line(self) -> bytes:
        """What has come of a line whose end has not."""
        return b""

    def drop_unfinished_line(self) -> None:
        """Leave that much of the line out of later readings."""

    def close(self) -> None:
        pass

    def _read_lines(self) -> list[bytes]:
        return b"".join(self.read()).splitlines(keepends=True)


def cut(lines: list[bytes], at: int, gap: str | None = None) -> Past:
    return Past([b"".join(lines[:at])], [b"".join(lines[at:])], gap)


def digest(data: bytes) -> str:
    return hashlib.blake2s(data, digest_size=8).hexdigest()
